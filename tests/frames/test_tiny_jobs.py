"""A Frame's stage that is tiny, and calls no user code, runs in the calling process."""

import os

import pyarrow as pa
import pytest

import mrfast
from mrfast import Engine, col, from_arrow
from mrfast.context import Tuning
from mrfast.runtime.local.pool import WorkerProcess

ROWS = pa.table({"k": [n % 7 for n in range(1000)], "v": range(1000)})


@pytest.fixture
def sent(monkeypatch):
    """The names of the stages whose tasks have been sent to a worker."""
    names, send = [], WorkerProcess.send

    def noting(worker, attempt, *rest):
        names.append(attempt.launch.stage.name)
        send(worker, attempt, *rest)

    monkeypatch.setattr(WorkerProcess, "send", noting)
    return names


def query(rows):
    totals = rows.group_by("k").agg(total=("v", "sum"))
    return rows.filter(col("v") > 10).join(totals, "k").sort("total", "v").to_arrow()


def test_the_result_is_that_of_the_workers(sent):
    with Engine(workers=2):
        here = query(from_arrow(ROWS))
    assert not sent
    for settings in ({"tuning": Tuning(driver_bytes=0)}, {"task_timeout": 60}):
        with Engine(workers=2, **settings):
            assert query(from_arrow(ROWS)) == here
        assert sent
        sent.clear()


def test_one_tiny_partition_is_grouped_without_a_shuffle():
    totals = [{"k": k, "total": sum(range(k, 1000, 7))} for k in range(7)]
    for tuning, stages in ((Tuning(), 1), (Tuning(driver_bytes=0), 2)):
        with Engine(workers=2, tuning=tuning):
            found = from_arrow(ROWS).group_by("k").agg(total=("v", "sum")).to_arrow()
            assert found.sort_by("k").to_pylist() == totals
            assert len(mrfast.last_report().stages) == stages


def test_user_code_never_runs_in_the_calling_process():
    with Engine(workers=1):
        rows = from_arrow(ROWS)
        pid = col("v").apply(lambda values: [os.getpid()] * len(values), type="int64")
        by_batch = rows.map_batches(lambda _: {"pid": [os.getpid()]})
        by_group = rows.group_by("k").map_groups(lambda _: {"pid": [os.getpid()]})
        for frame in (rows.select(pid=pid), by_batch, by_group):
            assert os.getpid() not in frame.to_arrow()["pid"].to_pylist()
        assert rows.rows().aggregate(0, lambda *_: os.getpid(), max) != os.getpid()


def test_workers_and_the_caller_read_each_others_blocks(sent):
    large = from_arrow({"k": [0, 1, 2, 3] * 50_000, "w": [1] * 200_000})
    with Engine(workers=2):
        totals = from_arrow(ROWS).group_by("k").agg(n=("v", "count"))
        joined = large.join(totals, "k").agg(sum=("n", "sum"))
        assert joined.to_arrow().to_pylist() == [{"sum": 143 * 200_000}]
        assert 0 < len(set(sent)) < len(mrfast.last_report().stages)


def test_a_failure_leaves_the_engine_usable():
    with Engine(workers=1):
        with pytest.raises(mrfast.TaskError, match="divide by zero"):
            from_arrow(ROWS).select(ratio=col("v") // col("k")).to_arrow()
        assert from_arrow(ROWS).sort("k").count() == 1000
