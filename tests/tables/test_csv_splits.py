"""However a CSV file is cut, its rows are those that Python's csv module reads."""

import csv
import io
import random

import pytest

import mrfast
from mrfast.frames.formats.csv import rows as csv_rows
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.opening import open_input

FRAGMENTS = ["x", "é", ",", '"', '""', "\n", "\r\n", "\r", "\n1,2,3\n", '\n"1","2",', "\ufeff"]


def tricky_rows(seed, count):
    draw = random.Random(seed)
    return [
        ["".join(draw.choices(FRAGMENTS, k=draw.randint(1, 6))), f"r{n}", draw.choice(FRAGMENTS)]
        for n in range(count)
    ]


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_at_any_byte_moves_to_the_start_of_a_row(saved, seed, scanner):
    lines = [as_csv([row]).encode() for row in tricky_rows(seed, 40)]
    starts = {len(b"".join(lines[:count])) for count in range(len(lines) + 1)}
    (file,) = list_files([str(saved(b"".join(lines)))])
    with open_input(file) as stream:
        layout = CsvLayout(",", '"', (), 0)
        found = [csv_rows.row_boundary(stream, file, cut, layout) for cut in range(file.size + 1)]
    assert set(found) <= starts and found == sorted(found)
    assert len(set(found)) > len(lines) // 2


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_cells_that_look_like_rows(saved, tiny_engine, quoting):
    rows = tricky_rows(quoting, 2000)
    rows[500][0] = "1,2,3\n" * 5000
    frame = mrfast.read_csv(saved("title\n" + as_csv(["abc", *rows], quoting=quoting)), skip_rows=1)
    assert [list(row.values()) for row in frame.to_arrow().to_pylist()] == rows
    assert frame.rows().count_partitions() > 4


def test_a_row_may_start_with_what_looks_like_a_byte_order_mark(saved, tiny_engine):
    table = mrfast.read_csv(saved("a,b\n" + "\ufeffx,1\n" * 2000)).to_arrow()
    assert table["a"].to_pylist() == ["\ufeffx"] * 2000


def test_a_cell_longer_than_the_lookahead_is_never_misread(saved, inline_engine, monkeypatch):
    monkeypatch.setattr(csv_rows, "LOOKAHEAD", 1000)
    cell = "1,2\n" * 200_000
    path = saved(f'a,b\nx,"{cell}"\n')
    with pytest.raises(mrfast.InputError, match="split=False"):
        mrfast.read_csv(path).count()
    assert mrfast.read_csv(path, split=False).to_arrow().to_pylist() == [{"a": "x", "b": cell}]


@pytest.mark.parametrize("bad", ["1,2,3", '"a"b,2'])
def test_a_fault_in_a_later_split_is_given_its_line(saved, small_sample, tiny_engine, bad):
    path = saved("a,b\r\n" + '"x\r\ny",2\r\n' * 1500 + bad + "\r\n" + "x,2\r\n" * 500)
    with pytest.raises(mrfast.InputError, match=r"table.csv, line 3002: "):
        mrfast.read_csv(path).count()


def test_a_first_row_of_many_lines(saved, inline_engine):
    cell = "line\n" * 500
    table = mrfast.read_csv(saved(f'"{cell}",1\nx,2\n'), names=["a", "b"]).to_arrow()
    assert table.to_pydict() == {"a": [cell, "x"], "b": [1, 2]}
