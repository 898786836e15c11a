"""The `mrfast` command, run as a user would run it."""

import gzip
import os
import random
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.processes import environment
from tests.support import content_of, files_in, wait_until

pytestmark = pytest.mark.local

COMMAND = [sys.executable, "-m", "mrfast"]
TEXT = "the café\u00a0the\u2003end\r\nThe  end the\n" * 50
BINARY = bytes(random.Random(1).choices(b"ab.\0\r\n\n\xff\xc3", k=5000)) + b"last"

JOB = """
import mrfast

class Long(mrfast.Job):
    least = 1
    reducers = 1

    def mapper(self, _, line):
        yield from ((word, 1) for word in line.split() if len(word) >= self.least)

    def reducer(self, word, counts):
        yield word, sum(counts)
"""

FILES = {
    "text": TEXT.encode(),
    "binary": BINARY,
    "cut.gz": gzip.compress(BINARY)[:99],
    "job.py": JOB.encode(),
    "two.py": (JOB + "class Other(mrfast.Job): pass").encode(),
    "none.py": b"",
    "exits.py": b"raise SystemExit",
    "needy.py": (JOB + "    def __init__(self, n): pass").encode(),
    "broken.py": b"\ndef (",
    "failing.py": JOB.replace("(word, 1)", "(word, 1 / 0)").encode(),
    "endless.py": JOB.replace("line.split()", "iter(str, None)").encode(),
}


@pytest.fixture
def mrfast(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)

    def run(arguments, input=b"", status=0):
        done = subprocess.run(
            [*COMMAND, *arguments.split()],
            input=input,
            cwd=tmp_path,
            env=environment(),
            capture_output=True,
            timeout=120,
        )
        assert (done.returncode != 0) == (status != 0), done.stderr
        if status:
            assert not done.stdout
            return done.stderr.decode()
        summary = b"" if "-q" in arguments.split() else rb"mrfast: [\d.]+ s, records out: .*\n"
        assert re.fullmatch(summary, done.stderr)
        return done.stdout

    return run


def lines_of(rows):
    return b"".join(row + b"\n" for row in rows)


def test_wordcount_equals_a_counter(mrfast):
    lines = mrfast("wordcount text -", TEXT.encode()).decode().splitlines()
    assert sorted(lines) == sorted(f"{w}\t{n}" for w, n in Counter((TEXT * 2).split()).items())


def test_wordcount_top_in_another_encoding(mrfast):
    printed = mrfast("wordcount - --top 3 --encoding utf-16", TEXT.encode("utf-16"))
    assert printed == b"the\t150\nend\t100\nThe\t50\n"


def test_sort_takes_any_bytes(mrfast, tmp_path):
    expected = lines_of(sorted(BINARY.split(b"\n")))
    assert mrfast("sort - --workers 0", BINARY) == expected
    assert mrfast("sort binary -o out --memory 1MB --temp-dir .") == b""
    assert content_of(tmp_path / "out") == expected
    mrfast("sort binary -o out --overwrite --compression gzip")
    assert gzip.decompress(content_of(tmp_path / "out")) == expected


@pytest.mark.parametrize("pattern", ["ab", r"a\.", "^a.b$", "nowhere"])
def test_grep(mrfast, pattern):
    expected = filter(re.compile(pattern.encode()).search, BINARY.split(b"\n"))
    assert mrfast(f"grep {pattern} binary") == lines_of(expected)


def test_run_with_a_parameter_and_a_choice_of_job(mrfast):
    assert mrfast("run two.py text --job Long --param least=4").decode() == "café\t50\n"


def test_a_report_replaces_an_earlier_one(mrfast, tmp_path):
    mrfast("sort text --workers 0 --report page")
    mrfast("wordcount text --workers 0 --report page")
    assert "split" in (tmp_path / "page").read_text()


def test_empty_standard_input(mrfast):
    assert mrfast("wordcount - -q") == b""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("wordcount missing", "'missing' does not exist"),
        ("wordcount text binary", "binary, line .*--encoding"),
        ("wordcount text --encoding klingon", "klingon"),
        ("sort text cut.gz", "cut.gz is truncated"),
        ("sort text --memory lots", "memory must be"),
        ("sort text --colour", "--colour"),
        ("sort text -o binary", "already exists"),
        ("sort text -o binary/out", "binary/out"),
        ("sort text -o . --overwrite", "overlaps"),
        ("grep ( text", "not a regular expression"),
        ("run none.py text", "no subclass"),
        ("run exits.py text", "exited as it was being loaded"),
        ("run needy.py text", "'n'; see --param"),
        ("run job.py text --param no-name=1", "'no-name' cannot be"),
        ("sort --report text binary", "'text' exists, and is no earlier report"),
        ("sort text -o - --compression gzip", "needs a folder"),
        ("run two.py text", "--job: Long, Other"),
        ("run broken.py text", "SyntaxError.*line 2"),
        ("run job.py text --param least=x", "least must be of type int"),
        ("run job.py text --param leest=2", "did you mean 'least'"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(mrfast, tmp_path, arguments, cause):
    output = "" if " -o " in arguments else " -o out"
    message = mrfast(f"{arguments}{output} --workers 1", status=1)
    assert re.fullmatch(f"mrfast: .*{cause}.*\n", message)
    assert sorted(os.listdir(tmp_path)) == sorted(FILES)
    assert files_in(tmp_path) == FILES


def test_a_failing_job_shows_its_own_line_and_prints_no_result(mrfast):
    message = mrfast("run failing.py text", status=1)
    assert message.startswith("mrfast: ZeroDivisionError")
    assert set(re.findall(r'File "(.*?)"', message)) == {"failing.py"}


@pytest.fixture
def start(mrfast, tmp_path):
    started = []

    def start(arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*COMMAND, *arguments.split()]
        # A suite that was started in the background would hand down an ignored SIGINT.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes))
        signal.signal(signal.SIGINT, before)
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=repr)
def test_a_signal_sets_the_status_even_if_it_causes_another_error(start, tmp_path, stop):
    (tmp_path / "wraps.py").write_text(
        "import signal\n"
        "try:\n"
        f"    signal.raise_signal({int(stop)})\n"
        "except BaseException:\n"
        "    raise RuntimeError('interrupted')\n"
    )
    assert start("run wraps.py text -o out").wait(timeout=60) == 128 + stop


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=repr)
def test_a_signal_stops_it_without_a_traceback_or_leftovers(start, tmp_path, stop):
    process = start("run endless.py text -o out")
    wait_until(lambda: list(tmp_path.glob(".out*")))
    process.send_signal(stop)
    assert process.wait(timeout=60) == 128 + stop
    assert not process.stderr.read().strip()
    assert sorted(os.listdir(tmp_path)) == sorted(FILES)


def test_a_reader_that_leaves_early_gets_no_complaint(start, tmp_path):
    (tmp_path / "long").write_bytes(b"line\n" * 200_000)
    process = start("sort long")
    assert process.stdout.readline() == b"line\n"
    process.stdout.close()
    assert process.stderr.read() == b""
