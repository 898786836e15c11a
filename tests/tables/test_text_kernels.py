"""The kernels that survey CSV and write tables as text, against Python and pyarrow's casts."""

import csv
import io
import math
import random
import re
from decimal import Decimal

import pyarrow as pa
import pytest

from mrfast.frames.formats.cell_values import Words, cell_numbers, cell_texts
from mrfast.frames.formats.csv.scanner import column_cells, survey
from mrfast.frames.kernels.scalar import string_arrays
from mrfast.frames.kernels.vectors import array_as_column
from mrfast.kernels.memory.buffer import Buffer
from tests.support import jumble


def test_csv_rows_are_those_of_the_csv_module():
    draw = random.Random(0)
    for _ in range(3000):
        text = "a" * draw.randint(50, 70) + "," + jumble(draw, 'aé,,"""\n\r', 20)
        marks = ord(","), ord('"'), -1, -1
        used, stray, _, odd, _ = survey(Buffer(text.encode()), marks)
        try:
            rows = [row for row in csv.reader(io.StringIO(text, newline=""), strict=True) if row]
        except csv.Error:
            assert stray or used < len(text.encode())
            continue
        assert (used, stray) == (len(text.encode()), False)
        assert [width for _, _, width in odd] == [len(r) * any(r) for r in rows]
        cells = survey(Buffer(text.encode()), marks, 2).cells
        for index in range(2):
            found = cell_texts(column_cells(cells, 2, index), marks[1], Words([])).to_pylist()
            assert [cell or "" for cell in found] == [row[index] for row in rows if len(row) == 2]


def numbers(texts, kind, strict=False):
    found = cell_numbers(array_as_column(pa.array(texts)), kind, ".", strict, Words([]))
    return None if found is None else found.to_pylist()


def test_floats_are_rounded_as_python_rounds_them():
    draw, texts = random.Random(0), []
    for _ in range(30_000):
        value = draw.uniform(1, 10) * 10.0 ** draw.randint(-12, 19)
        tie = (Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2
        digits = draw.randrange(10 ** draw.randint(1, 21))
        texts += repr(value), f"{tie:.{draw.randint(15, 19)}e}", f"{digits}e{draw.randint(-40, 30)}"
    assert numbers(texts, pa.float64()) == list(map(float, texts))


@pytest.mark.parametrize("kind", [pa.int8(), pa.int64(), pa.uint64(), pa.float64()], ids=str)
def test_a_number_is_what_python_reads_or_is_refused(kind):
    draw, is_float = random.Random(0), kind == pa.float64()
    pieces = [*"0012789-+.e x", "inf", "NaN", "922337203685477580", "1844674407370955161"]
    for text in filter(str.strip, (jumble(draw, pieces, 4) for _ in range(10_000))):
        try:
            expected = [pa.scalar((float if is_float else int)(text), kind).as_py()]
        except (ValueError, OverflowError):
            expected = None
        if re.search(r"e[-+]?\d{9}", text) or ("inf" in repr(expected) and "inf" not in text):
            expected = None
        assert repr(numbers([text], kind)) == repr(expected), text
        assert repr(numbers([text], kind, strict=True)) in ("None", repr(expected)), text


@pytest.mark.parametrize(
    ("spell", "kind", "values"),
    [
        (
            string_arrays.from_integers,
            pa.int64(),
            [s * 10**p + d for p in range(19) for s in (1, -1) for d in (-1, 0, 1)]
            + [*range(-(2**63), 2**63, 2**52 + 12345), 2**63 - 1],
        ),
        (
            string_arrays.from_floats,
            pa.float64(),
            [-0.0, 999999999.999999]
            + [n / 10**p for n in (*range(-99, 99), *range(0, 10**9, 999_331)) for p in range(7)],
        ),
    ],
)
def test_values_are_spelt_as_pyarrow_spells_them(spell, kind, values):
    array = pa.array([values[0], None, *values], kind)[1:]
    assert spell(array).equals(array.cast(pa.string()))


def test_what_a_kernel_would_misspell_is_left():
    for number in (1e9, 1e-7, 0.1 + 0.2, float("nan"), float("-inf")):
        assert string_arrays.from_floats(pa.array([1.0, number])) is None


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_strings_are_escaped_joined_and_decoded(kind):
    draw = random.Random(0)
    words = [draw.choice([None, jumble(draw, 'aé"\n', 50)]) for _ in range(300)]
    array, words = pa.array(words, kind)[3:], words[3:]
    escaped = string_arrays.escaped(array, {ord('"'): b'""', ord("\n"): b"\\u000a"})
    assert escaped.to_pylist() == [
        w and w.replace('"', '""').replace("\n", "\\u000a") for w in words
    ]
    long = "-" * 100
    joined = string_arrays.joined(
        [b"<", array, long.encode(), array], len(array), array.is_valid(), b"?"
    )
    assert joined.to_pylist() == ["?" if w is None else f"<{w}{long}{w}" for w in words]
    assert string_arrays.from_codes(array.dictionary_encode()[5:]).to_pylist() == words[5:]
