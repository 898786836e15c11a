"""The kernels that read and write tables as text, against Python's parsers and pyarrow's casts."""

import csv
import io
import json
import random
import re

import pyarrow as pa
import pytest

from mrfast.kernels import scan, texts
from mrfast.kernels.buffer import Buffer
from mrfast.kernels.csv import survey
from mrfast.kernels.flat_json import FlatParser

INTEGER = r"-?(0|[1-9]\d*)"
FLOAT = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?(\d\d?|[01]\d\d|2[0-7]\d|280))?"


def jumble(draw, fragments, most):
    return "".join(draw.choices(fragments, k=draw.randint(0, most)))


def cells_of(text, width=1):
    return survey(Buffer(text.encode()), ord(","), ord('"'), width, True)[2]


def test_csv_cells_are_those_of_the_csv_module():
    draw = random.Random(0)
    for _ in range(3000):
        text = "a" * draw.randint(50, 70) + "," + jumble(draw, 'aé,,"""\n\r', 20)
        used, stray, cells, odd = survey(Buffer(text.encode()), ord(","), ord('"'), 2, True)
        try:
            rows = [row for row in csv.reader(io.StringIO(text, newline=""), strict=True) if row]
        except csv.Error:
            assert stray or used < len(text.encode())
            continue
        assert (used, stray) == (len(text.encode()), False)
        assert [width for _, _, width in odd] == [len(r) * any(r) for r in rows if len(r) != 2]
        for column in range(2):
            found = [cell or "" for cell in cells.strings(column).to_pylist()]
            assert found == [row[column] for row in rows if len(row) == 2]


def test_a_number_is_read_exactly_or_not_at_all():
    draw = random.Random(0)
    edges = [str(2**power * sign + d) for power in (63, 64) for sign in (1, -1) for d in (-1, 0, 1)]
    odd = [jumble(draw, [*"-+.eE0 ", "1", "79", "280", "1234567"], 6) or "0" for _ in range(8000)]
    usual = [f"{draw.uniform(-99, 99):.{draw.randint(0, 17)}{form}}" for form in "ef" * 1000]
    for text in edges + odd + usual:
        cells = cells_of(text)
        integers, floats = cells.integers(0), cells.floats(0)
        fits = re.fullmatch(INTEGER, text) and -(2**63) <= int(text) < 2**63
        assert (integers and integers.to_pylist()) == ([int(text)] if fits else None), text
        expected = [float(text)] if re.fullmatch(FLOAT, text) else None
        assert repr(floats and floats.to_pylist()) == repr(expected), text


def test_booleans_and_nulls():
    cells = cells_of('true\nFALSE\n\n"True"\nNA\n"NA"\n""\n')
    assert cells.booleans(0) is None
    cells.erase(0, [b"NA"], quoted_too=False)
    assert cells.strings(0).to_pylist() == ["true", "FALSE", None, "True", None, "NA", ""]
    cells.erase(0, [b"NA"], quoted_too=True)
    assert cells.booleans(0).to_pylist() == [True, False, None, True, None, None, None]
    assert all(cells_of(word).booleans(0) is None for word in ("1", "truer", "fals", "tRUE"))


def test_flat_json_is_read_as_python_reads_it_or_not_at_all():
    draw, parser = random.Random(0), FlatParser([b"s", b"n", b"x"], [True, False], strict=False)
    noise = [*'{}[]",:\\ \t\x01u0-.e', "null", "\\ud83d", "\\ude00", ""]
    for _ in range(3000):
        row = {
            "s": draw.choice([None, jumble(draw, 'ab "\\/\n\0\x7fé€😀', 12)]),
            "n": draw.choice([None, 0, -12, 0.25, 1e-30]),
            draw.choice("xy"): draw.choice([True, False, "z\\", 1e300]),
        }
        row = dict(draw.sample(list(row.items()), draw.randint(1, 3)))
        line = json.dumps(row, ensure_ascii=draw.random() < 0.5)
        at = draw.randint(0, len(line))
        for text in (line, line[:at] + draw.choice(noise) + line[at + draw.randint(0, 2) :]):
            cells = parser.cells(scan.split_lines(Buffer(text.encode()), True)[0])
            if cells is None:
                assert text != line
            elif (numbers := cells.floats(1)) is not None:
                read = json.loads(text, parse_int=float)
                assert cells.strings(0).to_pylist() == [read.get("s")], text
                assert numbers.to_pylist() == [read.get("n")], text


@pytest.mark.parametrize(
    ("spell", "kind", "values"),
    [
        (
            texts.from_integers,
            pa.int64(),
            [s * 10**p + d for p in range(19) for s in (1, -1) for d in (-1, 0, 1)]
            + [*range(-(2**63), 2**63, 2**52 + 12345), 2**63 - 1],
        ),
        (
            texts.from_floats,
            pa.float64(),
            [-0.0, 999999999.999999]
            + [n / 10**p for n in (*range(-99, 99), *range(0, 10**9, 999_331)) for p in range(7)],
        ),
        (texts.from_dates, pa.date32(), [*range(-719_162, 2_932_896, 37), 2_932_896]),
    ],
)
def test_values_are_spelt_as_pyarrow_spells_them(spell, kind, values):
    array = pa.array([values[0], None, *values], kind)[1:]
    assert spell(array).equals(array.cast(pa.string()))


def test_what_a_kernel_would_misspell_is_left():
    for number in (1e9, 1e-7, 0.1 + 0.2, float("nan"), float("-inf")):
        assert texts.from_floats(pa.array([1.0, number])) is None
    for day in (-719_163, 2_932_897):
        assert texts.from_dates(pa.array([day], pa.date32())) is None


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_strings_are_escaped_joined_and_decoded(kind):
    draw = random.Random(0)
    words = [draw.choice([None, jumble(draw, 'aé"\n', 50)]) for _ in range(300)]
    array, words = pa.array(words, kind)[3:], words[3:]
    escaped = texts.escaped(array, {ord('"'): b'""', ord("\n"): b"\\u000a"})
    assert escaped.to_pylist() == [
        w and w.replace('"', '""').replace("\n", "\\u000a") for w in words
    ]
    long = "-" * 100
    joined = texts.joined([b"<", array, long.encode(), array], len(array), array.is_valid(), b"?")
    assert joined.to_pylist() == ["?" if w is None else f"<{w}{long}{w}" for w in words]
    assert texts.from_codes(array.dictionary_encode()[5:]).to_pylist() == words[5:]
