"""Percentiles, sketches, and aggregates of two columns, against DuckDB."""

import math
import random
import sys
from bisect import bisect

import datasketches
import numpy as np
import pytest

import mrfast
from mrfast import col, from_arrow
from mrfast.frames.statistics.novel_values import NovelValues
from tests.frames.tables import FLAT, bag, drawn, frame_of, orders, rows
from tests.support import reported

duckdb = pytest.importorskip("duckdb")

A = orders(1, 3000, keys=700)

EXACT = {
    "median(n)": ("n", "median"),
    "quantile_cont(x, 0.9)": ("x", "percentile", 0.9),
    "quantile_cont(x, 0)": ("x", "percentile", 0),
    "quantile_cont(d::double, 1)": ("d", "percentile", 1),
    "median(n * 2 + id)": (col("n") * 2 + col("id"), "median"),
    "quantile_disc(s, 0.5)": ("s", "percentile_disc", 0.5),
    "quantile_disc(d, 0.25)": ("d", "percentile_disc", 0.25),
    "count(distinct n)": ("n", "count_distinct"),
    "sum(n)": ("n", "sum"),
    "count(*)": (None, "count"),
    "last(s order by id)": ("s", "last"),
    "last(s order by id) filter (s is not null)": ("s", "last_valid"),
    "first(x order by id) filter (x is not null)": ("x", "first_valid"),
    "first(s order by n, id) filter (n is not null)": (["s", "n"], "min_by"),
    "first(id order by s desc, id) filter (s is not null)": (["id", "s"], "max_by"),
}
OF_PAIRS = {
    "covar_samp(n, x)": (["n", "x"], "covariance"),
    "covar_pop(n, d)": (["n", "d"], "covariance_pop"),
    "nullif(corr(n, x), 'nan')": (["n", "x"], "corr"),
}
SETS = {"coalesce(list_sort(list(distinct s) filter (s is not null)), [])": ("s", "collect_set")}
SMALL_SKETCHES = {
    "count(distinct s)": ("s", "approx_count_distinct"),
    "quantile_disc(x, 0.75)": ("x", "approx_percentile", 0.75),
}


def expected(query, a):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("a", a)
        return connection.sql(query).to_arrow_table()


def rounded(result):
    return bag([[round(v, 7) + 0 if type(v) is float else v for v in row] for row in rows(result)])


@pytest.mark.parametrize(
    ("keys", "count"), [([], 3000), (["k"], 3000), (["s", "n"], 3000), ([], 0), (["k"], 0)], ids=str
)
@pytest.mark.parametrize("aggregates", [EXACT, OF_PAIRS, SETS | SMALL_SKETCHES], ids=len)
def test_aggregates(engine, keys, count, aggregates):
    table = A.slice(0, count)
    result = frame_of(table).group_by(*keys).agg(**aggregates)
    query = f"select {', '.join([*keys, *aggregates])} from a group by all"
    assert rounded(result) == rounded(expected(query, table))


@pytest.mark.parametrize("kind", FLAT, ids=str)
def test_any_flat_type(kind):
    values = drawn(random.Random(1), kind, 61)
    ordered = sorted(values.drop_null().to_pylist())
    with mrfast.Engine(workers=0):
        result = from_arrow({"v": values}).agg(
            middle=("v", "percentile_disc", 0.5),
            items=("v", "collect_set"),
            count=("v", "approx_count_distinct"),
            top=(["v", "v"], "max_by"),
        )
        middle, top = (ordered[(len(ordered) - 1) // 2], ordered[-1]) if ordered else (None, None)
        assert rows(result) == [(middle, sorted(set(ordered)), len(set(ordered)), top)]


def test_the_median_of_a_group_that_does_not_fit_in_memory(warm_engine):
    values = random.Random(2).sample(range(60_001), 60_001)
    with warm_engine("tiny"):
        assert rows(from_arrow({"v": values}).agg(m=("v", "median"))) == [(30_000,)]
        assert reported("spills") > 0


def test_covariance_keeps_its_precision_far_from_zero(engine):
    frame = from_arrow({"x": [1e9 + n for n in range(5)], "y": [1e-3 * n for n in range(5)]})
    result = frame.agg(c=(["x", "y"], "covariance"), r=(["x", "y"], "corr"))
    assert rows(result) == [(pytest.approx(0.0025), pytest.approx(1))]


def test_sketches_of_large_groups_are_close_and_repeatable(warm_engine):
    rng = random.Random(3)
    keys = [rng.choice([0, 1, rng.randrange(500)]) for _ in range(60_000)]
    values = [rng.expovariate(1) for _ in keys]
    found = []
    for name in ("default", "default", "tiny"):
        with warm_engine(name):
            groups = from_arrow({"k": keys, "v": values}).group_by("k")
            totals = groups.agg(
                n=("v", "approx_count_distinct"), p=("v", "approx_percentile", 0.55)
            )
            found.append(rows(totals.sort("k")))
    assert found[0] == found[1]
    assert [row[1] for row in found[0]] == [row[1] for row in found[2]]
    for key, count, percentile in found[0][:3] + found[2][:3]:
        own = sorted(value for k, value in zip(keys, values, strict=True) if k == key)
        assert count == pytest.approx(len(own), rel=0.05)
        assert bisect(own, percentile) / len(own) == pytest.approx(0.55, abs=0.005)


@pytest.mark.parametrize("how", ["percentile", "percentile_disc", "approx_percentile"])
def test_percentiles_order_infinities_and_nan(engine, how):
    frame = from_arrow({"v": [-math.inf, 1.0, math.inf, math.nan] * 2000})
    result = frame.agg(**{str(f): ("v", how, f) for f in (0.1, 0.4, 0.6, 0.9)})
    assert bag(result) == bag([(-math.inf, 1.0, math.inf, math.nan)])


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasketches", None)
    monkeypatch.delitem(sys.modules, "mrfast.frames.statistics.sketches", raising=False)
    monkeypatch.delattr("mrfast.frames.statistics.sketches", raising=False)
    with pytest.raises(ImportError, match=r"\[sketches\]"):
        from_arrow(A).agg(n=("n", "approx_count_distinct"))


@pytest.mark.parametrize(
    ("aggregate", "message"),
    [
        (("x", "percentile"), "a column and a fraction"),
        (("x", "percentile", 90), "from 0 to 1"),
        ((["x", "n"], "percentile"), "from 0 to 1"),
        (("x", "corr"), "two columns"),
        ((["x", "s"], "corr"), "cannot take the corr of s"),
        (("s", "median"), "cannot take the median"),
        (("x", "median", 0.5), "takes one column"),
    ],
)
def test_bad_arguments(aggregate, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_arrow(A).agg(result=aggregate)


def test_pivot(engine):
    result = frame_of(A).group_by("k").pivot("s", ["a", None, "absent"])
    result = result.agg(m=("x", "median"), c=(None, "count"))
    tests = ["s = 'a'", "s is null", "s = 'absent'"]
    cells = ", ".join(f"median(x) filter ({test}), count(*) filter ({test})" for test in tests)
    assert result.columns == ["k", "a_m", "a_c", "null_m", "null_c", "absent_m", "absent_c"]
    assert bag(result) == bag(expected(f"select k, {cells} from a group by k", A))


def test_pivot_finds_its_values(engine):
    frame = from_arrow({"k": [1, 1, 1], "c": [math.nan, 2.5, None], "v": [1, 2, 3]})
    result = frame.group_by("k").pivot("c").agg(v=("v", "sum"))
    assert result.to_arrow().to_pylist() == [{"k": 1, "null": 3, "2.5": 2, "nan": 1}]
    assert rows(frame.limit(0).group_by("k").pivot("c").agg(v=("v", "sum"))) == []
    with pytest.raises(ValueError, match="at most 1,000 values"):
        from_arrow(A).group_by("k").pivot("id").agg(v=("n", "sum"))
    with pytest.raises(ValueError, match="'k'"):
        frame.group_by("k").pivot("c", {"k": 2.5}).agg(v=("v", "sum"))


@pytest.mark.parametrize("count", [0, 3000])
def test_unpivot(engine, count):
    table = A.slice(0, count)
    result = frame_of(table).unpivot("n", "x").filter(col("s") != "a", col("name") != "")
    query = "from a unpivot include nulls (value for name in (n, x)) where s != 'a'"
    assert bag(result) == bag(expected(query, table))
    assert frame_of(table).unpivot("n", "x").count() == 2 * count


@pytest.mark.parametrize(
    "query",
    [
        "select k, median(n), quantile_cont(x, 0.3), quantile(s, 0.5) from a group by k",
        "select s, quantile_cont(x, [0.25, 0.5]), median(x) filter (n > 0) from a group by s",
        "select percentile_cont(0.25) within group (order by x desc), "
        "percentile_disc(0.25) within group (order by id desc) filter (n > 0), "
        "percentile_disc(0.5) within group (order by s) from a",
        "select k, arg_min(s, id), max_by(x, id) filter (n > 0) from a group by k",
        "select s, corr(n, x) filter (id > 9), covar_pop(n, x), covar_samp(n, x) from a group by s",
        "select s, median(x) from a group by rollup (s) having median(n) > -5",
        "select id, (select median(x) from a b where b.k = a.id - 9) from a",
        "from (select k, s, n from a) pivot (sum(n) for s in ('a', 'b', 'none'))",
        "select p.* from (select k, s, n from a) t pivot "
        "(count(*) as c, max(n + 1) as m for s in ('a' as x, 'b')) p join a on p.k = a.id - 9",
        "select id, name, val from a unpivot (val for name in (n as 'N', x))",
        "from (select id, n, x from a) unpivot include nulls (val for name in (n, x)) where id < 9",
    ],
)
def test_sql(query):
    pytest.importorskip("sqlglot")
    with mrfast.Engine(workers=0):
        assert rounded(mrfast.sql(query, a=A, dialect="duckdb")) == rounded(expected(query, A))


def test_spark_sql():
    pytest.importorskip("sqlglot")
    table = {"K": ["A", "A", "B", "B"], "Jan": [1, 2, 3, 4], "Feb": [None, 6, 7, None]}

    def run(query):
        return mrfast.sql(query, t=table, dialect="spark").to_arrow()

    with mrfast.Engine(workers=0):
        totals = run(
            "select percentile(jan, 0.5), percentile_approx(jan, 0.5), "
            "percentile_approx(jan, array(0.5, 1), 100), approx_count_distinct(k), last(feb), "
            "last(feb, true), first(feb) ignore nulls, min_by(feb, jan), collect_set(feb) from t"
        )
        assert rows(totals) == [(2.5, 2, [2, 4], 2, None, 7, 6, None, [6, 7])]
        wide = run("select * from (select k, jan from t) pivot (count(jan) for k in ('A', 'C'))")
        assert wide.to_pylist() == [{"A": 2, "C": None}]
        long = run("select m, sum(v) from t unpivot (v for m in (Jan, Feb)) group by m order by m")
        assert rows(long) == [("Feb", 13), ("Jan", 10)]
        with pytest.raises(mrfast.SqlError, match="from 0 to 1"):
            run("select percentile(jan, 2) from t")
        with pytest.raises(mrfast.SqlError, match="with a frequency"):
            run("select percentile(jan, 0.5, feb) from t")
        assert rows(run("select percentile(jan, array(0, 0.5, 1)) from t")) == [([1, 2.5, 4],)]


def test_only_values_that_a_theta_sketch_would_keep_are_passed_to_it():
    values = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 20_000)
    whole, filtered = (datasketches.update_theta_sketch(8) for _ in "ab")
    for value in values.tolist():
        whole.update(value)
    twice = np.array([0, 2 * len(values)], np.int32), np.tile(values, 2)
    _, novel = NovelValues().select(np.zeros(1, np.uint32), *twice, np.uint64([whole.theta64]))
    for value in (kept := np.frombuffer(novel, np.int64).tolist()):
        filtered.update(value)
    assert (len(kept), sorted(filtered)) == (whole.num_retained, sorted(whole))
