"""Real Hadoop MapReduce: its LocalJobRunner, from the jars in the pyspark wheel."""

import importlib.util
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness.case import Contender, Resources, Run, Tool
from benchmarks.tools import JVM_HEAP_MB, command_version, package_version

# Only what Hadoop needs: Spark's other jars would slow the JVM's start.
JAR_PATTERNS = ("hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*")


def _jars(pattern: str) -> list[Path]:
    spec = importlib.util.find_spec("pyspark")
    assert spec is not None and spec.origin is not None
    return sorted(Path(spec.origin).with_name("jars").glob(f"{pattern}.jar"))


def _version() -> str:
    package_version("pyspark")
    (api,) = _jars("hadoop-client-api-*")
    return f"{api.stem.rpartition('-')[2]} on Java {command_version('javac')}"


@contextmanager
def _compile(resources: Resources) -> Iterator[str]:
    """Yield the class path of the jobs."""
    classes = resources.temp / "hadoop-classes"
    jars = [jar for pattern in JAR_PATTERNS for jar in _jars(pattern)]
    class_path = os.pathsep.join(map(str, [classes, *jars]))
    if not classes.exists():
        source = Path(__file__).with_name("Jobs.java")
        subprocess.run(["javac", "-cp", class_path, "-d", classes, source], check=True)
    yield class_path


HADOOP = Tool("hadoop", _version, _compile, whole_process=True)


def hadoop_job(name: str) -> Contender:
    """The contender that runs the job of this name in Jobs.java."""

    def program(run: Run) -> None:
        java = ["java", f"-Xms{JVM_HEAP_MB}m", f"-Xmx{JVM_HEAP_MB}m", "-XX:+UseParallelGC"]
        java += ["-XX:+UseTransparentHugePages", "-Dslf4j.internal.verbosity=ERROR"]
        job = [name, run.input, run.output, str(run.resources.temp), str(run.resources.cores)]
        subprocess.run([*java, "-cp", run.engine, "Jobs", *job], check=True)

    return Contender(HADOOP, program)
