"""Checkpoints across processes, each with its own hash seed."""

import os
import signal
import subprocess
import sys

import pytest

from tests.processes import environment

JOB = """
import os, signal, mrfast
from collections import namedtuple

Word = namedtuple("Word", "text size")
STOP = {"the", "a", "of", ("pair", 1), None}

def log(step):
    with open("calls", "a") as file:
        file.write(f"{step}\\n")
    if os.path.exists(f"kill-in-{step}"):
        os.remove(f"kill-in-{step}")
        os.kill(os.getppid(), signal.SIGKILL)
        signal.pause()

class Words(mrfast.Job):
    least = 1
    def steps(self):
        return [
            mrfast.Step(mapper=self.split, reducer=self.count),
            mrfast.Step(mapper=self.by_count, reducer=self.join),
            mrfast.Step(mapper=self.label),
        ]
    def split(self, _, line):
        log(1)
        yield from ((Word(w, len(w)), 1) for w in line.split() if self.is_wanted(w))
    def is_wanted(self, word):
        return word not in STOP and word not in {"x", "y", "z"} and len(word) >= self.least
    def count(self, word, ones):
        yield word, sum(ones)
    def by_count(self, word, count):
        log(2)
        yield count, word.text
    def join(self, count, words):
        yield count, ",".join(sorted(words))
    def label(self, count, words):
        log(3)
        yield self.times(count), words
    def times(self, count):
        return f"{count}x"
"""


def test_a_job_resumes_after_kill_9_and_after_a_fix(script, tmp_path):
    (tmp_path / "in").write_text("to be or not to be the end\n")

    def run(source, *options, check=True):
        (tmp_path / "calls").write_text("")
        command = "-m", "mrfast", "run", "main.py", "in", "--checkpoint-dir", "ck", *options
        ran = script(source, *command, check=check)
        return ran, "".join(sorted(set((tmp_path / "calls").read_text().split())))

    (tmp_path / "kill-in-2").touch()
    ran, steps = run(JOB, check=False)
    assert (ran.returncode, steps) == (-signal.SIGKILL, "12")

    ran, steps = run(JOB.replace("{count}x", "{count.oops}x"), check=False)
    assert (ran.returncode, steps) == (1, "23")

    ran, steps = run(JOB)
    assert (ran.stdout, steps) == ("1x\tend,not,or\n2x\tbe,to\n", "3")
    assert sorted(p.name for p in (tmp_path / "ck").iterdir()) == [f"Words-step-{n}" for n in "123"]

    ran, steps = run(JOB.replace("word not in STOP and ", ""))
    assert (ran.stdout, steps) == ("1x\tend,not,or,the\n2x\tbe,to\n", "123")
    assert "because the function Words.is_wanted has changed" in ran.stderr


MODULES = {
    "rates.py": "import os\nRATE = int(open('rate').read())\n",
    "tools/__init__.py": "",
    "tools/late.py": "def offset(): return 100\n",
    "hidden.py": "BONUS = 1000\n",
    "lazy.py": """
loaded = None
def model():
    global loaded
    loaded = loaded or int(open("model.%d" % len("a")).read())
    return loaded
""",
    "model.1": "10000",
    "helpers.py": """
import importlib, threading, rates
LOCK = threading.Lock()
def scale(n):
    from tools import late
    with LOCK:
        return n * rates.RATE + late.offset() + importlib.import_module("hid" + "den").BONUS
""",
    "rate": "2",
}
USES_MODULES = """
import helpers, lazy, mrfast
numbers = mrfast.parallelize([1]).map(lambda n: helpers.scale(n) + lazy.model())
numbers.count()
print(*numbers.checkpoint("ck").collect(), *mrfast.last_report().notes)
"""


@pytest.mark.parametrize("workers", ["0", "1"])
def test_the_users_modules_count(script, tmp_path, workers):
    (tmp_path / "tools").mkdir()
    for name, source in MODULES.items():
        (tmp_path / name).write_text(source)
    script(USES_MODULES, MRFAST_WORKERS=workers)
    for name, source, result, reason in [
        ("unrelated.py", "", 11102, "was used"),
        ("rate", "3", 11103, "the value of rates.RATE has changed"),
        ("tools/late.py", "def offset(): return 200\n", 11203, "the function offset has changed"),
        ("hidden.py", "BONUS = 2000\n", 12203, "the module hidden has changed"),
        ("model.1", "20000", 22203, "the value of loaded" if workers == "0" else "model.1"),
    ]:
        (tmp_path / name).write_text(source)
        printed = script(USES_MODULES, MRFAST_WORKERS=workers).stdout
        assert printed.startswith(f"{result} ") and reason in printed


QUERIES = """
import mrfast, pyarrow as pa
from mrfast import col
t, u = mrfast.read_csv("t.csv"), mrfast.from_arrow({"k": ["a", "b"], "w": [1.5, None]})
frames = [
    t.filter(col("k").is_in(["a", "b", "c"]) & (col("v") > 0)).join(u, on="k").sort("v").limit(5),
    t.group_by("k", "j").agg(s=("v", "sum"), d=("v", "count_distinct")).distinct(),
    t.rows().map(lambda row: {"z": row["v"] in {1, 2, "q", "r"}}).to_frame({"z": pa.bool_()}),
    mrfast.sql('''
        select k, j, rank() over (partition by j order by sum(v)) r from t
        where k in (select k from u) or j like 'x%' group by rollup(k, j)''', t=t, u=u),
]
for number, frame in enumerate(frames):
    frame.checkpoint(f"ck/{number}").to_arrow()
    print(mrfast.last_report().notes[-1].split(" ", 3)[3])
    frame.checkpoint(f"ck/{number}").count()
    assert mrfast.last_report().notes[-1].endswith("was used."), mrfast.last_report().notes
"""


def test_frames_are_reused_by_another_process(script, tmp_path):
    (tmp_path / "t.csv").write_text("k,j,v\na,x,1\nb,y,2\na,y,3\n")
    assert set(script(QUERIES, MRFAST_WORKERS="0").stdout.splitlines()) == {"was made."}
    assert set(script(QUERIES, MRFAST_WORKERS="0").stdout.splitlines()) == {
        "is current, and was used."
    }


def test_packages_are_found_when_python_is_run_by_a_relative_path(tmp_path):
    source = "from mrfast.runtime.checkpoints import versions as v; print(*v.installed_packages())"
    python = os.path.relpath(sys.executable, tmp_path)
    printed = subprocess.check_output([python, "-c", source], cwd=tmp_path, env=environment())
    assert f"pytest-{pytest.__version__}" in printed.decode().split()
