"""Repartition and coalesce, and how many files a partitioned write makes."""

import random
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import col, from_arrow, read_parquet


def spread_out(keys, pieces=6):
    """Rows numbered in order, in several partitions."""
    table = pa.table({"n": range(len(keys)), "k": keys})
    step = -(-len(keys) // pieces)
    first, *others = (from_arrow(table.slice(at, step)) for at in range(0, len(keys), step))
    return first.union(*others)


def parts_of(folder):
    return [pq.ParquetFile(path).read() for path in sorted(Path(folder).glob("*.parquet"))]


def test_repartition_deals_rows_evenly(engine, tmp_path):
    spread_out([0] * 600).repartition(4).write_parquet(tmp_path / "out")
    parts = parts_of(tmp_path / "out")
    assert len(parts) == 4
    assert all(abs(len(part) - 150) <= 12 for part in parts)
    assert sorted(pa.concat_tables(parts)["n"].to_pylist()) == list(range(600))


@pytest.mark.parametrize("count", [3, None])
def test_repartition_by_columns_brings_equal_keys_together(engine, tmp_path, count):
    keys = [None, *"abcdefghi"] * 30
    spread_out(keys).repartition(count, by="k").write_parquet(tmp_path / "out")
    parts = parts_of(tmp_path / "out")
    assert count in (None, len(parts))
    assert sum(len(set(part["k"].to_pylist())) for part in parts) == 10
    assert Counter(pa.concat_tables(parts)["k"].to_pylist()) == Counter(keys)


def test_coalesce_keeps_the_order(engine, tmp_path):
    spread_out([0] * 600).sort("n", descending=True).coalesce(1).write_parquet(tmp_path / "out")
    (part,) = parts_of(tmp_path / "out")
    assert part["n"].to_pylist() == list(range(599, -1, -1))


def test_later_steps_see_every_row(engine):
    rows = spread_out([n % 7 for n in range(700)])
    totals = rows.group_by("k").agg(rows=(None, "count"))
    for moved in (rows.repartition(3), rows.repartition(3, "n"), rows.coalesce(2)):
        assert moved.count() == 700
        assert moved.filter(col("n") < 10).select("k").count() == 10
        assert moved.group_by("k").agg(c=(None, "count")).to_arrow()["c"].to_pylist() == [100] * 7
    assert totals.repartition(2, "rows").join(totals, "k").count() == 7


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda rows: rows.repartition(), "needs a number"),
        (lambda rows: rows.repartition(0), "at least 1"),
        (lambda rows: rows.coalesce(0), "at least 1"),
        (lambda rows: rows.repartition(by="missing"), "missing"),
    ],
)
def test_bad_arguments_are_refused(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call(from_arrow({"a": [1]}))


def test_a_small_folder_gets_one_file_with_its_rows_in_order(engine, tmp_path):
    keys = random.Random(1).choices(range(40), k=6000)
    spread_out(keys).write_parquet(tmp_path / "out", partition_by="k")
    assert len(list((tmp_path / "out").rglob("*.parquet"))) == 40
    for key in range(40):
        (part,) = parts_of(tmp_path / f"out/k={key}")
        assert part["n"].to_pylist() == [n for n, k in enumerate(keys) if k == key]


def test_a_large_folder_is_shared_among_the_workers(default_engine, tmp_path):
    spread_out([0] * 300_000).write_parquet(tmp_path / "out", partition_by="k")
    assert len(parts_of(tmp_path / "out/k=0")) == 2
    assert read_parquet(tmp_path / "out").to_arrow()["n"].to_pylist() == list(range(300_000))


def test_partitions_that_the_user_chose_are_kept(inline_engine, tmp_path):
    rows = spread_out([0] * 60).repartition(3).with_columns(half=col("n") // 30)
    rows.write_parquet(tmp_path / "out", partition_by="half")
    assert [len(parts_of(tmp_path / f"out/half={half}")) for half in (0, 1)] == [3, 3]
    assert mrfast.read_parquet(tmp_path / "out").count() == 60
