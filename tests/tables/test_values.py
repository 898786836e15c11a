"""The text readers give each value as Python's parsers do, or refuse it."""

import csv
import io
import json
import random

import pyarrow as pa
import pytest

from mrfast import InputError, read_csv, read_json
from tests.support import jumble

pytestmark = pytest.mark.usefixtures("inline_engine")

ROWS_SAMPLED = 2000


def column(path, **options):
    return read_csv(path, **options).to_arrow()["a"].to_pylist()


def test_csv_cells_are_those_of_the_csv_module(saved):
    draw = random.Random(0)
    rows = [["a" + jumble(draw, 'aé,"\n\r', 9), jumble(draw, 'aé,"\n\r', 9)] for _ in range(3000)]
    csv.writer(text := io.StringIO(newline="")).writerows(rows)
    table = read_csv(saved(text.getvalue()), names=["a", "b"], delimiter=",").to_arrow()
    assert [[row["a"], row["b"] or ""] for row in table.to_pylist()] == rows


def test_numbers_are_read_exactly(saved):
    draw = random.Random(0)
    integers = [-(2**63), 2**63 - 1, 0, *(draw.randint(-(10**p), 10**p) for p in range(19))]
    assert column(saved("\n".join(map(str, ["a", *integers])))) == integers
    usual = [f"{draw.uniform(-99, 99):.{draw.randint(0, 17)}{form}}" for form in "ef" * 1000]
    for floats in (usual, ["1e308", "-2.5E-300", "5e-324", "-0.0", "-inf"]):
        assert repr(column(saved("\n".join(["a", *floats])))) == repr(list(map(float, floats)))


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        *(("1", odd) for odd in (str(2**63), str(-(2**63) - 1), "007", "-01", "+1", "0x1F", "1.0")),
        *(("0.5", odd) for odd in ("1e999", "-1E+400", "1e400 ", "9e308", "1e-999", "1e")),
        *(("0.5", odd) for odd in ("1" * 16, "01.5", "+.5", "nan(1)")),
        *(("true", odd) for odd in ("1", "truer", "fals")),
    ],
)
def test_a_value_that_a_guessed_type_would_change_widens_it(saved, small_sample, usual, odd):
    path = saved("a\n" + f"{usual}\n" * ROWS_SAMPLED + odd)
    expected = [1.0, 1.0] if odd == "1.0" else [usual, odd]
    assert repr(column(path)[-2:]) == repr(expected)


def test_booleans_and_nulls(saved):
    path = saved('a\ntrue\nFALSE\n\n"True"\nNA\n"NA"\n""\n')
    assert column(path, skip_blank_rows=False) == [True, False, None, True, None, None, None]
    text = column(path, skip_blank_rows=False, schema={"a": "string"}, null_values=["NA"])
    assert text == ["true", "FALSE", None, "True", None, "NA", ""]


@pytest.mark.parametrize("skip_blank_rows", [True, False])
@pytest.mark.parametrize("text", ["a\n1\n\n \n\nx\n2\n3\n4\n", "a,b\n1,2\n\n,\n\nx,2\n3,4\n"])
def test_blank_rows_count_towards_the_line_of_a_fault(saved, text, skip_blank_rows):
    with pytest.raises(InputError, match="line 6: "):
        column(saved(text), schema={"a": "int64"}, skip_blank_rows=skip_blank_rows)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.binary()], ids=str)
def test_padding_is_dropped_from_text_of_any_type(saved, kind):
    found = column(saved("n, a\n1, x\n"), schema={"a": kind})
    assert found == pa.array(["x"], kind).to_pylist()


def test_json_is_read_as_python_reads_it_or_refused(saved):
    draw, schema = random.Random(0), pa.schema({"s": pa.string(), "n": pa.float64()})
    noise = [*'{}[]",:\\ \t\x01u0-.e', "null", "\\ud83d", "\\ude00", ""]

    def read(lines):
        return read_json(saved("\n".join(lines)), schema=schema).to_arrow().to_pylist()

    def expected(lines):
        return [{name: json.loads(line).get(name) for name in "sn"} for line in lines]

    lines = []
    for _ in range(1000):
        row = {
            "s": draw.choice([None, jumble(draw, 'ab "\\/\n\0\x7fé€😀', 12)]),
            "n": draw.choice([None, 0, -12, 0.25, 1e-30]),
            "x": draw.choice([True, False, "z\\", 1e300]),
        }
        row = dict(draw.sample(list(row.items()), draw.randint(1, 3)))
        lines.append(json.dumps(row, ensure_ascii=draw.random() < 0.5))
    assert read(lines) == expected(lines)
    for line in lines[:100]:
        at = draw.randint(0, len(line))
        damaged = [
            '{"s": "", "n": 1}',
            line[:at] + draw.choice(noise) + line[at + draw.randint(0, 2) :],
        ]
        try:
            found = read(damaged)
        except InputError:
            continue
        assert found == expected(damaged), damaged


@pytest.mark.parametrize("line", ['{"\\ud83d": 1}', '{"a": {"\\ud83d": 1}}', '{"a": "\\ud83d"}'])
def test_half_a_surrogate_pair_is_refused(saved, line):
    with pytest.raises(InputError, match="half a surrogate pair"):
        read_json(saved(line)).to_arrow()
