"""Kills each statement with SIGKILL before each of its changes to the file system in turn.

It is a program of its own, since it forks. It prints how often each statement was undone and done.
"""

import json
import os
import shutil
import signal
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import mrfast
from mrfast.hive import Session

SETUP = """
CREATE TABLE t (n INT) PARTITIONED BY (p INT);
INSERT INTO t PARTITION (p) VALUES (1, 1), (2, 2);
CREATE EXTERNAL TABLE e (n INT) LOCATION 'outside';
LOAD DATA LOCAL INPATH 'landing' INTO TABLE e;
"""
STATEMENTS = [
    """FROM t INSERT OVERWRITE TABLE t PARTITION (p) SELECT n + 10, p + 1
              INSERT OVERWRITE TABLE e SELECT n""",
    "CREATE TABLE u AS SELECT n FROM t",
    "LOAD DATA INPATH 'landing' OVERWRITE INTO TABLE t PARTITION (p = 1)",
    "ALTER TABLE t RENAME TO u",
    "DROP TABLE t",
]


def state():
    """What the next command sees, and the files that are left once it has made a change."""
    with Session() as hive:
        (tables,) = hive.run("SHOW TABLES")
        names = tables["tab_name"].to_pylist()
        rows = {name: hive.sql(f"SELECT * FROM {name}").to_arrow().to_pylist() for name in names}
        hive.run("DROP TABLE nothing")
    return rows, sorted(str(path) for path in Path().rglob("*") if path.is_file())


def survives(statement, step):
    """Runs the statement in a child, which dies at that step if there are as many."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL
    steps = count()

    def watch(event, arguments):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        Session().run(statement)
    finally:
        os._exit(0)


def restore(top):
    os.chdir(top)
    shutil.rmtree("copy", ignore_errors=True)
    os.rename("work", "copy")
    shutil.copytree("original", "work")
    os.chdir("work")


def main(top):
    (top / "work" / "landing").mkdir(parents=True)
    os.chdir(top / "work")
    Path("landing/a").write_text("7\n")
    Path("landing/b").write_text("8\n")
    with Session() as hive:
        hive.run(SETUP)
    before, outcomes = state(), {}
    shutil.copytree(".", top / "original")
    for statement in STATEMENTS:
        restore(top)
        Session().run(statement)
        after, seen = state(), Counter()
        for step in count():
            restore(top)
            if survives(statement, step):
                break
            found = state()
            seen["undone" if found == before else "done" if found == after else repr(found)] += 1
        outcomes[statement] = seen
    print(json.dumps(outcomes))


if __name__ == "__main__":
    with mrfast.Engine(workers=0):
        main(Path(sys.argv[1]))
