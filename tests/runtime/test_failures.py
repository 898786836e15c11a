"""Errors in user code fail the job at once; dead workers, OSErrors and lost blocks are retried."""

import ctypes
import errno
import os
import random
import resource
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from operator import add

import pytest

import mrfast
from mrfast import TaskError, parallelize
from tests.processes import die, needs_proc, open_files
from tests.support import ENGINES, content_of, files_in, first_time, reported


def pairs():
    return parallelize(range(12), 3).key_by(lambda n: n % 2)


CALLERS = {
    "map": lambda f: pairs().map(f).collect(),
    "filter": lambda f: pairs().filter(f).count(),
    "flat_map": lambda f: pairs().flat_map(f).coalesce(1).collect(),
    "map_values": lambda f: pairs().map_values(f).take(5),
    "flat_map_values": lambda f: pairs().flat_map_values(f).collect(),
    "map_partitions": lambda f: pairs().map_partitions(f).coalesce(1).collect(),
    "partition_by": lambda f: pairs().partition_by(2, f).collect(),
    "sort": lambda f: pairs().sort(f).collect(),
    "sort_by": lambda f: pairs().group_by_key(sort_by=f).collect(),
    "reduce_by_key": lambda f: pairs().reduce_by_key(f).collect(),
    # A compiled combiner would take all three partitions in one task, and leave nothing to merge.
    "merge": lambda f: pairs().combine_by_key(abs, lambda *both: random.choice(both), f).collect(),
    "reduce": lambda f: pairs().reduce(f),
    "last round of reduce": lambda f: parallelize([1, 2], 2).reduce(f),
    "top": lambda f: pairs().top(1, f),
    "max": lambda f: pairs().max(f),
    "foreach": lambda f: pairs().foreach(f),
    "mapper": lambda f: mrfast.map_reduce(pairs(), f).collect(),
    "reducer": lambda f: mrfast.map_reduce(pairs(), None, f).collect(),
    "combiner": lambda f: mrfast.map_reduce(pairs(), None, None, f).collect(),
    "mapper_init": lambda f: mrfast.Job(mapper_init=f).apply(pairs()).collect(),
    "reducer_final": lambda f: mrfast.Job(reducer_final=f).apply(pairs()).collect(),
    "partition_key": lambda f: mrfast.Job(partition_key=f).apply(pairs()).collect(),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_stop_iteration_fails_the_job(inline_engine, caller):
    with pytest.raises(TaskError, match="StopIteration"):
        CALLERS[caller](lambda *_: next(iter(())))


def test_an_error_shows_the_users_traceback_the_file_and_the_record(engine, tmp_path):
    def parse(line):
        return int(line)

    (tmp_path / "numbers.txt").write_text("1\nseven\n")
    with pytest.raises(TaskError) as caught:
        mrfast.read_text(tmp_path / "numbers.txt").map(parse).collect()
    headline, traceback = str(caught.value).split("\n", 1)
    assert all(part in headline for part in ("ValueError", "numbers.txt", "record 'seven'"))
    assert "return int(line)" in traceback
    assert traceback.count('File "') == 1
    assert isinstance(caught.value.__cause__, ValueError)
    assert not reported("retries")


class NeedsTwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NeedsTwoArguments("cannot", "unpickle"), "cannot unpickle"),
        (lambda: ValueError("cannot pickle", threading.Lock()), "cannot pickle"),
        (lambda: SystemExit(3), "SystemExit"),
    ],
)
def test_awkward_exceptions_arrive_as_text(default_engine, make, message):
    def fail(_):
        raise make()

    with pytest.raises(TaskError, match=rf"(?s){message}.*raise make\(\)"):
        pairs().map(fail).collect()


def test_a_closure_that_holds_a_lock_is_refused_before_the_job_starts(engine, tmp_path):
    lock = threading.Lock()

    def guarded(record):
        with lock:
            return record

    work = pairs().map(lambda _: (tmp_path / "worked").touch()).distinct()
    with pytest.raises(mrfast.ShippingError, match="guarded"):
        work.map(guarded).collect()
    assert not (tmp_path / "worked").exists()


def test_a_value_that_cannot_be_pickled_is_named(engine):
    with pytest.raises(TaskError, match=r"cannot pickle.*lock"):
        pairs().map(lambda _: threading.Lock()).collect()


def test_a_failure_does_not_wait_for_other_tasks(default_engine):
    with pytest.raises(TaskError, match="ZeroDivisionError"):
        parallelize([3600, 0], 2).map(lambda n: time.sleep(n) or 1 / n).collect()
    assert pairs().count() == 12


def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def fail_to_read():
    raise OSError(errno.EIO, "flaky disk")


def die_while_replying():
    def send_half(channel, message):
        channel._send(len(message).to_bytes(4) + message[: len(message) // 2])
        die()

    Connection.send_bytes = send_half


def die_leaving_a_child():
    if not os.fork():
        time.sleep(3600)
    die()


@pytest.mark.parametrize(
    "mishap",
    [die, crash, lambda: os._exit(0), fail_to_read, die_while_replying, die_leaving_a_child],
)
@pytest.mark.local
def test_a_retried_task_counts_once(default_engine, tmp_path, mishap):
    total = mrfast.Accumulator(0, 0, add)

    def flaky(number):
        mrfast.increment_counter("test", "records")
        total.add(number)
        if number == 70 and first_time(tmp_path / "failed"):
            mishap()
        return number

    parallelize(range(100), 4).map(flaky).write_text(tmp_path / "out")
    assert content_of(tmp_path / "out").split() == [b"%d" % n for n in range(100)]
    assert reported("retries") == 1
    assert (mrfast.last_report().counters, total.value) == ({"test": {"records": 100}}, 4950)


@pytest.mark.parametrize(("mishap", "cause"), [(die, "SIGKILL"), (fail_to_read, "flaky disk")])
@pytest.mark.local
def test_four_attempts_then_an_error_that_names_task_input_and_cause(
    default_engine, tmp_path, mishap, cause
):
    def doomed(_):
        with open(tmp_path / "attempts", "a") as attempts:
            attempts.write("x")
        mishap()

    (tmp_path / "input.txt").write_text("line")
    with pytest.raises(TaskError, match=rf"task 0 .*doomed.*input\.txt.*4 times.*{cause}"):
        mrfast.read_text(tmp_path / "input.txt").map(doomed).collect()
    assert (tmp_path / "attempts").read_text() == "xxxx"


@pytest.mark.parametrize(("error", "waits"), [(ConnectionError, True), (FileNotFoundError, False)])
@pytest.mark.local
def test_retries_wait_out_an_outage_while_other_tasks_run(inline_engine, monkeypatch, error, waits):
    monkeypatch.setattr("mrfast.runtime.scheduler.BACKOFF_SECONDS", (0.2, 0.3, 0.4))
    starts = []

    def flaky(number):
        starts.append((number, time.monotonic()))
        if number == 0 and mrfast.context.task().attempt < 3:
            raise error("service unavailable")

    parallelize([0, 1], 2).foreach(flaky)
    assert [number for number, _ in starts] == ([0, 1, 0, 0, 0] if waits else [0, 0, 0, 0, 1])
    assert not waits or starts[-1][1] - starts[0][1] >= 0.9


def test_a_task_that_passes_its_timeout_is_run_again(tmp_path):
    marker = str(tmp_path / "hung")
    with mrfast.Engine(workers=1, task_timeout=2):
        stuck_once = parallelize([1]).map(lambda n: time.sleep(3600 * first_time(marker)) or n)
        assert stuck_once.collect() == [1]
    assert reported("retries")


def test_a_stopped_worker_that_is_sent_a_large_task_times_out_too():
    with mrfast.Engine(workers=1, task_timeout=2):
        os.kill(parallelize([0]).map(lambda _: os.getpid()).first(), signal.SIGSTOP)
        assert parallelize([bytes(2_000_000)]).map(len).collect() == [2_000_000]
    assert reported("retries")


def test_a_retry_after_a_repartition_and_a_sample_loses_and_doubles_nothing(tiny_engine, tmp_path):
    def dying_once(name):
        def step(number):
            if number > 2500 and first_time(tmp_path / name):
                die()
            return number

        return step

    sample = parallelize(range(5000)).sample(0.5).map(dying_once("before"))
    numbers = sample.repartition(3).sample(0.5).map(dying_once("after"))
    disturbed = numbers.collect()
    assert reported("retries") == 2
    assert disturbed == numbers.collect()


def corrupt(fd):
    os.pwrite(fd, b"\xa5" * os.fstat(fd).st_size, 0)


def flip_one_bit(fd):
    """It turns a space in some record's padding into an exclamation mark."""
    if (at := os.pread(fd, os.fstat(fd).st_size, 0).rfind(b" " * 200)) >= 0:
        os.pwrite(fd, b"!", at)


def lose(fd):
    os.ftruncate(fd, 0)


def spill_files(folder):
    return [fd for fd, target in open_files().items() if target.startswith(str(folder))]


@needs_proc
@pytest.mark.parametrize("damage", [corrupt, flip_one_bit, lose])
@pytest.mark.local
def test_damaged_blocks_are_recomputed_from_lineage(tmp_path, damage):
    def padded(number):
        mrfast.increment_counter("test", "records")
        return f"{number:>300}"

    with mrfast.Engine(**ENGINES["tiny"], temp_dir=tmp_path):
        cached = parallelize(range(6000)).map(padded).sort().cache()
        expected = cached.collect()
        for fd in spill_files(tmp_path):
            damage(fd)
        assert cached.collect() == expected
        assert reported("recomputed")
        assert not mrfast.last_report().counters

        half_read = iter(cached)
        first = next(half_read)
        for fd in spill_files(tmp_path):
            damage(fd)
        assert [first, *half_read] == expected


FULL_DISK = """
    import resource, mrfast
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
    large = mrfast.parallelize(range(50_000), 2).map(lambda n: f"{n:>100}")
    with mrfast.Engine(memory="1MB", temp_dir="temp"):
        mrfast.parallelize(["old"], 1).write_text("out")
        for records in (large.sort(), large):
            try:
                records.write_text("out", overwrite=True)
            except mrfast.DiskFullError as error:
                print(error, sum(stage.retries for stage in mrfast.last_report().stages))
        print(large.sample(0.01).sort().count() > 0)
"""


@pytest.mark.local
def test_a_full_disk_is_a_clear_error_that_loses_nothing(run_script, tmp_path):
    (tmp_path / "temp").mkdir()
    in_temp, in_output, still_works = run_script(FULL_DISK).splitlines()
    assert f"temporary folder {tmp_path / 'temp'}" in in_temp
    assert "output folder out" in in_output
    assert (in_temp[-2:], in_output[-2:], still_works) == (" 0", " 0", "True")
    assert sorted(os.listdir(tmp_path)) == ["out", "script.py", "temp"]
    assert files_in(tmp_path / "out") == {"_SUCCESS": b"", "part-00000": b"old\n"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.local  # A cluster tries the other nodes' disks.
def test_a_full_disk_in_user_code_is_not_retried(engine):
    def write(_):
        with open("/dev/full", "wb", buffering=0) as full:
            full.write(b"x")

    with pytest.raises(mrfast.DiskFullError):
        pairs().foreach(write)
    assert not reported("retries")


@needs_proc
@pytest.mark.local
def test_a_shuffle_that_is_lost_while_it_is_being_reduced(tmp_path):
    def lose_once(values):
        if first_time(tmp_path / "lost"):
            for fd in spill_files(tmp_path):
                lose(fd)
        mrfast.increment_counter("test", "groups")
        return sum(map(int, values))

    with mrfast.Engine(**{**ENGINES["tiny"], "workers": 1}, temp_dir=tmp_path):
        groups = parallelize(range(9000)).map(lambda n: (n % 3000, f"{n:>200}")).group_by_key()
        assert sorted(groups.map_values(lose_once)) == [(n, 3 * n + 9000) for n in range(3000)]
    assert reported("recomputed")
    assert mrfast.last_report().counters == {"test": {"groups": 3000}}
