"""Closed descriptors, forks, ignored signals and threads do not change a job's result."""

import gzip
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import mrfast
from mrfast import parallelize
from tests.processes import environment

pytestmark = pytest.mark.local

NOISY = """
import os, sys, mrfast
for fd in map(int, sys.argv[2:]):
    os.close(fd)
def noisy(number):
    print("noise" * 100, flush=True)
    os.system("echo noise; echo noise >&2; cat")
    return number
with mrfast.Engine(workers=int(sys.argv[1])):
    numbers = mrfast.parallelize(range(20), 2).repartition(2).map(noisy).sort(partitions=1)
    numbers.map(noisy).write_text("out")
"""


@pytest.mark.parametrize(
    "arguments", ["1 >&-", "1 <&-", "1 2>&-", "1 <&- >&- 2>&-", "0 <&- >&- 2>&-", "1 0 1 2"]
)
def test_closed_standard_descriptors(tmp_path, arguments):
    command = ["sh", "-c", f'exec "$0" -c "$1" {arguments}', sys.executable, NOISY]
    subprocess.run(command, cwd=tmp_path, env=environment(), input=b"", check=True, timeout=120)
    assert (tmp_path / "out/part-00000").read_text().split() == list(map(str, range(20)))


@pytest.mark.parametrize(
    ("leave", "status"),
    [(lambda: sys.exit(0), 0), (lambda: sys.exit(3), 3), (lambda: 1 / 0, 1), (lambda: None, 0)],
    ids=["exit(0)", "exit(3)", "exception", "return"],
)
@pytest.mark.parametrize("style", ["map", "map_partitions"])
def test_a_forked_child_ends_where_it_leaves_the_users_code(
    tiny_engine, tmp_path, style, leave, status
):
    def forking(number):
        if number % 2000 == 1000:
            if child := os.fork():
                assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == status
            else:
                leave()
        return f"{number:>200}"

    function = forking if style == "map" else lambda numbers: (forking(n) for n in numbers)
    spilled = parallelize(range(4000), 2).sort(partitions=1)
    lines = getattr(spilled, style)(function).pipe("cat")
    lines.write_text(tmp_path / "out", compression="gzip")
    content = gzip.decompress((tmp_path / "out/part-00000.gz").read_bytes())
    assert list(map(int, content.split())) == list(range(4000))
    assert not any(stage.retries for stage in mrfast.last_report().stages)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_failing_command_is_noticed_while_sigchld_is_ignored(run_script, workers):
    script = """
        import signal, sys, mrfast
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        mrfast.configure(workers=int(sys.argv[1]))
        print(mrfast.parallelize(["a"]).pipe("cat").pipe("cat").collect())
        try:
            mrfast.parallelize(["a"]).pipe("cat").pipe("false").collect()
        except mrfast.TaskError as error:
            print("exited with status 1" in str(error))
        print(signal.getsignal(signal.SIGCHLD).name)
    """
    assert run_script(script, workers).split() == ["['a']", "True", "SIG_IGN"]


def test_a_command_is_refused_where_its_status_cannot_be_known(inline_engine):
    def run():
        with inline_engine:
            return parallelize(["a"]).pipe("false").collect()

    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with ThreadPoolExecutor() as thread, pytest.raises(mrfast.TaskError, match="SIGCHLD"):
            thread.submit(run).result()
    finally:
        signal.signal(signal.SIGCHLD, previous)


def test_a_job_that_holds_a_random_function_draws_differently_in_each_partition(engine):
    class Drawing(mrfast.Job):
        reducers = 0

        def __init__(self):
            super().__init__()
            self.draw = random.random
            self.pick = random.randrange

        def mapper(self, *_):
            yield self.draw(), self.pick(2**60)

    drawn = Drawing().apply(parallelize(range(8), 8).key_by(abs)).collect()
    assert [len(set(column)) for column in zip(*drawn, strict=True)] == [8, 8]


def test_threads_of_one_task_lose_no_counts(engine):
    def count(_):
        for number in range(5000):
            mrfast.increment_counter("test", str(number))

    def in_threads(_):
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1e-6)
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(count, range(8)))
        sys.setswitchinterval(interval)

    parallelize([0]).foreach(in_threads)
    assert mrfast.last_report().counters == {"test": dict.fromkeys(map(str, range(5000)), 8)}
