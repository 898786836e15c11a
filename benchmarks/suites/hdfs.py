"""mrfast against Hadoop as whole processes, from and to one HDFS.

That has one DataNode, since the machine has one disk, and otherwise Hadoop's default settings. It
runs on the same cores, and is started and filled before the clock starts.
"""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

from benchmarks import idioms
from benchmarks.hadoop import hdfs
from benchmarks.hadoop.jobs import HADOOP, hadoop_job, run_job
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.targets import Speedup
from benchmarks.suites import streaming
from benchmarks.suites.records import SORT
from benchmarks.suites.words import WORDCOUNT
from benchmarks.tools import package_version

_URI = "MRFAST_BENCHMARK_HDFS"
_PIECE = 4 << 20


@contextmanager
def holding_input(inputs: Sequence[Path], scratch: Path) -> Iterator[None]:
    """Run an HDFS that has the first input as /input. Contenders find it in the environment."""
    package_version("hdfs_native")
    from hdfs_native import Client

    with (
        tempfile.TemporaryDirectory(dir=scratch) as home,
        hdfs.running(Path(home), 1, {"dfs.heartbeat.interval": 1}, ["-Xmx1g"]) as cluster,
        mock.patch.dict(os.environ, {_URI: cluster.uri}),
    ):
        client = Client(cluster.uri)
        # A real HDFS has been up for days. This one's JIT compiler warms up before the first turn.
        for path in ("/warm-up", "/warm-up", "/input"):
            with inputs[0].open("rb") as source, client.create(path) as copy:
                shutil.copyfileobj(source, copy, _PIECE)
            deque(client.read(path), maxlen=0)
            client.delete("/warm-up")
        yield


def on_hdfs(contender: Contender) -> Contender:
    """The same program, given URIs. Its output is fetched for checking after the clock stops."""

    def program(run: Run) -> Callable[[], None]:
        uri = os.environ[_URI]
        contender.program(replace(run, inputs=[f"{uri}/input"], output=f"{uri}/output"))
        os.mkdir(run.output)
        return lambda: _fetch_output(uri, Path(run.output))

    return replace(contender, program=program)


def _fetch_output(uri: str, folder: Path) -> None:
    from hdfs_native import Client

    client = Client(uri)
    for status in client.list_status("/output"):
        with (folder / Path(status.path).name).open("wb") as copy:
            copy.writelines(client.read(status.path))
    client.delete("/output", recursive=True)


def stream_with_hadoop(run: Run) -> None:
    run_job(run, "streaming", *streaming.word_count_flags(run))


def _against_hadoop(case: Case, factor: float) -> Case:
    return replace(
        case,
        name=f"hdfs-{case.name}",
        title=f"{case.title}, from HDFS to HDFS",
        contenders=[on_hdfs(idioms.mrfast_command(case.name)), on_hdfs(hadoop_job(case.name))],
        targets=[Speedup(factor, ["hadoop"], subject="mrfast-cli")],
        service=holding_input,
    )


_OURS, _SCRIPTS_ALONE = streaming.WORDCOUNT_SCRIPTS.contenders

CASES = [
    _against_hadoop(WORDCOUNT, 20),
    _against_hadoop(SORT, 6),
    replace(
        streaming.WORDCOUNT_SCRIPTS,
        name="hdfs-streaming",
        title="Count 48M words with the same Python scripts on both, from HDFS to HDFS",
        contenders=[on_hdfs(_OURS), on_hdfs(Contender(HADOOP, stream_with_hadoop)), _SCRIPTS_ALONE],
        targets=[Speedup(2.5, ["hadoop"], subject="mrfast-cli")],
        service=holding_input,
    ),
]
