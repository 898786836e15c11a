"""Window functions, in Frames and in SQL, against DuckDB."""

import math
import random
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import mrfast
from mrfast import SqlError, col, from_arrow, rank, row_number
from mrfast.context import Tuning
from mrfast.frames.windows.kernels import exact_sums
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.shuffle.sort import sort_order_in_groups
from tests.frames.memory import run_within_budget
from tests.support import TINY


def table_of(seed, rows):
    """Has nulls, ties, one large partition and many small ones. `id` is unique."""
    rng = random.Random(seed)

    def column(make, kind=None):
        return pa.array([None if rng.random() < 0.15 else make() for _ in range(rows)], kind)

    return pa.table(
        {
            "id": pa.array(rng.sample(range(rows), rows), pa.int64()),
            "k": column(lambda: rng.choice([0, rng.randrange(30)]), pa.int32()),
            "s": column(lambda: rng.choice(["", "a", "a\0b", "longer text"]), pa.string()),
            "n": column(lambda: rng.randrange(-40, 40), pa.int64()),
            "x": column(lambda: rng.randrange(-80, 80) / 4, pa.float64()),
            "m": column(lambda: Decimal(rng.randrange(-500, 500)) / 100, pa.decimal128(7, 2)),
            "d": column(lambda: date(2024, 1, 1) + timedelta(rng.randrange(40)), pa.date32()),
            "ts": column(
                lambda: datetime(2024, 1, 1) + timedelta(hours=rng.randrange(200)),
                pa.timestamp("us"),
            ),
        }
    )


AGGREGATES = ["count(*)", "count(s)", "sum(n)", "sum(x)", "sum(m)", "avg(n)", "avg(x)", "min(s)"]
AGGREGATES += ["max(x)", "max(d)", "min(m)", "var_samp(n)", "sum(n) FILTER (WHERE x > 0)"]
PICKS = ["first_value(s)", "last_value(n)", "nth_value(x, 3)", "nth_value(n, 2 IGNORE NULLS)"]
PICKS += ["first_value(n IGNORE NULLS)", "last_value(s IGNORE NULLS)"]
SHIFTS = ["row_number()", "ntile(7)", "lag(s)", "lead(n, 2, -1)", "lag(x, 150, n)", "lag(n, 0)"]
SHIFTS += ["lead(s IGNORE NULLS)", "lag(n, 3, 99 IGNORE NULLS)", "lead(d, -2)"]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()", "count(DISTINCT s)"]
OFFSETS = {"n": ["3", "30"], "x": ["0.5", "7"], "m": ["0.25", "2"], "d": ["INTERVAL 3 DAY"]}
OFFSETS["ts"] = ["INTERVAL 90 MINUTE", "INTERVAL 2 DAY"]


def frame_of(rng, unit, offsets):
    ends = [
        *(f"{offset} PRECEDING" for offset in reversed(offsets)),
        "CURRENT ROW",
        *(f"{offset} FOLLOWING" for offset in offsets),
    ]
    start, end = sorted(rng.choices(ends, k=2), key=ends.index)
    start = rng.choice([start, start, "UNBOUNDED PRECEDING"])
    return f"{unit} BETWEEN {start} AND {rng.choice([end, end, 'UNBOUNDED FOLLOWING'])}"


def call_of(rng):
    """A window function whose result does not depend on the order of ties."""
    partition = rng.choice(["", *(f"PARTITION BY {k}" for k in ["k", "k", "s, k", "x > 0", "s"])])
    key = rng.choice(list(OFFSETS))
    order = f"ORDER BY {key} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
    functions, window = rng.choice(
        [
            (AGGREGATES, ""),
            (AGGREGATES + RANKS, order),
            (RANKS, f"{order}, s DESC"),
            (SHIFTS + PICKS, f"{order}, id"),
            (AGGREGATES + PICKS, f"{order}, id {frame_of(rng, 'ROWS', [1, 4, 170])}"),
            (AGGREGATES, f"{order} {frame_of(rng, 'RANGE', OFFSETS[key])}"),
        ]
    )
    return [f"{function} OVER ({partition} {window})" for function in rng.sample(functions, 4)]


def check(query, t):
    """The first column must be unique."""
    ours = mrfast.sql(query, t=from_arrow(t), dialect="duckdb").to_arrow()
    theirs = duckdb.connect().sql(query).to_arrow_table()
    ours, theirs = (rows.sort_by(rows.column_names[0]) for rows in (ours, theirs))
    assert len(ours) == len(theirs), query
    for name, found, expected in zip(theirs.column_names, ours, theirs, strict=True):
        for a, b in zip(found.to_pylist(), expected.to_pylist(), strict=True):
            is_close = isinstance(b, float) and a is not None and math.isclose(a, b, abs_tol=1e-9)
            assert a == b or is_close, name


@pytest.mark.parametrize("seed", range(8))
def test_random_windows(engine, seed):
    rng = random.Random(seed)
    calls = [call for _ in range(3) for call in call_of(rng)]
    check(f"SELECT id, {', '.join(calls)} FROM t", table_of(seed, [0, 1, 500][min(seed, 2)]))


@pytest.mark.parametrize("seed", range(100, 104))
def test_partitions_of_many_pages(seed):
    rng = random.Random(seed)
    calls = [call for _ in range(3) for call in call_of(rng)]
    with mrfast.Engine(workers=0, memory="1MB", tuning=replace(TINY, batch_bytes=100)):
        check(f"SELECT id, {', '.join(calls)} FROM t", table_of(seed, 250))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, lag(n) OVER w AS a, sum(n) OVER (w ROWS 2 PRECEDING) AS b FROM t "
        "WINDOW p AS (PARTITION BY k), w AS (p ORDER BY id) QUALIFY a > 0",
        "SELECT k, sum(n) * 100 / sum(sum(abs(n))) OVER (), rank() OVER (ORDER BY max(x) DESC) "
        "FROM t GROUP BY k HAVING count(*) > 2",
        "SELECT id FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY n DESC, id) <= 3",
        "SELECT id, rank() OVER (PARTITION BY s ORDER BY d) AS r FROM t QUALIFY 9 > r",
        "SELECT id, dense_rank() OVER (ORDER BY n) AS r FROM t QUALIFY r = 2",
        "SELECT id, rank() OVER w AS r, lead(id, 5) OVER w FROM t "
        "WINDOW w AS (PARTITION BY k ORDER BY id) QUALIFY r < 3",
        "SELECT * FROM (SELECT id, k, n, count(*) OVER (PARTITION BY k) FROM t) "
        "WHERE n > 0 AND k < 9",
        "SELECT a.* FROM (SELECT id, sum(n) OVER () FROM t) a JOIN t b ON a.id = b.id + 200",
        "SELECT DISTINCT k, max(n) OVER (PARTITION BY k) FROM t",
        "SELECT id FROM t ORDER BY row_number() OVER (ORDER BY x, id) LIMIT 5",
        "SELECT k, sum(r) FROM (SELECT k, rank() OVER (PARTITION BY k ORDER BY n) r FROM t) "
        "GROUP BY k",
        "SELECT id, sum(n - (SELECT min(n) FROM t)) OVER (PARTITION BY s) FROM t",
    ],
)
def test_windows_among_other_clauses(engine, query):
    check(query, table_of(0, 400))


def test_sessions_from_nested_windows(engine):
    clicks = from_arrow({"user": [1, 1, 2, 1, 1], "ts": [50, 0, 7, 10, 55]})
    gap = (col("ts") - col("ts").lag()).over("user", "ts")
    session = (gap > 30).fill_null(True).sum().over("user", "ts")
    found = clicks.with_columns(session=session).sort("user", "ts").to_arrow()
    assert found.to_pydict() == {
        "user": [1, 1, 1, 1, 2],
        "ts": [0, 10, 50, 55, 7],
        "session": [1, 1, 2, 2, 1],
    }


def test_ties_keep_their_input_order(engine):
    rows = from_arrow({"id": range(900), "k": [0, 1, 2] * 300})
    numbered = rows.with_columns(n=row_number().over("k"))
    assert numbered.filter(col("n") != col("id") // 3 + 1).count() == 0
    assert numbered.filter(col("n") <= 2).sort("id").to_arrow()["id"].to_pylist() == [*range(6)]


def test_extreme_values(engine):
    top, nan = 2**63 - 1, math.nan
    rows = from_arrow({"n": [-top, 0, top - 1, top], "x": [1e300, 1.0, nan, 2.0]})
    found = rows.select(
        "n",
        near=col("n").count().over(order_by="n", range=(-5, 5)),
        mean=col("n").mean().over(order_by="n", rows=(0, 1)),
        alone=col("x").sum().over(order_by="n", rows=(0, 0)),
        below=col("n").count().over(order_by="x", range=(-1, 0)),
    )
    found = found.sort("n").to_arrow().to_pydict()
    assert found["near"] == [1, 1, 2, 2]
    assert found["mean"][2] == float(top)
    assert found["alone"][1::2] == [1.0, 2.0]
    assert found["below"] == [1, 1, 1, 2]
    with pytest.raises(Exception, match="overflow"):
        rows.filter(col("n") > 0).select(total=col("n").sum().over()).to_arrow()


@pytest.mark.parametrize("rows", [0, 1, 2000])
def test_sorting_within_groups_is_stable(rows):
    rng, prefixes = random.Random(rows), [b"z", b"", b"a long prefix", b"unused"]
    groups = rng.choices(range(3), [1, 5, 100], k=rows)
    rests = [b"shared" + bytes(rng.choices(b"\0\1", k=rng.randrange(20))) for _ in groups]
    keys = Column(prefixes[group] + rest for group, rest in zip(groups, rests, strict=True))
    leading = Column(prefixes[group] for group in groups)
    order, bounds = sort_order_in_groups(keys, leading, Indices(groups), 4)
    assert list(order) == sorted(range(rows), key=lambda row: (groups[row], rests[row]))
    assert list(bounds) == [sum(group < n for group in groups) for n in range(5)]


def shuffled_rows(frame):
    frame.to_arrow()
    return [stage["records_out"] for stage in mrfast.last_report().to_dict()["stages"][:-1]]


@pytest.mark.parametrize("engine", ["inline", "tiny"], indirect=True)
def test_windows_on_the_same_keys_share_a_shuffle(engine):
    rows = from_arrow(table_of(0, 300)).with_columns(
        a=rank().over(["k", "s"], "n"), b=col("x").sum().over(["s", "k"], "d")
    )
    rows = rows.with_columns(c=col("a").max().over(["k", "s"]))
    assert shuffled_rows(rows.group_by("k", "s").agg(n=(col("b") + col("c"), "sum"))) == [300]


@pytest.mark.parametrize("engine", ["inline", "tiny"], indirect=True)
def test_a_filter_on_a_rank_shuffles_only_the_top_rows(engine):
    rows = from_arrow({"k": [0, 1] * 2000, "v": range(4000)})
    (count,) = shuffled_rows(rows.filter(rank().over("k", "v", descending=True) <= 2))
    assert count < 1000


@pytest.mark.parametrize("how", [rank, row_number])
def test_dropping_rows_before_the_shuffle_changes_no_result(how):
    top = from_arrow(table_of(1, 3000)).filter(how().over("k", ["n", "id"]) <= 3).sort("id")
    results, counts = [], []
    for allowed in (True, False):
        with mrfast.Engine(workers=0, tuning=replace(TINY, table_fast_paths=allowed)):
            counts.append(shuffled_rows(top)[0])
            results.append(top.select("id").to_arrow())
    assert results[0] == results[1]
    assert counts[0] < counts[1] == 3000


@pytest.mark.parametrize("may_subtract", [True, False])
def test_integer_sums_over_frames_are_exact_with_or_without_a_running_total(may_subtract):
    draw = random.Random(0)
    values = [draw.choice([-(2**63), 2**63 - 1, draw.randrange(-9, 9)]) for _ in range(300)]
    starts, stops = (sorted(draw.randrange(-20, 320) for _ in range(200)) for _ in range(2))
    (sums,) = exact_sums(pa.array(starts), pa.array(stops), 0, pa.array(values), may_subtract)
    frames = [
        values[max(start, 0) : max(stop, 0)] for start, stop in zip(starts, stops, strict=True)
    ]
    assert sums.to_pylist() == [sum(frame) if frame else None for frame in frames]


def test_hashing_partitions_gives_what_sorting_them_does():
    ranked = from_arrow(table_of(1, 3000)).select("id", place=rank().over("k", "n")).sort("id")
    results = []
    for allowed in (True, False):
        with mrfast.Engine(workers=0, tuning=Tuning(table_fast_paths=allowed)):
            results.append(ranked.to_arrow())
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: col("n").sum(), "needs .over"),
        (lambda: col("n").over("k"), "needs a window function"),
        (lambda: col("s").sum().over("k"), "cannot take the sum of s"),
        (lambda: col("n").sum().over("nope"), "nope"),
        (lambda: col("n").sum().over(rows=(0.5, 1)), "whole numbers"),
        (lambda: col("n").sum().over(rows=(0, 1), range=(0, 1)), "either rows"),
        (lambda: col("n").sum().over(range=(-1, 0)), "exactly one column"),
        (lambda: col("n").sum().over(order_by="ts", range=(-1, 0)), "length of time"),
        (lambda: col("n").sum().over(rows=(1, 0)), "start after it ends"),
        (lambda: mrfast.ntile(0), "from 1"),
    ],
)
def test_mistakes_in_frames(build, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        from_arrow(table_of(0, 1)).select(result=build())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT n FROM t WHERE rank() OVER (ORDER BY n) = 1", "use QUALIFY"),
        ("SELECT rank() OVER w FROM t", "no window is called 'w'"),
        ("SELECT sum(n) OVER (ORDER BY n GROUPS 1 PRECEDING) FROM t", "GROUPS"),
        ("SELECT sum(n) OVER (ORDER BY n ROWS 1 PRECEDING EXCLUDE TIES) FROM t", "EXCLUDE"),
        ("SELECT sum(n) OVER (ORDER BY d RANGE INTERVAL 1 MONTH PRECEDING) FROM t", "weeks"),
        ("SELECT lag(n, k) OVER (ORDER BY n) FROM t", "not a constant"),
        ("SELECT array_agg(n) OVER () FROM t", "over a window"),
        ("SELECT (SELECT rank() OVER (ORDER BY n) FROM t WHERE id = o.n) FROM t o", "correlated"),
    ],
)
def test_mistakes_in_sql(query, message):
    with pytest.raises(SqlError, match=message):
        mrfast.sql(query, t=from_arrow(table_of(0, 1)), dialect="duckdb")


def test_a_partition_that_does_not_fit_in_memory():
    script = """
        import pyarrow as pa, pyarrow.compute as pc
        from mrfast import col

        def rows(batch):
            for first in batch["first"].to_pylist():
                n = pc.cumulative_sum(pa.repeat(1, 10_000), start=first)
                return {"k": pa.repeat(7, len(n)), "n": n, "text": pa.repeat("x" * 300, len(n))}

        firsts = mrfast.from_arrow({"first": range(0, 1_000_000, 10_000)}).group_by("first")
        frame = firsts.map_groups(rows, {"k": "int64", "n": "int64", "text": "string"})
        n, last = col("n"), 1_000_000
        right = (
            (n.sum().over("k", "n") == n * (n + 1) // 2)
            & (mrfast.rank().over("k", "n") == n)
            & (n.lead(default=last + 1).over("k", "n") == n + 1)
            & (col("text").lag(default="x" * 300).over("k", "n") == col("text"))
            & (n.sum().over("k") == last * (last + 1) // 2)
        )
        print(frame.filter(right).count())
    """
    assert run_within_budget(script) == 1_000_000
