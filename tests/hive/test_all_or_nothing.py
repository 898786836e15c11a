"""Statements that fail, are killed, or race with another command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mrfast
from mrfast.hive.commands import inserts
from mrfast.hive.warehouse import files
from tests.support import files_in

TABLE = "CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2);"


def test_a_killed_statement_is_done_or_undone_and_leaves_no_files(tmp_path):
    program = Path(__file__).with_name("killing.py")
    done = subprocess.run([sys.executable, program, tmp_path], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    for statement, outcomes in json.loads(done.stdout).items():
        assert set(outcomes) == {"undone", "done"}, statement


def test_a_failing_insert_undoes_the_others_of_its_statement(hive):
    hive(TABLE + "CREATE TABLE u (s STRING);")
    hive.close()
    before = files_in(".")
    with pytest.raises(mrfast.MrfastError, match="cannot hold"):
        hive(
            """FROM t INSERT OVERWRITE TABLE t SELECT 5
                      INSERT OVERWRITE DIRECTORY 'out' SELECT n
                      INSERT INTO u SELECT concat(n, '\\n')"""
        )
    hive.close()
    assert files_in(".") == before


def test_a_failing_create_table_as_makes_no_table(hive):
    with pytest.raises(mrfast.TaskError, match="status 1"):
        hive(TABLE + "CREATE TABLE u AS SELECT TRANSFORM (n) USING 'false' FROM t")
    assert hive("SHOW TABLES") == [("t",)]
    assert not os.path.exists("warehouse/u")


def test_other_readers_refuse_a_table_until_its_statement_is_finished(hive, session, monkeypatch):
    hive(TABLE + "INSERT INTO t VALUES (3)")
    move = files.move

    def failing(source, target):
        if "part-" in target:
            raise PermissionError("no")
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(files, "move", failing)
        with pytest.raises(mrfast.OutputError, match="the next command will finish it"):
            hive("INSERT OVERWRITE TABLE t SELECT n * 10 FROM t")
        hive.close()
    with pytest.raises(mrfast.InputError, match="incomplete"):
        mrfast.read_text("warehouse/t").collect()
    assert session()("SELECT n FROM t ORDER BY n") == [(10,), (20,), (30,)]


def interrupted(monkeypatch, owner, name, action):
    """Runs `action` once, after the first call of a function."""
    function = getattr(owner, name)

    def wrapper(*args):
        result = function(*args)
        monkeypatch.setattr(owner, name, function)
        action()
        return result

    monkeypatch.setattr(owner, name, wrapper)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("INSERT OVERWRITE TABLE t SELECT n * 10 FROM t", "INSERT INTO t VALUES (3)", [10, 20, 30]),
        ("INSERT INTO t VALUES (4)", "INSERT INTO t VALUES (3)", [1, 2, 3, 4]),
        ("INSERT INTO t VALUES (4)", "DROP TABLE t; CREATE TABLE t (n INT) STORED AS ORC", [4]),
    ],
)
def test_a_write_that_races_is_as_if_it_came_second(
    hive, session, monkeypatch, ours, theirs, expected
):
    hive(TABLE)
    interrupted(monkeypatch, inserts.TableWrite, "stage", lambda: session()(theirs))
    assert hive(f"{ours}; SELECT n FROM t ORDER BY n") == [(n,) for n in expected]


@pytest.mark.parametrize("moment", ["partition_files", "translate_tree", "planned"])
def test_a_query_sees_all_of_another_statement_or_none(hive, session, monkeypatch, moment):
    hive(TABLE + "CREATE TABLE u AS SELECT * FROM t")
    both = "FROM t INSERT OVERWRITE TABLE t SELECT n + 5 INSERT OVERWRITE TABLE u SELECT n + 5"
    interrupted(monkeypatch, mrfast.hive.commands.queries, moment, lambda: session()(both))
    assert hive("SELECT n FROM t JOIN u USING (n) ORDER BY n") == [(6,), (7,)]


def test_commands_that_race_lose_no_update(hive):
    hive("CREATE TABLE t AS SELECT 0 AS n")
    script = "INSERT OVERWRITE TABLE t SELECT n + 1 FROM t;" * 8
    command = [sys.executable, "-m", "mrfast", "hive", "-S", "--workers", "0", "-e", script]
    racers = [subprocess.Popen(command) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    assert hive("SELECT n FROM t") == [(16,)]
