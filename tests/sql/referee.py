"""Small seeded tables with nulls, and DuckDB's answers about them."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa

import mrfast

WORDS = ["", "a", "ab", "Ab c", " b ", "abc", "é%_", "a\\b", "12", "b,a"]


def make_table(seed, rows):
    rng = random.Random(seed)

    def column(draw, kind):
        return pa.array([None if rng.random() < 0.2 else draw() for _ in range(rows)], kind)

    return pa.table(
        {
            "k": column(lambda: rng.randrange(5), pa.int32()),
            "n": column(lambda: rng.randrange(-6, 7), pa.int64()),
            "m": column(lambda: Decimal(rng.randrange(-40, 40) * 15) / 100, pa.decimal128(9, 2)),
            "f": column(lambda: rng.randrange(-12, 12) / 4, pa.float64()),
            "s": column(lambda: rng.choice(WORDS), pa.string()),
            "d": column(
                lambda: date(2020, 1, 31) + timedelta(rng.randrange(-9, 9) * 29), pa.date32()
            ),
            "b": column(lambda: rng.random() < 0.5, pa.bool_()),
        }
    )


TABLES = {
    "t": make_table(1, 24),
    "u": make_table(2, 13),
    "v": make_table(3, 5),
    "e": make_table(4, 0),
}

_DUCKDB = duckdb.connect(config={"threads": 1})


def duckdb_answer(query, tables=TABLES):
    for name, table in tables.items():
        _DUCKDB.register(name, table)
    return _DUCKDB.sql(query).to_arrow_table()


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def comparable(value):
    """Engines may differ in a number's type, a float's last bits, and a date's being midnight."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return float(f"{float(value):.11g}") + 0.0
    if isinstance(value, datetime) and value.time() == datetime.min.time():
        return value.date()
    return value


def rounded_rows(table):
    return [tuple(map(comparable, row)) for row in rows_of(table)]


def check(query, ordered=False):
    ours = rounded_rows(mrfast.sql(query, TABLES, dialect="duckdb").to_arrow())
    theirs = rounded_rows(duckdb_answer(query))
    if not ordered:
        ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
    assert ours == theirs, query
