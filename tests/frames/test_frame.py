"""Frames with Python's functions and records, their plans, and their behaviour under pressure."""

import dataclasses
import os
import subprocess
import sys
from collections import Counter, defaultdict, namedtuple
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import mrfast
from mrfast import col, from_arrow, parallelize
from tests.frames.tables import bag, frame_of, orders, rows
from tests.support import first_time, reported

TABLE = orders(5, 3000, keys=400)


def stages(word):
    return sum(word in stage.name for stage in mrfast.last_report().stages)


@pytest.mark.parametrize("format", ["arrow", "numpy", "pandas"])
@pytest.mark.parametrize("schema", [None, {"id": "int64"}], ids=["inferred", "given"])
def test_map_batches(default_engine, format, schema):
    frame = frame_of(TABLE).map_batches(lambda batch: {"id": batch["id"]}, schema, format=format)
    assert rows(frame) == rows(TABLE.select(["id"]))


def test_map_groups_gets_whole_groups_in_input_order(engine):
    def ids(group):
        return None if group["s"][0].as_py() == "a" else {"ids": [group["id"].to_pylist()]}

    expected = defaultdict(list)
    for number, key in rows(TABLE.select(["id", "s"])):
        expected[key].append(number)
    del expected["a"]
    found = frame_of(TABLE).group_by("s").map_groups(ids)
    assert sorted(listed for (listed,) in rows(found)) == sorted(expected.values())


def test_finding_a_schema_does_not_run_user_code_twice(default_engine, tmp_path):
    def once(number):
        assert first_time(tmp_path / str(number))
        return {"n": number}

    assert parallelize(range(20)).map(once).to_frame().count() == 20


def test_all_parts_get_one_schema(engine):
    records = [{"a": None}] * 50 + [{"a": 1, "b": "x"}] * 50 + [{"a": 0.5}] * 50
    frame = parallelize(records, 3).to_frame()
    assert frame.schema == pa.schema([("a", pa.float64()), ("b", pa.string())])
    assert frame.rows().collect() == [{"b": None, **record} for record in records]


def test_a_record_is_taken_as_it_was_when_yielded(inline_engine):
    def rewritten(count):
        record = {"seen": []}
        for record["n"] in range(count):
            record["seen"].append(record["n"])
            yield record

    frame = parallelize([40]).flat_map(rewritten).to_frame()
    assert frame.rows().collect() == [{"n": n, "seen": list(range(n + 1))} for n in range(40)]


@pytest.mark.parametrize("schema", [None, {"line": "large_string"}])
def test_lines_of_text_become_a_column(engine, tmp_path, schema):
    lines = ["", "é b", "c" * 3000] * 20
    (tmp_path / "text").write_text("\r\n".join(lines), encoding="utf-8")
    table = mrfast.read_text(tmp_path / "text").to_frame(schema).to_arrow()
    assert table == parallelize(lines).to_frame(schema).to_arrow()
    assert table[0].to_pylist() == lines


def test_substrings_are_found_as_pyarrow_finds_them(inline_engine):
    text = pa.array(["ab", "", None, "ba", "aéb", "a%b", "b_a", "aab\0"] * 30)[3:]
    for name, patterns in [
        ("match_substring", ["", "a", "ab", "ba", "é", "%", "\0"]),
        ("match_like", ["%ab%", "%a_b%", r"%\%%", "%%", "a%", "%é%", "%a%b%"]),
    ]:
        for pattern in patterns:
            found = from_arrow({"s": text}).select(x=getattr(col("s"), name)(pattern)).to_arrow()
            assert found["x"].combine_chunks() == getattr(pc, name)(text, pattern), pattern


def test_a_decimal_becomes_the_nearest_float(inline_engine):
    prices = [Decimal(cents) / 100 for cents in range(9900, 10100)]
    frame = from_arrow({"p": prices}).select(a=col("p") * 2.0, b=col("p").cast("float64"))
    assert rows(frame) == [(float(price) * 2, float(price)) for price in prices]


def test_a_sort_shuffles_unless_every_row_is_in_place(engine):
    keys = [n // 3 for n in range(3000)]
    for swap in (None, 2, 374, 749, 1499, 2996):
        ours = list(keys)
        if swap:
            ours[swap], ours[swap + 1] = ours[swap + 1], ours[swap]
        table = pa.table({"key": ours, "place": range(3000)})
        found = from_arrow(table).sort("key").select("place").to_arrow()
        assert found == table.sort_by("key").select(["place"])
        assert stages("scatter") == bool(swap)


def test_kinds_of_record(inline_engine):
    for kind in (namedtuple("Point", "x y"), dataclasses.make_dataclass("Point", ["x", "y"])):
        assert parallelize([kind(1, 2)]).to_frame().rows().collect() == [{"x": 1, "y": 2}]
    assert parallelize([(1, "a")]).to_frame().columns == ["_1", "_2"]
    named = parallelize([(1, "a")]).to_frame({"n": "int8", "s": "string"})
    assert named.pairs("s", ["n", col("n") + 1]).collect() == [("a", (1, 2))]


@pytest.mark.parametrize(
    ("records", "schema", "message"),
    [
        ([1.5], {"n": "int64"}, "column 'n'"),
        ([{"n": {"a": 1.5}}], {"n": pa.struct([("a", pa.int64())])}, "column 'n'"),
        ([{"n": 1, "m": 2}], {"n": "int64"}, "field 'm'"),
        ([(1, 2)], {"n": "int64"}, "1 columns"),
        ([1, "a"], None, "column 'value'"),
        ([2**60 + 1, 0.5], None, "column 'value'"),
        ([], None, "pass schema="),
    ],
)
def test_records_are_never_bent_to_fit(inline_engine, records, schema, message):
    with pytest.raises((mrfast.TaskError, TypeError, ValueError), match=message):
        parallelize(records).to_frame(schema).to_arrow()


def test_an_empty_frame_through_every_operation(engine):
    empty, some = from_arrow(TABLE.slice(0, 0)), from_arrow(TABLE.slice(0, 5))
    for frame in [
        empty.sort("k"),
        empty.sort("k").limit(3),
        some.limit(0),
        empty.distinct(),
        empty.group_by("k").agg(v=("n", "list"), w=("n", "count_distinct")).explode("v"),
        empty.group_by("k").map_groups(lambda group: group, TABLE.schema),
        empty.join(some, "k"),
        some.join(empty, how="cross"),
    ]:
        assert frame.to_arrow() == frame.schema.empty_table()
    assert some.join(empty, "k", "anti").count() == empty.join(some, "k", "outer").count() == 5
    assert rows(empty.agg(n=(None, "count"), total=("n", "sum"))) == [(0, None)]


@pytest.mark.parametrize("outer", [False, True])
def test_explode(engine, outer):
    lists = [None if n % 7 == 0 else [n, None] * (n % 4) for n in range(1500)]
    frame = frame_of(pa.table({"id": range(1500), "v": lists})).explode("v", outer=outer)
    expected = [(n, v) for n, items in enumerate(lists) for v in items or [None] * outer]
    assert rows(frame) == expected
    assert frame.count() == len(expected)


def test_limit_reads_no_more_than_it_must(tiny_engine):
    frame = from_arrow({"n": range(50_000)})
    assert rows(frame.limit(3, offset=9000)) == [(9000,), (9001,), (9002,)]
    assert frame.head(2)["n"].to_pylist() == [0, 1]
    assert reported("records_in") < 25_000


def test_arrow_streams_both_ways(tiny_engine):
    table = pa.table({"n": range(60_000)})
    frame = from_arrow(pa.RecordBatchReader.from_batches(table.schema, table.to_batches(5000)))
    assert pa.table(frame) == pa.table(frame) == table


def test_a_result_that_fills_several_buffers(inline_engine):
    table = pa.table({"s": [str(n) * 20_000 for n in range(10)] * 600})
    assert from_arrow(table).to_arrow() == table


def test_filters_and_columns_reach_the_scan(inline_engine):
    left, right = from_arrow(TABLE), from_arrow(TABLE).select("k", price="d")
    plan = left.join(right, "k").filter((col("n") > 0) & (col("price") < 5)).select("id").explain()
    assert "columns(id, k, n) where (n > 0)" in plan
    assert "columns(k, d) where (d < 5)" in plan


def test_conditions_are_tested_in_turn(engine):
    n = col("n")
    frame = from_arrow({"n": range(4000), "m": range(4000)}).filter(n % 20 == 1, 8 // n >= 0)
    assert rows(frame.filter(n * 2 < 50).select("m")) == [(1,), (21,)]
    assert frame.filter(n * 2 < 0, 1 / (n - n) > 0).count() == 0
    assert from_arrow({"n": range(4000)}).filter(n % 20 == 1, n + 1 > 2, n + 1 > 3).count() == 199


def test_a_filter_that_can_fail_stays_where_it_was_put(engine):
    frame = from_arrow({"n": [0, 2]}).join(from_arrow({"n": [2]}), "n").filter(4 / col("n") > 1)
    assert rows(frame) == [(2,)]


def test_a_join_and_an_aggregate_on_one_key_shuffle_once(tiny_engine):
    left, right = frame_of(TABLE), from_arrow({"k": [n * 1_000_003 - 9 for n in range(2000)]})
    counts = left.join(right, "k").rename({"k": "key"}).group_by("key").agg(n=(None, "count"))
    assert dict(rows(counts)) == Counter(TABLE["k"].drop_null().to_pylist())
    assert stages("scatter") == 1


def test_a_small_side_is_broadcast(default_engine):
    joined = frame_of(TABLE).join(from_arrow({"s": ["a"]}), "s")
    assert joined.count() == TABLE["s"].to_pylist().count("a")
    assert (stages("broadcast"), stages("scatter")) == (1, 0)


@pytest.mark.parametrize("how", ["inner", "outer", "semi", "anti"])
@pytest.mark.parametrize("larger", ["left", "right"])
def test_a_key_need_not_fit_in_memory(tiny_engine, how, larger):
    hot = from_arrow({"k": [1] * 12_000 + [2]}).with_columns(a=col("k") * 1000)
    wide = from_arrow({"k": [1, 1, 1, *range(3, 40_000)]}).with_columns(b=col("k") * 1000)
    left, right = (wide, hot) if larger == "left" else (hot, wide)
    joined = left.join(right, "k", how)
    expected = {
        "inner": 36_000,
        "outer": 36_000 + 1 + 39_997,
        "semi": 3 if larger == "left" else 12_000,
        "anti": 39_997 if larger == "left" else 1,
    }
    assert len(joined.to_arrow()) == expected[how]
    assert reported("sorted_runs") > 0


def test_right_even_if_every_key_collides(warm_engine):
    tuning = dataclasses.replace(warm_engine("tiny").settings.tuning, hash_mask=0)
    frame = from_arrow({"k": [f"key number {n % 1500}" for n in range(9000)]})
    with mrfast.Engine(workers=0, memory="1MB", tuning=tuning):
        counts = frame.group_by("k").agg(n=(None, "count"))
        assert bag(frame.join(counts, "k", "outer").select("n")) == {(6,): 9000}
        assert reported("spills") > 0


def test_a_dead_worker_changes_nothing(default_engine, tmp_path):
    def dies_once(values):
        if first_time(tmp_path / "died"):
            os._exit(1)
        return values

    def totals(frame):
        return rows(frame.group_by("k").agg(ids=("id", "list")).sort("k"))

    frame = frame_of(TABLE)
    found = totals(frame.with_columns(id=col("id").apply(dies_once, type="int64")))
    assert reported("retries") == 1
    assert found == totals(frame)


def test_a_long_plan(engine):
    frame = from_arrow({"n": [0, 1]})
    for _ in range(350):
        frame = frame.with_columns(n=col("n") + 1).filter(col("n") > 0)
    assert rows(frame.union(frame)) == [(350,), (351,)] * 2


def test_a_cached_frame_is_read_once(default_engine):
    cached = frame_of(TABLE).filter(col("n") > 0).cache()
    assert rows(cached) == rows(cached)
    assert stages("from_arrow") == 0


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda f: f.select("nope"), "no column is called 'nope'; there are id, k, s"),
        (lambda f: f.select(col("n") + 1), "needs a name"),
        (lambda f: f.filter(col("n")), "must be boolean"),
        (lambda f: f.rename({"n": "x"}), "more than one column would be called 'x'"),
        (lambda f: f.agg(a=("s", "sum")), "cannot take the sum of s, which is string"),
        (lambda f: f.agg(a=("n", "mode")), "not 'mode'"),
        (lambda f: f.join(f, left_on="s", right_on="k"), "cannot join s, which is string"),
        (lambda f: f.join(f), "needs keys"),
        (lambda f: f.union(f.drop("s")), "'s' is not in all"),
        (lambda f: f.sort("n", descending=[True, False]), "a list of 1"),
        (lambda f: f.agg(v=("n", "list")).sort("v"), "'v' cannot be compared"),
    ],
)
def test_mistakes_are_named_before_any_work(inline_engine, build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build(from_arrow(TABLE))


def test_pyarrow_is_imported_only_for_frames():
    script = "import sys, mrfast; assert 'pyarrow' not in sys.modules; mrfast.Frame"
    subprocess.run([sys.executable, "-c", script], check=True)
