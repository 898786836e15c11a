"""Hive's file formats: round trips, a plain Python reader as the oracle, and awkward files."""

import gzip
import random
import re
import struct
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import mrfast
from mrfast.frames.formats.hive.values import spelled

COLUMNS = """i TINYINT, f DOUBLE, d DECIMAL(20,9), b BOOLEAN, day DATE, at TIMESTAMP, raw BINARY,
    s STRING, l ARRAY<ARRAY<STRING>>, m MAP<INT, STRUCT<x:STRING, y:ARRAY<FLOAT>>>"""
CSV = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"
JSON = "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'"


def random_text(rng, letters="ab\x01\x02\x03\x04,|\\\n\r\"'é N"):
    return "x" + "".join(rng.choices(letters, k=rng.choice([0, 1, 5, 70])))


def random_row(rng):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    def some(make, least=0):
        return [make() for _ in range(rng.randint(least, 3))]

    def item():
        return maybe({"x": maybe(random_text(rng)), "y": maybe(some(lambda: 0.5))})

    row = {
        "i": rng.randint(-128, 127),
        "f": rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30),
        "d": Decimal(rng.randint(-(10**12), 10**12) // 10 ** rng.randint(0, 12)).scaleb(-9),
        "b": rng.random() < 0.5,
        "day": date.fromordinal(rng.randint(600_000, 800_000)),
        "at": datetime(2024, 1, 2, 3, 4, rng.choice([0, 10]), rng.choice([0, 1, 500_000])),
        "raw": rng.randbytes(rng.randint(0, 5)),
        "s": random_text(rng),
        "l": some(lambda: maybe(some(lambda: random_text(rng), 1)), 2),
        "m": list({rng.randint(0, 9): item() for _ in range(3)}.items()),
    }
    return {name: maybe(value) for name, value in row.items()}


@pytest.mark.parametrize(
    "storage",
    [
        r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\001' ESCAPED BY '\\'",
        r"""ROW FORMAT DELIMITED FIELDS TERMINATED BY ' ' ESCAPED BY '\\'
            COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY '.'
            TBLPROPERTIES ('skip.header.line.count' = '2', 'skip.footer.line.count' = '1')""",
        "STORED AS JSONFILE",
        "STORED AS ORC TBLPROPERTIES ('orc.compress' = 'ZLIB')",
        "STORED AS PARQUET",
    ],
)
def test_rows_come_back_as_they_were_written(hive, storage):
    rng = random.Random(1)
    rows = [random_row(rng) for _ in range(300)]
    hive(f"CREATE TABLE given ({COLUMNS}) STORED AS PARQUET; CREATE TABLE t ({COLUMNS}) {storage}")
    schema = hive.sql("SELECT * FROM given").schema
    pq.write_table(pa.Table.from_pylist(rows, schema), "warehouse/given/rows")
    (found,) = hive.run("INSERT INTO t SELECT * FROM given; SELECT * FROM t")
    assert found.to_pylist() == rows


def plain_cells(line, width):
    cells, characters = [""], iter(line)
    for character in characters:
        if character == ",":
            cells.append("")
        else:
            cells[-1] += character + (next(characters, "") if character == "\\" else "")

    def value(cell):
        return None if cell == "\\N" else re.sub(r"\\(.)", r"\1", cell)

    return tuple([*map(value, cells), *[None] * width][:width])


@pytest.mark.parametrize("header", [0, 1, 3])
def test_split_files_give_the_cells_that_plain_python_finds(session, tiny_engine, header):
    rng = random.Random(header)
    lines = [random_text(rng, ["a", "é", ",", "\\", "\\N", "b" * 30])[1:] for _ in range(200)]
    Path("t").mkdir()
    Path("t/a").write_bytes(b"\xef\xbb\xbf" + "\r\n".join([*lines, "end"]).encode())
    Path("t/b.gz").write_bytes(gzip.compress("\n".join([*lines, "end\n"]).encode()))
    Path("t/empty").touch()
    found = session()(
        rf"""CREATE EXTERNAL TABLE t (a STRING, b STRING, c STRING)
             ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\' LOCATION 't'
             TBLPROPERTIES ('skip.header.line.count' = '{header}'); SELECT * FROM t"""
    )
    assert found == [plain_cells(line, 3) for line in [*lines[header:], "end"]] * 2


def test_floats_are_spelled_as_java_does():
    rng = random.Random(2)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(300)]
    floats += [rng.choice([1, 1.5, -123]) * 10.0**power for power in range(-12, 25)]
    for number, text in zip(floats, spelled(pa.array(floats)).to_pylist(), strict=True):
        form = r"-?\d+\.\d+" if 1e-3 <= abs(number) < 1e7 else r"-?[1-9]\.(0|\d*[1-9])E-?[1-9]\d*"
        assert float(text) == number
        assert re.fullmatch(form, text)


def loaded(hive, definition, content):
    Path("rows").write_bytes(content)
    return hive(
        f"CREATE TABLE t {definition}; LOAD DATA LOCAL INPATH 'rows' INTO TABLE t; SELECT * FROM t"
    )


def test_lost_cells_are_counted_and_reported(hive, caplog):
    rows = loaded(hive, "(n INT, m ARRAY<INT>)", b"x\x011\x02y\x02z\n\x01\n\\N\n2\n")
    assert rows == [(None, [1, None, None]), (None, []), (None, None), (2, None)]
    hive("INSERT INTO t (n) VALUES ('many'), (3)")
    hive(r"CREATE TABLE u AS SELECT '\\N' AS s")
    assert sorted(caplog.messages) == [
        "line 1: cells that did not parse, read as NULL: 1 in t.n, 2 in t.m",
        "line 1: cells that short rows lack, read as NULL: 2 in t.m",
        "line 1: strings that spell null, made NULL: 1 in u.s",
        "line 1: values that did not fit, made NULL: 1 in t.n",
    ]


def test_text_is_cut_to_its_length_and_decoded(hive):
    definition = "(c CHAR(3), v VARCHAR(2)) TBLPROPERTIES ('serialization.encoding' = 'latin1')"
    assert loaded(hive, definition, b"a  b\x01\xe9\xe8x\n") == [("a", "éè")]
    hive("INSERT OVERWRITE TABLE t SELECT 'ééééé', CAST(v AS VARCHAR(1)) FROM t")
    assert Path("warehouse/t/part-00000").read_bytes() == b"\xe9\xe9\xe9\x01\xe9\n"


def test_csv_columns_are_strings_and_come_back(hive):
    assert loaded(hive, f"(n INT, s STRING) {CSV}", b'007,"open\n') == [("007", None)]
    rows = hive(r"""INSERT OVERWRITE TABLE t VALUES (1, 'a\\"b",'), (2, '"'); SELECT * FROM t""")
    assert rows == [("1", 'a\\"b",'), ("2", '"')]


@pytest.mark.parametrize("storage", ["", CSV])
def test_a_value_that_would_break_up_its_row_is_refused(hive, storage):
    with pytest.raises(mrfast.MrfastError, match=r"t.s cannot hold 'a\\nb'"):
        hive(rf"CREATE TABLE t (s STRING) {storage}; INSERT INTO t VALUES ('a\nb')")


def test_json_keys_may_be_mapped_and_bad_lines_are_named(hive):
    definition = (
        f"(n INT, s STRING, l ARRAY<INT>) {JSON} WITH SERDEPROPERTIES ('mapping.n' = 'N.1')"
    )
    with pytest.raises(mrfast.InputError, match="rows, line 3: it is not a JSON object"):
        loaded(hive, definition, b'{"n.1": "7", "S": {"a": 1}, "l": 5}\n\n{"s": "x"} y\n')
    hive("ALTER TABLE t SET SERDEPROPERTIES ('ignore.malformed.json' = 'true')")
    assert hive("SELECT * FROM t") == [(7, '{"a":1}', None), *[(None, None, None)] * 2]


@pytest.mark.parametrize("pattern", [r"(\\d+) (?<word>[(a-z]+)", r"(?i)(\\d+)(?! !) (\\S+)"])
def test_a_line_that_a_pattern_does_not_match_whole_is_nulls(hive, pattern):
    serde = f"ROW FORMAT SERDE 'RegexSerDe' WITH SERDEPROPERTIES ('input.regex' = '{pattern}')"
    assert loaded(hive, f"(n INT, s STRING) {serde}", b"1 (a\n2 b c\n") == [(1, "(a"), (None, None)]


@pytest.mark.parametrize(
    ("format", "write"), [("ORC", orc.write_table), ("PARQUET", pq.write_table)]
)
def test_columns_of_files_are_matched_without_case_and_cast(hive, format, write):
    hive(f"CREATE TABLE t (id BIGINT, s STRUCT<b:STRING, c:INT>, new INT) STORED AS {format}")
    given = {"other": [0], "S": [{"a": 0, "B": 1.5}], "ID": pa.array([1], pa.int32())}
    write(pa.table(given), "warehouse/t/rows")
    assert hive("SELECT * FROM t WHERE id = 1") == [(1, {"b": "1.5", "c": None}, None)]
    write(pa.table({"other": [0]}), "warehouse/t/rows")
    with pytest.raises(mrfast.InputError, match="has no column of t"):
        hive("SELECT * FROM t")


def test_old_orc_files_are_read_by_position(hive):
    hive("CREATE TABLE t (a INT, b STRING) STORED AS ORC")
    orc.write_table(pa.table({"_col0": [1], "_col1": ["x"]}), "warehouse/t/000000_0")
    assert hive("SELECT b, a FROM t") == [("x", 1)]


def test_a_transactional_table_is_refused(hive):
    hive("CREATE TABLE t (n INT)")
    Path("warehouse/t/delta_0000001_0000001_0000").mkdir()
    Path("warehouse/t/delta_0000001_0000001_0000/000000_0").write_text("1\n")
    with pytest.raises(mrfast.InputError, match="transactional"):
        hive("SELECT * FROM t")
