"""Grouping sets, DISTINCT aggregates and multiset operations, against DuckDB."""

import random

import pytest

import mrfast
from tests.sql.referee import TABLES, check, duckdb_answer, rounded_rows

KEYS = ["k", "n % 2", "s", "b", "d", "f", "m"]
MERGEABLE = ["count(*)", "count(k)", "sum(n)", "sum(m)", "avg(n)", "avg(f)", "min(s)", "max(k)"]
OTHERS = ["count(DISTINCT s)", "sum(DISTINCT n)", "avg(DISTINCT m)", "sum(DISTINCT f)"]


def random_query(seed):
    rng = random.Random(seed)
    keys = rng.sample(KEYS, 3)

    def some_keys():
        return f"({', '.join(rng.sample(keys, rng.randrange(3)))})"

    a, b, c = keys
    sets = ", ".join([f"({a}, {b})", c, some_keys(), some_keys()])
    clause = rng.choice(
        [
            f"ROLLUP ({a}, {b}, {c})",
            f"CUBE ({a}, {b}, {c})",
            f"ROLLUP ({a}, ({b}, {c}))",
            f"{a}, ROLLUP ({b}), CUBE ({c}, {a})",
            f"GROUPING SETS ({sets})",
            f"GROUPING SETS (ROLLUP ({a}, {b}), CUBE ({c}))",
        ]
    )
    items = [*keys, f"grouping({c}, {a})", *rng.sample(MERGEABLE + OTHERS, rng.randrange(4))]
    having = rng.choice(["", f"HAVING grouping({b}) = 1", f"HAVING {a} IS NULL"])
    return f"SELECT {', '.join(items)} FROM {rng.choice('ttue')} GROUP BY {clause} {having}"


@pytest.mark.parametrize("seed", range(50))
def test_generated_grouping_sets(seed, inline_engine):
    check(random_query(seed))


@pytest.mark.parametrize("seed", range(100, 105))
def test_generated_grouping_sets_in_little_memory(seed, tiny_engine):
    check(random_query(seed))


QUERIES = """
    SELECT count(*), sum(n) FROM e GROUP BY GROUPING SETS ((), (), k)
    SELECT 1, max(k) FROM t GROUP BY GROUPING SETS ((), ())
    SELECT count(*) FROM e GROUP BY ()
    SELECT k, grouping(k) FROM t GROUP BY k
    SELECT k + 1 AS a, b, sum(k) FROM t GROUP BY ROLLUP (a, 2)
    SELECT * FROM (SELECT k, b, count(*) AS c FROM t GROUP BY CUBE (k, b)) WHERE k IS NULL AND c > 2
    SELECT c FROM (SELECT k, count(*) AS c FROM t GROUP BY ROLLUP (k)) WHERE k > 1
    SELECT c, 'x', count(*) FROM (SELECT 'x' AS c, k FROM t) JOIN u USING (k) GROUP BY ROLLUP (c)
    SELECT b, avg(n + 9223372036854775000) FROM t GROUP BY ROLLUP (b)
    SELECT k, sum(DISTINCT n), avg(DISTINCT n), count(DISTINCT n), sum(n) FROM t GROUP BY k
    SELECT sum(DISTINCT m), sum(DISTINCT n) FILTER (WHERE b), avg(DISTINCT f) FROM t
    SELECT sum(DISTINCT n), avg(DISTINCT n) FROM e
    SELECT k, (SELECT sum(DISTINCT n) FROM u WHERE u.k = t.k) FROM t
    SELECT k, b FROM t INTERSECT ALL SELECT k, b FROM u
    SELECT k FROM t EXCEPT ALL SELECT n FROM u
    SELECT s FROM t EXCEPT ALL SELECT s FROM e EXCEPT ALL SELECT s FROM v
    SELECT f FROM e INTERSECT ALL SELECT f FROM t
    SELECT count(*) FROM (SELECT b FROM t EXCEPT ALL SELECT b FROM v)
    SELECT k, sum(n) AS n FROM t GROUP BY k HAVING n > 0
    SELECT k, sum(n) AS n FROM t GROUP BY k HAVING n > 0 AND min(n) < 0
    SELECT sum(n) AS k FROM t GROUP BY k HAVING k > 2
    SELECT sum(n) AS k FROM t GROUP BY ROLLUP (k) HAVING k > 2
    SELECT sum(n) AS k FROM t GROUP BY GROUPING SETS ((k, b), ()) HAVING k > 2
    SELECT k + 1 AS k, count(*) FROM t GROUP BY k + 1 HAVING k > 2
    SELECT b, count(*) AS k FROM t GROUP BY b HAVING k > 6
"""


@pytest.mark.parametrize("query", QUERIES.strip().splitlines())
def test_query(query, inline_engine):
    check(query)


def test_order_by_grouping(inline_engine):
    check("SELECT k AS a, sum(n) FROM t GROUP BY ROLLUP (k) ORDER BY grouping(k) DESC, a", True)


@pytest.mark.parametrize("dialect", ["hive", "spark"])
@pytest.mark.parametrize(
    ("ours", "duckdbs"),
    [
        (
            "k, b, sum(n) FROM t GROUP BY k, b WITH ROLLUP",
            "k, b, sum(n) FROM t GROUP BY ROLLUP (k, b)",
        ),
        (
            "grouping_id() FROM t GROUP BY k, b WITH CUBE",
            "grouping(k, b) FROM t GROUP BY CUBE (k, b)",
        ),
        ("k, b FROM t GROUP BY k, b GROUPING SETS (k, ())", "k, NULL FROM t GROUP BY ROLLUP (k)"),
        (
            "k, sum(n) n FROM t GROUP BY k HAVING n > 0",
            "k, sum(n) n FROM t GROUP BY k HAVING n > 0",
        ),
        ("sum(n) k FROM t GROUP BY k HAVING k > 2", "sum(n) k FROM t GROUP BY k HAVING k > 2"),
        (
            "b, count(DISTINCT k, s), count(DISTINCT k), avg(DISTINCT m) > 0 FROM t GROUP BY b",
            "b, count(DISTINCT k || s), count(DISTINCT k), avg(DISTINCT m) > 0 FROM t GROUP BY b",
        ),
    ],
)
def test_hives_spellings(ours, duckdbs, dialect, inline_engine):
    found = rounded_rows(mrfast.sql(f"SELECT {ours}", TABLES, dialect=dialect).to_arrow())
    expected = rounded_rows(duckdb_answer(f"SELECT {duckdbs}"))
    assert sorted(found, key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT grouping(n) FROM t GROUP BY ROLLUP (k)", "must be in GROUP BY"),
        ("SELECT grouping(k) FROM t", "must be in GROUP BY"),
        ("SELECT k FROM t WHERE grouping(k) = 0 GROUP BY ROLLUP (k)", "cannot be used here"),
        (f"SELECT 1 FROM t GROUP BY CUBE ({', '.join('k' * 40)})", "4,096 grouping sets"),
        ("SELECT (SELECT max(n) FROM u WHERE u.k = t.k GROUP BY ROLLUP (b)) FROM t", "correlated"),
    ],
)
def test_refusals(query, message, inline_engine):
    with pytest.raises(mrfast.SqlError, match=message):
        mrfast.sql(query, TABLES)


def test_frames_cube(inline_engine):
    cube = mrfast.from_arrow(TABLES["t"]).cube("k", "b")
    ours = cube.agg(g=(["k", "b"], "grouping"), n=("k", "sum"), mean=("n", "mean")).to_arrow()
    theirs = duckdb_answer(
        "SELECT k, b, grouping(k, b), sum(k), avg(n) FROM t GROUP BY CUBE (k, b)"
    )
    assert ours.column_names == ["k", "b", "g", "n", "mean"]
    assert sorted(rounded_rows(ours), key=repr) == sorted(rounded_rows(theirs), key=repr)


def test_many_duplicates_come_in_small_batches(tiny_engine):
    rows, one = mrfast.from_arrow({"s": ["x" * 50] * 5000}), mrfast.from_arrow({"s": ["x" * 50]})
    left = rows.subtract(one, duplicates=True)
    sizes = left.map_batches(lambda batch: {"rows": [len(batch)]}).to_arrow()["rows"].to_pylist()
    assert sum(sizes) == 4999
    assert max(sizes) < 4999
