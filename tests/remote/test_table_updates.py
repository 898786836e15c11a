"""Appends and replacements on a remote store are all or nothing, whichever request fails."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast.io.writing import remote_commit
from mrfast.io.writing.remote_folder import RemoteFolder
from tests.tables.test_table_updates import rows, write

pytestmark = pytest.mark.usefixtures("inline_engine")


def numbers(store, name, format="parquet"):
    table = getattr(mrfast, f"read_{format}")(store(name), **store.options).to_arrow()
    return sorted(table["n"].to_pylist())


def test_a_table_of_another_tool_is_kept_up(store):
    pq.write_table(pa.table({"n": [110]}), content := pa.BufferOutputStream())
    store.put("t/day=1/hour=1/000000_0", theirs := content.getvalue().to_pybytes())
    write(rows(210, 220), store("t"), overwrite="partitions", **store.options)
    yesterday = mrfast.read_parquet(store("t"), **store.options).filter(mrfast.col("day") == 1)
    write(yesterday.with_columns(n=211, day=2), store("t"), overwrite={"day": 2}, **store.options)
    write(rows(111, 212), store("t"), append=True, **store.options)
    with pytest.raises(mrfast.OutputError, match="000000_0"):
        write(rows(113), store("t"), overwrite="partitions", **store.options)
    today = mrfast.read_parquet(store("t"), **store.options).filter(mrfast.col("day") == 2)
    with pytest.raises(mrfast.OutputError, match="reads 'day=2/hour=1'"):
        write(today, store("t"), overwrite="partitions", **store.options)
    assert numbers(store, "t") == [110, 111, 211, 212]
    assert store.files("t")["day=1/hour=1/000000_0"] == theirs


def test_appends_at_once_lose_no_rows(s3):
    def append(n):
        with mrfast.Engine(workers=0):
            write(rows(n), s3("t"), append=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(append, [110, 111]))
    assert numbers(s3, "t") == [110, 111]


@pytest.mark.parametrize(
    ("options", "new"),
    [({"append": True}, [110, 210, 211, 220, 231]), ({"overwrite": {"day": 2}}, [110, 211, 231])],
)
def test_a_run_that_stops_at_any_request_can_be_repeated(through_fsspec, options, new):
    store, old, outcomes = through_fsspec, [110, 210, 220], set()
    retried = RemoteFolder._retried

    def update(name):
        write(rows(211, 231), store(name), "csv", **options, **store.options)

    for step in itertools.count():
        name, requests = f"t{step}", itertools.count()

        def dying(folder, request, step=step, requests=requests):
            if next(requests) >= step:
                raise ConnectionError
            return retried(folder, request)

        write(rows(*old), store(name), "csv", **store.options)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                remote_commit, "_age", lambda info: 1000
            )  # A dead run's claim has expired.
            patch.setattr(RemoteFolder, "_retried", dying)
            try:
                update(name)
            except mrfast.OutputError:
                patch.setattr(RemoteFolder, "_retried", retried)
            else:
                break
            try:
                assert numbers(store, name, "csv") == old
                outcomes.add("old")
            except mrfast.InputError as error:
                outcomes.add(str(error).split()[2])
            update(name)
        assert numbers(store, name, "csv") == new
    assert numbers(store, name, "csv") == new
    assert outcomes == {"old", "incomplete:"}


@pytest.mark.parametrize(
    ("options", "left"), [({"append": True}, [110, 210]), ({"overwrite": {"day": 2}}, [110])]
)
def test_a_write_of_no_rows_makes_an_incomplete_table_readable(s3, server, options, left):
    write(rows(110, 210), s3("t"))
    server.refusals.append(lambda method, path, range: method == "PUT" and "hour=3" in path)
    with pytest.raises(mrfast.OutputError, match="are kept in"):
        write(rows(211, 231), s3("t"), **options)
    server.refusals.clear()
    with pytest.raises(mrfast.InputError, match="incomplete"):
        numbers(s3, "t")
    write(rows(), s3("t"), **options)
    assert numbers(s3, "t") == left
