"""Frames on other file systems."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from tests.support import reported


@pytest.mark.parametrize("format", ["parquet", "orc", "csv", "json"])
def test_nightly_partitions_read_back(store, default_engine, format):
    for days, codes in ((["a/1", "b"], ["007", "8"]), (["b", "c*"], ["9", None])):
        write = getattr(
            mrfast.from_arrow(pa.table({"day": days, "code": codes})), f"write_{format}"
        )
        write(store("out"), partition_by="day", overwrite="partitions", **store.options)
    frame = getattr(mrfast, f"read_{format}")(store("out"), **store.options)
    assert frame.to_arrow().to_pydict() == {"day": ["a/1", "b", "c*"], "code": ["007", "9", None]}


def test_a_csv_file_is_split(store, tiny_engine):
    store.put("t.csv", b"a,b\n" + b"".join(b'%d,"x\n1,y"\n' % n for n in range(400)))
    table = mrfast.read_csv(store("t.csv"), **store.options).to_arrow()
    assert table.to_pydict() == {"a": list(range(400)), "b": ["x\n1,y"] * 400}
    assert reported("tasks") > 2


def test_parquet_fetches_only_the_columns_and_row_groups_needed(s3, server, default_engine):
    draw = random.Random(0)
    table = pa.table({"n": range(40), "wide": [draw.randbytes(200_000) for _ in range(40)]})
    pq.write_table(table, f"{s3.root}/t", filesystem=s3.filesystem, row_group_size=2)
    frame = mrfast.read_parquet(s3("t"))
    for query, rows in ((frame.select("n"), 40), (frame.filter(mrfast.col("n") == 7), 1)):
        server.requests.clear()
        assert len(query.to_arrow()) == rows
        ranges = [range[6:].split("-") for method, _, range in server.requests if method == "GET"]
        assert sum(int(last) - int(first) for first, last in ranges) < table.nbytes / 4


def test_a_failed_request_is_not_taken_for_damage(s3, server, default_engine):
    pq.write_table(pa.table({"n": range(100_000)}), f"{s3.root}/t", filesystem=s3.filesystem)
    once = iter([True])
    server.refusals.append(lambda _, path, range: "=4-" in (range or "") and next(once, False))
    assert len(mrfast.read_parquet(s3("t")).to_arrow()) == 100_000
    assert reported("retries") == 1
