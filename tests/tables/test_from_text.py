"""Values come back from text as they were written, whichever rows share their batch or task."""

import csv
import io
import json
import random
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from mrfast import Engine, read_csv, read_json
from tests.support import TINY, jumble


@pytest.fixture
def small_batches():
    """Small batches and many tasks, without the cost of workers."""
    with Engine(workers=0, tuning=TINY):
        yield


def any_float(draw):
    (number,) = struct.unpack("d", draw.randbytes(8))
    return draw.choice([number if number == number else -0.0, round(draw.uniform(-99, 99), 2)])


def any_moment(draw):
    return datetime.min + timedelta(seconds=draw.randrange(315_000_000_000), microseconds=1)


VALUES = {
    pa.int64(): lambda draw: draw.choice([-(2**63), 2**63 - 1, draw.randint(-(2**60), 2**60), 0]),
    pa.float64(): any_float,
    pa.bool_(): lambda draw: draw.random() < 0.5,
    pa.string(): lambda draw: "x" + jumble(draw, 'aé,;"\\\n\r #😀', 9),
    pa.date32(): lambda draw: date.fromordinal(draw.randint(1, date.max.toordinal())),
    pa.timestamp("us"): any_moment,
    pa.timestamp("us", "UTC"): lambda draw: any_moment(draw).replace(tzinfo=UTC),
}
DECLARED = {
    pa.uint64(): lambda draw: draw.getrandbits(64),
    pa.int8(): lambda draw: draw.randint(-128, 127),
    pa.decimal128(38, 10): lambda draw: Decimal(f"{draw.randint(-(10**37), 10**37)}e-10"),
    pa.time64("us"): lambda draw: any_moment(draw).time(),
}


def random_table(seed, makers):
    """Some columns are null for longer than the sample."""
    draw, count = random.Random(seed), 200
    columns = {"row": pa.array(range(count))}
    for index, (kind, make) in enumerate(makers.items()):
        start = draw.choice([0, 150])
        values = [make(draw) if n >= start and draw.random() < 0.9 else None for n in range(count)]
        columns[f"c{index}"] = pa.array(values, kind)
    return pa.table(columns)


def python_csv(table, **dialect):
    writer = csv.writer(text := io.StringIO(), **dialect)
    writer.writerows([table.column_names, *(row.values() for row in table.to_pylist())])
    return text.getvalue()


def same(found, table):
    """Unlike ==, the reprs tell -0.0 from 0.0."""
    return found.schema == table.schema and repr(found.to_pylist()) == repr(table.to_pylist())


@pytest.mark.parametrize("seed", range(4))
def test_csv_round_trip(saved, small_sample, tiny_engine, seed):
    table = random_table(seed, VALUES)
    dialect = {"delimiter": ",\t|,"[seed], "quoting": csv.QUOTE_MINIMAL}
    assert same(read_csv(saved(python_csv(table, **dialect))).to_arrow(), table)
    table = random_table(seed, VALUES | DECLARED)
    assert same(read_csv(saved(python_csv(table)), schema=table.schema).to_arrow(), table)


@pytest.mark.parametrize("seed", range(3))
def test_csv_with_escapes_and_comments_round_trip(saved, tiny_engine, seed):
    draw = random.Random(seed)
    cells = [jumble(draw, 'a,"\\\n#', 9) + "x" for _ in range(1000)]
    lines = (
        '{},"{}"\n'.format(n, cell.replace("\\", "\\\\").replace('"', '\\"'))
        + draw.choice(["", "", '#,"\n'])
        for n, cell in enumerate(cells)
    )
    frame = read_csv(saved("n,cell\n" + "".join(lines)), escape="\\", comment="#")
    assert frame.to_arrow()["cell"].to_pylist() == cells


@pytest.mark.parametrize("seed", range(4))
def test_json_round_trip(saved, small_sample, tiny_engine, seed):
    native = dict(list(VALUES.items())[:4])
    native[pa.list_(pa.float64())] = lambda draw: [any_float(draw)] * draw.randrange(3)
    for makers in (native, VALUES | DECLARED):
        table = random_table(seed, makers)
        lines = [
            json.dumps(row, default=str, indent=seed // 2 or None) for row in table.to_pylist()
        ]
        path = saved(f"[{','.join(lines)}]" if seed % 2 else "\n".join(lines))
        schema = None if makers is native else table.schema
        assert same(read_json(path, schema=schema).to_arrow(), table)


@pytest.mark.parametrize("options", ["FORMAT csv", "FORMAT json", "FORMAT json, ARRAY true"])
@pytest.mark.parametrize("one_column", [False, True])
def test_files_that_duckdb_wrote(tmp_path, tiny_engine, options, one_column):
    table = random_table(0, dict(list(VALUES.items())[:4]))
    table = table.select(["c0"]) if one_column else table
    duckdb.from_arrow(table).query("t", f"COPY t TO '{tmp_path / 't'}' ({options})")
    read = read_csv if "csv" in options else read_json
    assert same(read(tmp_path / "t").to_arrow(), table)


CELLS = [
    *("1", "-0", "007", "+7", "0x7", " 5", "5 ", '"5"', "9007199254740993", "9" * 19),
    *("1.5", ".5", "1.", "1e3", "1E+400", "1e-400", "nan", "nan(1)", "-Infinity", "1_0"),
    *("", "NA", '""', "true", "tRUE", "x", "2024-01-31", " 2024-01-31", "2024-02-30"),
    *("2024-01-31 10:00", "2024-01-31T10:00Z", "2024-01-31 10:00:00.000000001"),
    "9999-12-31 00:00:00.0000000",
]
JSON_VALUES = [
    *("1", "-0", "9007199254740993", "9" * 19, "1.5", "1e3", "1e400", "NaN", "null", "true", '"1"'),
    *("[]", "[1]", "[0.5]", "[null]", "{}", '{"a": 1}', '{"a": null}', '{"b": {}}', '{"a": "x"}'),
]


@pytest.mark.parametrize(
    ("read", "header", "line", "values"),
    [(read_csv, "k,v\n", "k,{}\n", CELLS), (read_json, "", '{{"v": {}}}\n', JSON_VALUES)],
    ids=["csv", "json"],
)
def test_no_value_depends_on_its_neighbours(
    saved, small_sample, small_batches, read, header, line, values
):
    """Values in long runs, each with batches to itself, read as they do side by side."""
    draw, run = random.Random(0), 400
    for _ in range(25):
        lines = [line.format(value) for value in draw.sample(values, draw.randint(2, 3))]
        together = read(saved(header + "".join(lines), "together")).to_arrow()
        apart = read(saved(header + "".join(text * run for text in lines), "apart")).to_arrow()
        assert same(apart.take(list(range(0, len(apart), run))), together), lines
