"""Casts, functions and time zones give the answers that were recorded from Spark."""

import re

import pyarrow as pa
import pytest

import mrfast
from tests.sql.spark_questions import OF_JSON, OF_NUMBER_TEXT, OF_TIME_TEXT, recorded

ANSWERS = list(recorded())
DAY_THAT_STARTS_TWICE = ("America/Havana", "date_trunc('day', t)", 1_699_160_400 * 10**6)
# Spark spells JSON's numbers and escapes anew.
AS_WRITTEN = {
    ('{"a": 1.50}', "1.5"): "1.50",
    ('{"a": 1.50}', '{"a":1.5}'): '{"a":1.50}',
    ('{"a": -1e3}', "-1000.0"): "-1e3",
    ('{"a": -1e3}', '{"a":-1000.0}'): '{"a":-1e3}',
    (r'{"\u00e9": 1, "a b": 2}', '{"é":1,"a b":2}'): r'{"\u00e9":1,"a b":2}',
    (r'{"a": "x\n\"\u00e9\ud83d\ude00\/"}', r'{"a":"x\n\"é\uD83D\uDE00/"}'): (
        r'{"a":"x\n\"\u00e9\ud83d\ude00\/"}'
    ),
}


def as_recorded(column, kind):
    if kind == "date":
        assert column.type == pa.date32()
        return column.cast(pa.int32()).to_pylist()
    if kind == "timestamp":
        return column.cast(pa.timestamp("us", column.type.tz)).cast(pa.int64()).to_pylist()
    return (column.cast(pa.string()) if kind == "decimal" else column).to_pylist()


def expected(zone, value, expression, answer):
    """Spark's answer, but for the differences that docs/sql.md lists."""
    if expression in OF_JSON:
        return AS_WRITTEN.get((value, answer), answer) if answer != "null" else None
    if isinstance(value, str) and expression in OF_NUMBER_TEXT + OF_TIME_TEXT:
        is_bare_point = re.fullmatch(r" *[-+]?\. *", value)
        has_odd_year = re.match(r" *(-\d{4}|\+?(\d{5}|0000))", value) and expression in OF_TIME_TEXT
        return None if is_bare_point or has_odd_year else answer
    if (expression, value) == ("to_timestamp(s)", "23:59"):  # Spark adds today's date.
        return None
    if (zone, expression, answer) == DAY_THAT_STARTS_TWICE:
        return answer - 3600 * 10**6
    return answer


@pytest.mark.parametrize(
    ("table", "expression", "kind", "answers"),
    ANSWERS,
    ids=[f"{table['zone']} {expression}" for table, expression, *_ in ANSWERS],
)
def test_spark_agrees(table, expression, kind, answers, inline_engine):
    values, name = table["values"], table["column"]
    column = pa.array(values)
    if name == "t":
        column = column.cast(pa.timestamp("s")).cast(pa.timestamp("us", table["zone"]))
    frame = mrfast.sql(f"SELECT {expression} FROM w", w={name: column}, dialect="spark")
    ours = as_recorded(frame.to_arrow().column(0), kind)
    wrong = [
        (value, got, answer)
        for value, got, answer in zip(values, ours, answers, strict=True)
        if repr(got) != repr(expected(table["zone"], value, expression, answer))
    ]
    assert not wrong, str(wrong)
