"""Each operation gives what DuckDB gives for the same thing in SQL, on every kind of engine."""

import random

import pytest

from mrfast import col, lit, when
from tests.frames.tables import bag, frame_of, orders, rows

duckdb = pytest.importorskip("duckdb")

A, B, FEW = orders(1, 6000, keys=2500), orders(2, 4000, keys=3500), orders(3, 60, keys=90)
SQL_JOINS = {"inner": "", "left": "left", "right": "right", "outer": "full"}
HOWS = [*SQL_JOINS, "semi", "anti"]


@pytest.fixture(scope="module")
def sql():
    with duckdb.connect(config={"threads": 1}) as connection:

        def run(query, **tables):
            for name, table in ({"a": A, "b": B} | tables).items():
                connection.register(name, table)
            return connection.sql(query).to_arrow_table()

        yield run


def join_sql(how, on):
    if how in SQL_JOINS:
        return f"select a.id, a.k, b.id, b.d from a {SQL_JOINS[how]} join b on {on}"
    return f"select id, k from a where {'not' * (how == 'anti')} exists (from b where {on})"


def join_columns(how):
    return ["id", "k", "id_right", "d_right"] if how in SQL_JOINS else ["id", "k"]


@pytest.mark.parametrize("keys", [[], ["k"], ["n"], ["s"], ["s", "n"], ["x", "d"]], ids=str)
def test_aggregates(engine, sql, keys):
    result = (
        frame_of(A)
        .group_by(*keys)
        .agg(
            a=("n", "sum"),
            b=("x", "sum"),
            c=("d", "sum"),
            e=("s", "count"),
            f=(None, "count"),
            g=("s", "min"),
            h=("d", "max"),
            i=("n", "mean"),
            j=("d", "mean"),
            l=("x", "stddev"),
            m=("s", "first"),
            o=(col("d") * (1 - col("d")) * col("n"), "sum"),
        )
    )
    totals = """sum(n), sum(x), sum(d), count(s), count(*), min(s), max(d), avg(n), avg(d),
        stddev(x), first(s order by id), sum(d * (1 - d) * n)"""
    assert bag(result) == bag(sql(f"select {', '.join([*keys, totals])} from a group by all"))


@pytest.mark.parametrize("keys", [[], ["s"], ["k"]], ids=str)
@pytest.mark.parametrize(
    "aggregates",
    [
        {"count(distinct n)": ("n", "count_distinct")},
        {"list(n order by id)": ("n", "list"), "sum(n)": ("n", "sum")},
        {
            "count(distinct s)": ("s", "count_distinct"),
            "first(x order by id)": ("x", "first"),
            "count(distinct d)": ("d", "count_distinct"),
            "list(s order by id)": ("s", "list"),
            "count(*)": (None, "count"),
        },
    ],
    ids=["distinct", "list", "mixed"],
)
def test_aggregates_that_need_all_values(engine, sql, keys, aggregates):
    expected = sql(f"select {', '.join([*keys, *aggregates])} from a group by all")
    assert bag(frame_of(A).group_by(*keys).agg(**aggregates)) == bag(expected)


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("sides", [(A, B), (A, FEW), (FEW, A)], ids=["alike", "right", "left"])
@pytest.mark.parametrize("residual", [False, True])
def test_joins(engine, sql, how, sides, residual):
    condition = col("n") + col("n_right") > 0 if residual else None
    left, right = map(frame_of, sides)
    result = left.join(right, how=how, left_on="k", right_on="k", condition=condition)
    on = "a.k = b.k" + " and a.n + b.n > 0" * residual
    expected = sql(join_sql(how, on), a=sides[0], b=sides[1])
    assert bag(result.select(join_columns(how))) == bag(expected)


@pytest.mark.parametrize("how", HOWS)
def test_joins_without_keys(engine, sql, how):
    left, right = A.slice(0, 700), B.slice(0, 300)
    result = frame_of(left).join(frame_of(right), how=how, condition=col("id") < col("n_right"))
    expected = sql(join_sql(how, "a.id < b.n"), a=left, b=right)
    assert bag(result.select(join_columns(how))) == bag(expected)


@pytest.mark.parametrize("how", list(SQL_JOINS))
def test_shared_keys_appear_once(engine, sql, how):
    right = frame_of(B).select("s", "d", n=col("n").cast("int64"), other="id")
    result = frame_of(A).join(right, ["s", "n", "d"], how).select("s", "n", "d", "id", "other")
    query = f"select s, n, d, a.id, b.id from a {SQL_JOINS[how]} join b using (s, n, d)"
    assert bag(result) == bag(sql(query))


@pytest.mark.parametrize("limit", [None, 1, 40, 5000])
def test_sort_is_stable_either_way(engine, sql, limit):
    result = frame_of(A).sort("s", col("n") * 2, descending=[True, False], nulls_last=[False, True])
    query = "from a order by s desc nulls first, n nulls last, id"
    if limit:
        result, query = result.limit(limit, offset=7), f"{query} limit {limit} offset 7"
    assert rows(result) == rows(sql(query))


@pytest.mark.parametrize(("keep", "order"), [("first", "x, id"), ("last", "x desc, id desc")])
def test_one_row_for_each_key(engine, sql, keep, order):
    query = f"from a qualify row_number() over (partition by k order by {order}) = 1"
    assert bag(frame_of(A).distinct("k", order_by="x", keep=keep)) == bag(sql(query))


def test_distinct_rows_of_a_union(engine, sql):
    result = frame_of(A).union(frame_of(B)).select("s", "n", "x").distinct()
    assert bag(result) == bag(sql("select s, n, x from a union select s, n, x from b"))


PREDICATES = {
    "n > 0": col("n") > 0,
    "k is null": col("k").is_null(),
    "k < 900000000": col("k") < 900_000_000,
    "s in ('a', 'ab')": col("s").is_in(["a", "ab"]),
    "s not in ('a', null)": ~col("s").is_in(["a", None]),
    "d between 1 and 5.5": col("d").between(1, 5.5),
    "(n > 0 and x < 0 or n < -9 and x > 3)": (col("n") > 0) & (col("x") < 0)
    | (col("n") < -9) & (col("x") > 3),
    "(n is null or x > d)": col("n").is_null() | (col("x") > col("d")),
    "case when n <> 0 then x / n < 1 else s = '' end": when(
        col("n") != 0, col("x") / col("n") < 1
    ).otherwise(col("s") == ""),
    "coalesce(x, n, 0) = 0": col("x").coalesce(col("n"), 0) == 0,
    "true": lit(True),
}


def random_plan(rng, depth):
    """A Frame with the columns of `orders`, and the same in SQL."""
    if not depth:
        name, table = rng.choice([("a", A), ("b", B), ("few", FEW)])
        return frame_of(table).filter(col("id") < 1500), f"from {name} where id < 1500"
    frame, query = random_plan(rng, depth - 1)
    text, predicate = rng.choice(list(PREDICATES.items()))
    match rng.choice(["filter", "filter", "join", "join", "group", "union", "swap", "top"]):
        case "filter":
            return frame.filter(predicate), f"from ({query}) where {text}"
        case "swap":
            swapped = frame.with_columns(id="k", k="id")
            return swapped, f"select k as id, id as k, s, n, x, d from ({query})"
        case "top":
            order = "order by all nulls first limit 300"
            return frame.sort(frame.columns).limit(300), f"from ({query}) {order}"
        case "union":
            other, second = random_plan(rng, depth - 1)
            return frame.union(other), f"({query}) union all ({second})"
        case "group":
            keys = rng.choice([["k"], ["k", "s"], ["s", "n"]])
            rest = {name: (name, "max") for name in frame.columns if name not in keys}
            columns = ", ".join(n if n in keys else f"max({n}) as {n}" for n in frame.columns)
            grouped = frame.group_by(keys).agg(**rest).select(frame.columns)
            return grouped, f"select {columns} from ({query}) group by all"
    other, second = random_plan(rng, rng.randrange(depth))
    how = rng.choice(HOWS)
    left, right = frame.select("id", "k", "s", "n"), other.select("x", "d", j="k")
    on = text.replace("true", "1 = 1")
    joined = left.join(right, how=how, left_on="k", right_on="j", condition=predicate)
    first, second = f"(select id, k, s, n from ({query}))", f"(select x, d, k as j from ({second}))"
    if how in SQL_JOINS:
        both = f"{first} {SQL_JOINS[how]} join {second} on k = j and {on}"
        return joined.drop("j"), f"select id, k, s, n, x, d from {both}"
    padded = joined.with_columns(x=col("n") / 2, d=col("n").cast(A.schema.field("d").type))
    test = f"{'not' * (how == 'anti')} exists (from {second} where k = j and {on})"
    return padded, f"select *, n / 2 as x, n::decimal(12, 2) as d from {first} where {test}"


@pytest.mark.parametrize("seed", range(25))
def test_rewrites_keep_the_meaning_of_random_plans(engine, sql, seed):
    rng = random.Random(seed)
    frame, query = random_plan(rng, 4)
    names = rng.sample(frame.columns, rng.randint(1, 6))
    expected = sql(f"select {', '.join(names)} from ({query})", few=FEW)
    assert bag(frame.select(names)) == bag(expected), query
