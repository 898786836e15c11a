"""Hadoop's jars, which Maven downloads. Running this module fetches them in advance."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from benchmarks.harness.case import Unavailable
from benchmarks.harness.store import Store

_POM = Path(__file__).with_name("pom.xml")
_BUILD = _POM.parents[2] / "build"


def folder() -> Path:
    """Returns the folder of the jars, which is filled on first use."""
    if missing := [command for command in ("java", "mvn") if not shutil.which(command)]:
        raise Unavailable(f"Hadoop needs Java 17 and Maven, and {missing[0]} is not installed")
    _BUILD.mkdir(exist_ok=True)
    return Store(_BUILD).file(f"hadoop-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}", _fetch)


def class_path(*, servers: bool = False) -> str:
    """Returns the class path of a Hadoop client, or that of a NameNode or DataNode."""
    jars = [jar for jar in sorted(folder().iterdir()) if servers or "minicluster" not in jar.name]
    return os.pathsep.join(map(str, [_POM.parent, *jars]))  # The first holds log4j.properties.


def java(*options: str, first: Path | None = None, servers: bool = False) -> list[str]:
    """Returns the command that starts a JVM with Hadoop's classes, after those in `first`."""
    classes = os.pathsep.join(map(str, filter(None, [first, class_path(servers=servers)])))
    # The file of performance data is named by process number, which namespaces reuse.
    return ["java", "-XX:-UsePerfData", *options, "-cp", classes]


def version(artifact: str = "hadoop-client-api") -> str:
    """Returns the version of one of the jars."""
    (jar,) = folder().glob(f"{artifact}-*.jar")
    return jar.stem.removeprefix(f"{artifact}-")


def _fetch(target: Path) -> None:
    command = ["mvn", "--quiet", "--batch-mode", "--file", _POM, "dependency:copy-dependencies"]
    done = subprocess.run([*command, f"-DoutputDirectory={target}"], capture_output=True, text=True)
    if done.returncode:
        reason = (done.stdout or done.stderr).partition("\n")[0]
        raise Unavailable(f"`python -m benchmarks.hadoop.jars` must download Hadoop: {reason}")


if __name__ == "__main__":
    print(folder())
