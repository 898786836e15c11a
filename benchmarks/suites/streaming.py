"""Hadoop Streaming jobs, as whole processes, against what their commands need without an engine."""

import os
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks import answers, idioms
from benchmarks.answers import Digest
from benchmarks.harness.case import Case, Contender, Input, Run
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup
from benchmarks.suites.records import LINES
from benchmarks.suites.words import WORDCOUNT, count_in_plain_python
from benchmarks.tools import GNU_SORT, MRFAST_CLI, POOL

SCRIPTS = Path(__file__).parent.with_name("scripts")
(TEXT,) = WORDCOUNT.inputs
# Python would otherwise make a system call for every line that a script prints.
ENVIRONMENT = os.environ | {"PYTHONUNBUFFERED": ""}


def stream(run: Run, *flags: str) -> None:
    command = [sys.executable, "-m", "mrfast", "streaming", "-q", *flags]
    places = ["-input", run.inputs[0], "-output", run.output, "--temp-dir", str(run.resources.temp)]
    subprocess.run([*command, *places], env=ENVIRONMENT, check=True)


def cat_with_mrfast(run: Run) -> None:
    stream(run, "-mapper", "cat", "-reducer", "cat")


def cat_with_pipeline(run: Run, *, buffered: bool) -> None:
    idioms.run_pipeline(run, shlex.join(idioms.gnu_sort(run, buffered=buffered)), "cat")


def sorted_keys(parts: Sequence[Path]) -> Digest:
    """Hadoop writes a tab after a key that has no value."""
    batches = answers.line_batches(parts)
    return answers.sorted_digest([line.replace(b"\t\n", b"\n") for line in b] for b in batches)


def word_count_flags(run: Run) -> list[str]:
    mapper, reducer = (f"'{sys.executable}' {role}.py" for role in ("mapper", "reducer"))
    flags = ["-files", f"{SCRIPTS}/mapper.py,{SCRIPTS}/reducer.py", "-mapper", mapper]
    return [*flags, "-reducer", reducer, "-numReduceTasks", str(run.resources.cores)]


def count_with_mrfast(run: Run) -> None:
    stream(run, *word_count_flags(run))


def run_scripts_alone(run: Run) -> None:
    """Each script on every core, on equal shares of input that is ready for it."""
    os.mkdir(run.output)
    for role, source in zip(("mapper", "reducer"), run.inputs, strict=True):
        size, cores = os.path.getsize(source), run.resources.cores
        shares = [(role, source, size * n // cores, size * (n + 1) // cores) for n in range(cores)]
        list(run.engine.map(run_script, *zip(*shares, strict=True)))


def run_script(role: str, source: str, start: int, stop: int) -> None:
    """The file's pages are spliced into the script's pipe, which costs next to nothing."""
    command = [sys.executable, str(SCRIPTS / f"{role}.py")]
    with (
        open(source, "rb") as file,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=ENVIRONMENT
        ) as script,
    ):
        assert script.stdin is not None
        start, stop = (at and file.seek(at - 1) + len(file.readline()) for at in (start, stop))
        while start < stop:
            start += os.sendfile(script.stdin.fileno(), file.fileno(), start, stop - start)
    if script.returncode:
        raise subprocess.CalledProcessError(script.returncode, command)


def sorted_pairs(text: Input) -> Input:
    """What a single reducer would be given."""

    def make(store: Store, scale: float) -> Path:
        source = text(store, scale)

        def write(path: Path) -> None:
            with source.open("rb") as lines, path.open("wb") as output:
                counts = Counter(word for line in lines for word in line.split())
                output.writelines((word + b"\t1\n") * counts[word] for word in sorted(counts))

        return store.file(f"pairs-{source.name}", write)

    return make


def counted_words(text: Path, pairs: Path) -> Digest:
    return count_in_plain_python(text)


WORDCOUNT_SCRIPTS = Case(
    name="streaming-wordcount",
    title="Count 48M words with Python scripts, and a reducer for each core",
    inputs=[TEXT, sorted_pairs(TEXT)],
    contenders=[
        Contender(MRFAST_CLI, count_with_mrfast),
        Contender(POOL, run_scripts_alone, "scripts-alone", is_floor=True),
    ],
    targets=[Speedup(1 / 1.25, ["pool-scripts-alone"], subject="mrfast-cli")],
    answer=answers.unordered_lines,
    oracle=counted_words,
)

CASES = [
    Case(
        name="streaming-cat",
        title="Sort 10M 100-byte lines with cat as mapper and as the one reducer",
        inputs=[LINES],
        contenders=[
            Contender(MRFAST_CLI, cat_with_mrfast),
            Contender(GNU_SORT, partial(cat_with_pipeline, buffered=False)),
            Contender(GNU_SORT, partial(cat_with_pipeline, buffered=True), "buffered"),
        ],
        targets=[Speedup(4, ["gnu-sort", "gnu-sort-buffered"], subject="mrfast-cli")],
        answer=sorted_keys,
        oracle=answers.same_lines,
    ),
    WORDCOUNT_SCRIPTS,
]
