"""Hadoop MapReduce as a contender, on its LocalJobRunner, which spares it YARN's delays."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.hadoop import jars
from benchmarks.harness.case import Contender, Resources, Run, Tool
from benchmarks.tools import JVM_HEAP_MB, command_version

_OPTIONS = [f"-Xms{JVM_HEAP_MB}m", f"-Xmx{JVM_HEAP_MB}m"]
_OPTIONS += ["-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"]


def _version() -> str:
    streaming = jars.version("hadoop-streaming")
    return f"{jars.version()} (Streaming {streaming}) on Java {command_version('javac')}"


@contextmanager
def _compile(resources: Resources) -> Iterator[list[str]]:
    """Yield the command that runs Jobs.java."""
    classes = resources.temp / "hadoop-classes"
    if not classes.exists():
        source = Path(__file__).with_name("Jobs.java")
        subprocess.run(["javac", "-cp", jars.class_path(), "-d", classes, source], check=True)
    yield [*jars.java(*_OPTIONS, first=classes), "Jobs"]


HADOOP = Tool("hadoop", _version, _compile, whole_process=True)


def run_job(run: Run, name: str, *flags: str) -> None:
    """Run the job of this name in Jobs.java. Only "streaming" takes flags."""
    temp, cores = str(run.resources.temp), str(run.resources.cores)
    command = [*run.engine, name, run.inputs[0], run.output, temp, cores, *flags]
    # Python would otherwise make a system call for every line that a script prints.
    subprocess.run(command, cwd=temp, env=os.environ | {"PYTHONUNBUFFERED": ""}, check=True)


def hadoop_job(name: str) -> Contender:
    return Contender(HADOOP, lambda run: run_job(run, name))
