"""One script, run as a whole process with mrjob's imports and with mrfast's."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from xxhash import xxh3_64

from benchmarks import answers, inputs
from benchmarks.harness.case import Case, Contender, Run, Tool
from benchmarks.harness.targets import Speedup
from benchmarks.tools import MRFAST_CLI, package_version

SCRIPT = Path(__file__).parent.with_name("scripts") / "mrjob_jobs.py"
MRJOB = Tool("mrjob", partial(package_version, "mrjob"), nullcontext, whole_process=True)


def run_script(job: str, package: str, run: Run) -> None:
    script = run.resources.temp / SCRIPT.name
    script.write_text(SCRIPT.read_text().replace("mrfast.mrjob", package))
    options = ["-q", "--no-conf", "-r", "local", "--num-cores", str(run.resources.cores)]
    places = ["--local-tmp-dir", str(run.resources.temp), "-o", run.output, run.input]
    # Python would otherwise make a system call for every line that mrjob's tasks write.
    environment = os.environ | {"JOB": job, "PYTHONUNBUFFERED": ""}
    subprocess.run([sys.executable, script, *options, *places], env=environment, check=True)


def same_bytes(parts: Sequence[Path]) -> str:
    checksum = xxh3_64()
    for lines in answers.line_batches(parts):
        checksum.update(b"".join(lines))
    return checksum.hexdigest()


CASES = [
    Case(
        name=f"mrjob-{name}",
        title=title,
        inputs=[inputs.zipf_text(words, vocabulary=100_000)],
        contenders=[
            Contender(MRFAST_CLI, partial(run_script, job, "mrfast.mrjob")),
            Contender(MRJOB, partial(run_script, job, "mrjob"), "local"),
        ],
        targets=[Speedup(30, ["mrjob-local"], subject="mrfast-cli")],
        answer=same_bytes,
    )
    for name, job, words, title in [
        ("wordcount", "WordCount", 12_000_000, "Count 12M words, with a regex and a combiner"),
        ("next-words", "NextWords", 12_000_000, "The commonest next words of 12M, in two steps"),
    ]
]
