"""Compiled functions that read and write Arrow columns. The interpreter is the oracle."""

import random
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import mrfast
from mrfast.context import Tuning
from mrfast.frames.compiled.column_sinks import ColumnSink, TableSink
from mrfast.frames.compiled.results import built
from mrfast.frames.interchange.objects import CONVERSION_ERRORS, from_objects
from tests.compiler.support import check, outcome, total

Point = namedtuple("Point", "x y")

WORDS = ["", "a", "Two words", "é", "日本語", "😀 x", "\0", "long " * 40]
DATES = [date.min, date.max, date(1969, 12, 31), date(2024, 2, 29)]
TIMES = [datetime.min, datetime(1969, 12, 31, 23, 59, 59), datetime(9999, 12, 31, 23, 59, 59)]
READABLE = {
    pa.null(): [],
    pa.bool_(): [True, False],
    pa.int8(): [-128, 127, 0],
    pa.int16(): [-(2**15), 2**15 - 1],
    pa.int32(): [-(2**31), 2**31 - 1],
    pa.int64(): [-(2**63), 2**63 - 1, 7],
    pa.uint8(): [255, 0],
    pa.uint16(): [2**16 - 1],
    pa.uint32(): [2**32 - 1],
    pa.uint64(): [*range(30), 2**63 - 1, 2**63, 2**64 - 1],
    pa.float32(): [0.1, -0.0, float("inf"), float("nan")],
    pa.float64(): [0.1, -0.0, 5e-324, float("nan")],
    pa.string(): WORDS,
    pa.large_string(): WORDS[:3],
    pa.binary(): [b"", b"\xff\0", b"x" * 99],
    pa.large_binary(): [b"", b"\xed\xa0\x80"],
    pa.date32(): DATES,
    pa.timestamp("s"): TIMES,
    pa.timestamp("ms"): [*TIMES, datetime(1960, 1, 1, 0, 0, 0, 1000)],
    pa.timestamp("us"): [*TIMES, datetime.max],
    pa.list_(pa.string()): [[], [None], WORDS, ["b"]],
    pa.large_list(pa.list_(pa.int32())): [[], [[1, None], None, []], [[2]]],
    pa.struct({"n": pa.int8(), "é": pa.list_(pa.bool_())}): [{"n": 1}, {"é": [True, False]}],
}


def table_of(kinds, rows=300):
    """Random values and nulls. It is a slice, so that no array starts where its buffers do."""
    chooser = random.Random(rows)
    arrays = [pa.array(chooser.choices([None, *READABLE[k]], k=rows + 3), k) for k in kinds]
    return pa.table(arrays, [f"c{place}" for place in range(len(kinds))]).slice(3)


def contents(frame):
    table = frame.to_arrow()
    table.validate(full=True)
    return table.schema, table.to_pylist()


# From a Frame


@pytest.mark.parametrize("kind", READABLE, ids=str)
def test_rows_have_the_values_that_pyarrow_gives(kind):
    table = table_of([kind])

    def job():
        return mrfast.from_arrow(table).rows().map(lambda row: (row["c0"], row)).collect()

    check(job, forced_exits=(3, 40))
    expected = repr([(row["c0"], row) for row in table.to_pylist()])
    assert outcome(job, tuning=Tuning(batch_bytes=500))[0] == expected


def test_a_wide_row_can_be_searched_and_changed():
    def changed(row):
        row["new"] = len(row["c12"] or "") + len(row)
        del row["c3"]
        return row, row.get("c20"), "c99" in row

    table = table_of(list(READABLE))
    check(lambda: mrfast.from_arrow(table).rows().map(changed).collect(), forced_exits=(3, 40))


@pytest.mark.parametrize(("key", "value"), [("c0", "c1"), (["c0", "c1"], "c2"), ("c0", [])])
def test_pairs(key, value):
    table = table_of([pa.string(), pa.uint64(), pa.date32()])

    def job():
        return mrfast.from_arrow(table).pairs(key, value).map_values(lambda v: [v]).collect()

    check(job, forced_exits=(3, 40))


@pytest.mark.parametrize(
    "array",
    [
        pa.array([0, 3_000_000], pa.date32()),
        pa.array([0, -719_163], pa.date32()),
        pa.array([0, 2**62], pa.timestamp("s")),
        pa.array([0, 253_402_300_800_000], pa.timestamp("ms")),
        pa.array([b"a", b"\xff"]).view(pa.string()),
        pa.array([b"a", b"\xed\xa0\x80"]).view(pa.string()),
    ],
    ids=lambda array: str(array.type),
)
def test_a_value_that_python_cannot_hold_is_the_same_error(array):
    def job():
        return mrfast.from_arrow(pa.table({"a": array})).rows().map(lambda row: 1).collect()

    assert "Error" in outcome(job)[0]
    assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_explain_knows_which_columns_arrive_as_objects():
    def lengths(values):
        rows = mrfast.from_arrow({"a": values}).rows()
        return rows.map(lambda row: row["a"]).map(lambda a: hash(mrfast) and a)

    with mrfast.Engine(workers=0):
        assert lengths([1]).explain().count("[python]") == 1
        assert lengths([Decimal(1)]).explain().count("[python]") == 2
    check(lambda: lengths([1]).collect())
    check(lambda: lengths([Decimal(1)]).collect(), native=False)


# Into a Frame

FLAT = [[True, False], [0, -1, 300, 2**53 + 1], [0.5, -0.0, 2.0], WORDS, [b"", b"\xff"], DATES]
FLAT += [[*TIMES, datetime.max]]
ODD = [2**63, "\ud800", Decimal("1.5"), [1], {"k": 1}, timedelta(1), datetime.now(UTC), 1, 1.5]
TARGETS = [None, pa.int8(), pa.uint64(), pa.large_string(), pa.large_binary(), pa.float32()]
TARGETS += [pa.int64(), pa.string(), pa.bool_(), pa.date32(), pa.timestamp("ms")]


def converted(convert, *arguments):
    try:
        array = convert(*arguments)
    except CONVERSION_ERRORS as error:
        return repr(error)
    array.validate(full=True)
    return array.type, array


def test_a_built_column_is_what_from_objects_makes():
    chooser = random.Random(1)
    for _ in range(400):
        pool = [None, *chooser.choice(FLAT), *chooser.sample(ODD, chooser.choice([0, 0, 1]))]
        values = chooser.choices(pool, k=chooser.choice([1, 3, 20]))
        sink = ColumnSink()
        sink.put_objects(values)
        assert repr(sink.column.objects()) == repr(values)
        for kind in TARGETS:
            assert converted(built, sink.column, kind) == converted(from_objects, values, kind)


SHAPES = {
    "scalar": lambda pair: pair[0],
    "tuple": lambda pair: (pair[0], pair[1]),
    "named": lambda pair: Point(pair[0], pair[1]),
    "dict": lambda pair: {"x": pair[0], "é": pair[1]},
    "ragged": lambda pair: {"y": pair[1], "x": pair[0]} if pair[0] else {"z": 1},
    "mixed": lambda pair: Point(pair[0], pair[1]) if pair[1] else (pair[1], pair[0], 1),
    "nested": lambda pair: {"x": [pair[0]], "y": pair[1]},
    "counter": lambda pair: Counter([str(pair[0] is None)]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_to_frame_gives_the_same_table_or_error(shape):
    chooser = random.Random(shape)
    for number, flat in enumerate(FLAT):
        firsts = chooser.choices([None, *flat], k=60) + chooser.sample(ODD, number % 2)
        records = [(first, chooser.choice([None, *WORDS])) for first in firsts]

        def job(records=records):
            try:
                return contents(mrfast.parallelize(records, 1).map(SHAPES[shape]).to_frame())
            except (TypeError, ValueError) as error:
                return error

        expected, _ = outcome(job, compile=False, tuning=Tuning(batch_bytes=400))
        for every in (0, 3, 25):
            assert outcome(job, tuning=Tuning(batch_bytes=400, forced_exits=every))[0] == expected


@pytest.mark.parametrize(
    "schema",
    [
        {"x": "int16", "y": "large_string"},
        {"y": "string", "x": "float64", "absent": "date32"},
        {"x": "int8", "y": "string"},
        {"x": "string", "y": "string"},
        {"x": "int64"},
    ],
)
@pytest.mark.parametrize("make", [lambda n: {"x": n, "y": str(n)}, lambda n: (n, str(n))])
def test_to_frame_with_a_schema(schema, make):
    def job():
        return contents(mrfast.parallelize(range(200), 1).map(make).to_frame(schema))

    expected, _ = outcome(job, compile=False)
    found, report = outcome(job)
    assert found == expected
    assert "Error" in found or total(report, "native_records") == 200


def test_batches_are_bounded_by_bytes_even_within_one_record(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        "mrfast.frames.relations.records.resized",
        lambda batches: (sizes.append(len(batch)) or batch for batch in batches),
    )
    with mrfast.Engine(workers=0, tuning=Tuning(batch_bytes=10_000)):
        texts = mrfast.parallelize(range(1), 1).flat_map(lambda n: ["é" * 992] * 95)
        assert texts.to_frame({"text": "string"}).count() == 95
        assert total(mrfast.last_report(), "native_records") == 1
    assert sizes == [10] * 9 + [5]


def test_explain_marks_to_frame_as_native():
    with mrfast.Engine(workers=0):
        frame = (
            mrfast.parallelize(range(3)).map(lambda n: (n, -n)).to_frame({"a": "int8", "b": "int8"})
        )
        assert "to_frame [native]" in frame.explain()


def test_a_mapping_that_repeats_a_field_is_refused():
    class Repeating:
        def items(self):
            return [("a", 1), ("a", 2)]

    with pytest.raises(ValueError, match="same field twice"):
        list(TableSink(100, 0, lambda record: record).put_objects([Repeating()]))


# SQL's functions


def selected(call, table, **functions):
    frame = mrfast.from_arrow(table)
    return mrfast.sql(f"SELECT {call} AS result FROM t", {"t": frame}, functions=functions)


@pytest.mark.parametrize("kind", [kind for kind in READABLE if kind != pa.uint64()], ids=str)
def test_a_sql_function_takes_and_gives_each_type(kind):
    table = table_of([kind, pa.bool_()])
    function = (lambda value, keep: value if keep else None), kind
    check(lambda: contents(selected("f(c0, c1)", table, f=function)), forced_exits=(3, 40))


@pytest.mark.parametrize(
    ("call", "function"),
    [
        ("f()", (lambda: 3, int)),
        ("f(n, 'é', NULL)", (lambda n, text, null: text * (n % 3) + str(null), str)),
        ("f(n)", (lambda n: n * 2**57 // 4, "string")),
        ("f(n)", (lambda n: n / 2 if n % 2 else n, float)),
        ("f(n)", (lambda n: str(n), int)),
        ("CASE WHEN n > 50 THEN f(n) END", (lambda n: 100 // (n - 50), int)),
    ],
)
def test_sql_functions(call, function):
    check(lambda: contents(selected(call, {"n": list(range(66))}, f=function)))


@pytest.mark.parametrize(
    "function", [lambda n: 1 // (n - 5), lambda n: n / 2, lambda n: "x", lambda n, m: n]
)
def test_a_sql_function_fails_as_it_does_in_python(function):
    def job():
        return contents(selected("f(n)", {"n": list(range(9))}, f=(function, int)))

    assert "Error" in outcome(job)[0]
    assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_a_sql_function_sees_what_another_has_changed():
    seen = {}

    def remember(n: int) -> int:
        seen[n] = -n
        return n

    def job():
        seen.clear()
        functions = {"remember": remember, "recall": (lambda n: seen.get(n), int)}
        return contents(selected("recall(remember(n))", {"n": list(range(500))}, **functions))

    found, report = outcome(job, tuning=Tuning(batch_bytes=200))
    assert found == outcome(job, compile=False)[0]
    assert "-499" in found
    assert total(report, "native_records")


@pytest.mark.parametrize(("rows", "native"), [(10, False), (20_000, True)])
def test_a_lookup_table_is_copied_only_for_a_batch_that_repays_it(rows, native):
    squares = {"all": {n: n * n for n in range(1000)}}
    function = (lambda n: squares["all"].get(n)), int
    check(lambda: contents(selected("f(n)", {"n": range(rows)}, f=function)), native=native)


def test_explain_marks_sql_functions():
    def marks(query, **settings):
        table = mrfast.from_arrow({"n": [1], "d": [Decimal(1)]})
        functions = {"good": (lambda n: n, int), "bad": (lambda n: id(n), int)}
        with mrfast.Engine(workers=0, **settings):
            return str(mrfast.sql(query, t=table, functions=functions).explain())

    assert "[python]" not in marks("SELECT good(n) FROM t WHERE good(n + 1) > 0")
    assert "[python]" in marks("SELECT good(n) FROM t", compile=False)
    assert "[python] bad: line" in marks("SELECT good(n), bad(n) FROM t")
    assert "[python] bad: line" in marks("SELECT n FROM t WHERE bad(n) > 0")
    assert "[python] good: it takes a decimal" in marks("SELECT good(d) FROM t")
