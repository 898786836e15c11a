"""Expressions are graphs: a shared node is handled once, and depth is no obstacle."""

import inspect
import operator
import pickle
import random
from functools import reduce

import pyarrow as pa
import pytest

import mrfast
from mrfast import col, lit, when
from mrfast.frames.expressions import analysis, evaluation, typed_columns
from mrfast.frames.expressions.evaluation import evaluate, evaluate_all
from mrfast.frames.expressions.graph import Expressions, post_order
from mrfast.sql.syntax import MOST_NESTING

pytestmark = pytest.mark.usefixtures("inline_engine")

BATCH = pa.record_batch({"n": [-7, 0, 5, None]})


@pytest.fixture
def computed(monkeypatch):
    """Lists a node each time that it is typed or computed."""
    nodes, compute = [], evaluation.compute

    def counting(node, *args):
        nodes.append(node)
        return compute(node, *args)

    for module in (analysis, evaluation, typed_columns):
        monkeypatch.setattr(module, "compute", counting)
    return nodes


def nested(depth, step, start):
    return reduce(lambda value, _: step(value), range(depth), start)


def in_sql(expression):
    return mrfast.sql(f"SELECT {expression} AS x FROM t", t=pa.table(BATCH))


def in_frame(expression):
    return mrfast.from_arrow(pa.table(BATCH)).select(x=expression)


def through_python(value):
    return value.apply(lambda values: values, type="int64")


GROWING = {
    "sum": (lambda k: in_frame(sum([col("n")] * k, lit(0)) // k), [-7, 0, 5, None]),
    "or": (
        lambda k: in_frame(reduce(operator.or_, (col("n") == i for i in range(k)))),
        [False, True, True, None],
    ),
    "when": (
        lambda k: in_frame(nested(k, lambda v: when(v > 0, v).otherwise(-v), col("n"))),
        [7, 0, 5, None],
    ),
    "when over a user's function": (
        lambda k: in_frame(
            nested(k, lambda v: when(col("n") > 0, v).otherwise(v * 1), through_python(col("n")))
        ),
        [-7, 0, 5, None],
    ),
    "when over a guarded division": (
        lambda k: in_frame(
            when(col("n") != 0, nested(k, lambda v: when(v > 0, v).otherwise(-v), 35 // col("n")))
        ),
        [5, None, 7, None],
    ),
    "SQL sum": (lambda k: in_sql("n" + " + n - n" * k), [-7, 0, 5, None]),
    "SQL ||": (lambda k: in_sql("n" + " || ''" * k), ["-7", "0", "5", None]),
    "SQL %": (lambda k: in_sql("n" + " % 4" * k), [-3, 0, 1, None]),
    "SQL greatest": (lambda k: in_sql(f"greatest({'n, ' * k} 1)"), [1, 1, 5, None]),
    "SQL coalesce": (lambda k: in_sql(f"coalesce({'n + 1, ' * k} 9)"), [-6, 1, 6, 9]),
    "SQL nullif": (lambda k: in_sql(nested(k, "nullif({}, 5)".format, "n")), [-7, 0, None, None]),
    "SQL CASE": (
        lambda k: in_sql(nested(k, "CASE {} WHEN 0 THEN 0 WHEN 5 THEN 5 ELSE 1 END".format, "n")),
        [1, 0, 5, 1],
    ),
}


@pytest.mark.parametrize(("build", "expected"), GROWING.values(), ids=GROWING)
def test_work_grows_with_the_size_of_an_expression(build, expected, computed):
    work = []
    for size in (MOST_NESTING // 10, MOST_NESTING):
        assert build(size).to_arrow()["x"].to_pylist() == expected
        work.append(len(computed) - sum(work))
    assert 0 < work[1] < 12 * work[0]


def test_a_sum_of_500_columns_reaches_the_workers():
    table = pa.table({f"c{i}": [i, 1] for i in range(500)})
    with mrfast.Engine(workers=1):
        frame = mrfast.from_arrow(table).select(x=sum(map(col, table.column_names)))
        query = mrfast.sql(f"SELECT {' + '.join(table.column_names)} AS x FROM t", t=table)
        assert frame.to_arrow()["x"].to_pylist() == [124_750, 500]
        assert query.to_arrow()["x"].to_pylist() == [124_750, 500]


def test_a_mistake_in_deeply_nested_sql_is_named():
    with pytest.raises(mrfast.SqlError, match="no column is called 'm'"):
        in_sql(nested(MOST_NESTING, "abs({})".format, "m"))
    with pytest.raises(mrfast.SqlError, match="cannot compute"):
        in_sql(nested(MOST_NESTING, "abs({})".format, "n") + " AND true")


@pytest.mark.parametrize("expression", ["INTERVAL 1 DAY - n", "INTERVAL 1 DAY + (INTERVAL 1 DAY)"])
def test_an_interval_is_not_a_value(expression):
    with pytest.raises(mrfast.SqlError, match="arithmetic on intervals"):
        in_sql(expression)


def test_sql_that_would_take_too_long_to_analyse_is_refused():
    with pytest.raises(mrfast.SqlError, match="chains about 10,000 operators"):
        in_sql("n" + " + 1" * 10_000)
    doubled = ", ".join(f"a{i} + a{i} AS a{i + 1}" for i in range(40))
    with pytest.raises(mrfast.SqlError, match="aliases build on one another"):
        in_sql(f"n AS a0, {doubled}, a40")


def test_a_deep_graph_is_pickled_rewritten_and_printed():
    value = nested(3000, lambda v: v.fill_null(v), col("m"))
    first, second = pickle.loads(pickle.dumps(Expressions([value, value + 1])))
    assert second.args[0] is first
    renamed = analysis.substitute(pickle.loads(pickle.dumps(first)), {"m": col("n")})
    assert len(post_order([renamed])) == 3001
    assert evaluate(renamed, BATCH).equals(BATCH["n"])
    assert len(repr(renamed)) < 1100


def test_a_long_chain_keeps_few_columns_in_memory():
    batch, held = pa.record_batch({"n": range(10_000)}), []

    def measure(values):
        held.append(pa.total_allocated_bytes())
        return values

    chain = nested(100, lambda v: v + 1, through_python(nested(100, lambda v: v + 1, col("n"))))
    before = pa.total_allocated_bytes()
    evaluate(chain.apply(measure, type="int64"), batch)
    assert held[0] - before < 5 * batch.nbytes


@pytest.mark.parametrize("seed", range(150))
def test_each_row_gets_what_lazy_python_gives(seed):
    """Random graphs of nodes that can fail or call Python, against one row at a time."""
    rng, calls = random.Random(seed), []

    def logged(tag, rows, values):
        calls.extend((tag, row) for row in rows.to_pylist())
        return values

    pool = [(col("row") % 3, lambda r: r % 3), (col("row") - 4, lambda r: r - 4)]
    for tag in range(10):
        (a, f), (b, g), (c, h) = rng.choices(pool[-5:], k=3)
        options = [
            (a - b, lambda r, f=f, g=g: f(r) - g(r)),
            (a // b, lambda r, f=f, g=g: f(r) // g(r)),
            (
                when(a != 0, b // a).otherwise(c),
                lambda r, f=f, g=g, h=h: g(r) // f(r) if f(r) else h(r),
            ),
            (
                when(a > 0, b).when(b > 0, c).otherwise(a),
                lambda r, f=f, g=g, h=h: g(r) if f(r) > 0 else h(r) if g(r) > 0 else f(r),
            ),
            (
                ((a > 0) & (b > 0) | (c > 0)).cast("int64"),
                lambda r, f=f, g=g, h=h: int((f(r) > 0 and g(r) > 0) or h(r) > 0),
            ),
            (col("row").apply(lambda *arrays, tag=tag: logged(tag, *arrays), a, type="int64"), f),
        ]
        pool.append(rng.choice(options))
    values, oracles = zip(*pool[-2:], strict=True)
    batch = pa.record_batch({"row": range(9)})
    try:
        expected = [[oracle(row) for row in range(9)] for oracle in oracles]
    except ZeroDivisionError:
        with pytest.raises(pa.ArrowInvalid, match="zero"):
            evaluate_all(values, batch)
    else:
        assert [array.to_pylist() for array in evaluate_all(values, batch)] == expected
        assert len(calls) == len(set(calls))


def test_completion_and_help_show_only_what_a_user_can_call():
    value = col("n") + 1
    names = {name for name in dir(value) if not name.startswith("_")}
    assert {"is_in", "utf8_upper", "add_months", "greatest"} <= names
    assert not {"args", "probe", "options", "sql_cast", "cumulative_sum"} & names
    assert all(callable(getattr(value, name)) for name in names)
    methods = {name: m for name, m in inspect.getmembers(type(value)) if not name.startswith("_")}
    assert set(methods) == {
        "apply",
        "between",
        "cast",
        "coalesce",
        "fill_null",
        "is_in",
        "try_cast",
        *("over", "lag", "lead", "first_value", "last_value", "nth_value"),
        *("sum", "count", "mean", "min", "max", "stddev", "variance", "count_distinct"),
    }
    assert all(method.__doc__ for method in methods.values())
