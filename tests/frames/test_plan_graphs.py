"""Plans that are long, or that read one Frame several times."""

import operator
import random
import sys

import pytest

import mrfast
from mrfast import col, from_arrow
from mrfast.context import Tuning


def added_columns(count):
    frame = from_arrow({"c0": [0]})
    for n in range(count):
        frame = frame.with_columns(**{f"c{n + 1}": col(f"c{n}") + 1})
    return frame, {f"c{n}": [n] for n in range(count + 1)}


def unions(count):
    frame = from_arrow({"a": [0]})
    for n in range(count):
        frame = frame.union(from_arrow({"a": [n + 1]}))
    return frame, {"a": list(range(count + 1))}


def self_joins(count):
    frame = from_arrow({"k": [1], "v": [0]})
    for _ in range(count):
        frame = frame.join(frame.group_by("k").agg(s=("v", "sum")), "k").select("k", v=col("s") + 1)
    return frame, {"k": [1], "v": [count]}


def splits_and_unions(count):
    frame = from_arrow({"v": [0]})
    for n in range(count):
        halves = frame.filter(col("v") > n).union(frame.filter(col("v") <= n))
        frame = halves.with_columns(v=col("v") + 1)
    return frame, {"v": [count]}


def sql_unions(count):
    query = " UNION ALL ".join(f"SELECT a + {n} AS a FROM t" for n in range(count))
    return mrfast.sql(query, t={"a": [0]}), {"a": list(range(count))}


def calls_to_plan(build, size):
    calls = 0

    def count(frame, event, arg):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(count)
    try:
        build(size)[0].explain()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    ("build", "size"),
    [(added_columns, 1000), (unions, 1000), (self_joins, 40), (sql_unions, 300)],
)
def test_long_plans_run(build, size, inline_engine):
    frame, expected = build(size)
    assert frame.to_arrow().to_pydict() == expected


@pytest.mark.parametrize(
    "build", [added_columns, unions, self_joins, splits_and_unions, sql_unions]
)
def test_planning_work_grows_linearly(build, inline_engine):
    build(2)[0].explain()  # Imports are not counted.
    assert calls_to_plan(build, 100) < 14 * calls_to_plan(build, 10)


def test_user_code_that_is_read_twice_runs_once(inline_engine):
    seen = mrfast.Accumulator(0, 0, operator.add)

    def double(values):
        seen.add(len(values))
        return [2 * value for value in values.to_pylist()]

    frame = from_arrow({"a": [1, 2, 3]}).with_columns(b=col("a").apply(double, type="int64"))
    both = frame.filter(col("a") == 1).union(frame.filter(col("a") == 2))
    assert both.to_arrow().to_pydict() == {"a": [1, 2], "b": [2, 4]}
    assert seen.value == 2  # Neither reader wants the third row.


def test_a_scan_that_is_read_twice_gets_each_reader_s_filter(inline_engine):
    frame = from_arrow({"a": [1, 2]}).with_columns(b=col("a") + 1)
    plan = frame.filter(col("a") == 1).union(frame.filter(col("a") == 2)).explain()
    assert "where (a == 1)" in plan
    assert "where (a == 2)" in plan


def test_a_filter_moves_between_merged_assignments(inline_engine):
    frame = from_arrow({"a": [1, 3]}).with_columns(b=col("a") - 1).with_columns(c=4 // col("b"))
    assert frame.filter(col("b") != 0).to_arrow().to_pydict() == {"a": [3], "b": [2], "c": [2]}


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_agree_with_python(seed, inline_engine):
    rng = random.Random(seed)
    rows = [(rng.randrange(4), rng.randrange(9)) for _ in range(8)]
    made = [(from_arrow({"k": [k for k, _ in rows], "v": [v for _, v in rows]}), rows)]
    for _ in range(9):
        (f, ours), (g, theirs), n = rng.choice(made[-2:]), rng.choice(made), rng.randrange(5)
        sums = {k: sum(v for key, v in theirs if key == k) for k, _ in theirs}
        totals = g.group_by("k").agg(s=("v", "sum"))
        joined = f.join(totals, "k").select("k", v=col("v") + col("s"))
        choices = [
            (f.filter(col("v") > n), [(k, v) for k, v in ours if v > n]),
            (f.filter(col("k") != n), [(k, v) for k, v in ours if k != n]),
            (f.with_columns(k="v", v="k"), [(v, k) for k, v in ours]),
            (f.with_columns(k=col("k") % 3), [(k % 3, v) for k, v in ours]),
            (f.union(g), ours + theirs),
            (joined, [(k, v + sums[k]) for k, v in ours if k in sums]),
        ]
        made.append(rng.choice(choices))
    frame, expected = made[-1]
    assert sorted(frame.pairs("k", "v").collect()) == sorted(expected)


@pytest.mark.parametrize("detect", [True, False])
def test_sorted_input_is_shuffled_only_if_detection_is_off(detect):
    rows = {"a": list(range(1000))}
    with mrfast.Engine(workers=0, tuning=Tuning(detect_sorted_input=detect)):
        assert from_arrow(rows).sort("a").to_arrow().to_pydict() == rows
        assert any("scatter" in stage.name for stage in mrfast.last_report().stages) != detect
