"""`write_csv(for_spreadsheet=True)`."""

import csv

import pyarrow as pa
import pytest

import mrfast

pytestmark = pytest.mark.usefixtures("inline_engine")

FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", "\uff1d1+1", '="a"']
HARMLESS = ["é", "a=b", "a\n=b", "", "'quoted"]
TABLE = pa.table({"=text": FORMULAS + HARMLESS, "n": range(-15, 0)})
GUARDED = [f"'{text}" for text in FORMULAS] + HARMLESS


def rows_in(folder):
    """The rows of the only part. A byte order mark is left in."""
    with open(folder / "part-00000.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_text_cannot_run_as_a_formula_and_numbers_stay_numbers(tmp_path):
    mrfast.from_arrow(TABLE).write_csv(tmp_path / "out", for_spreadsheet=True)
    rows = [[text, str(n)] for n, text in enumerate(GUARDED, -15)]
    assert rows_in(tmp_path / "out") == [["\ufeff'=text", "n"], *rows]


def test_values_are_otherwise_written_exactly(tmp_path):
    mrfast.from_arrow(TABLE).write_csv(tmp_path / "out")
    assert [row[0] for row in rows_in(tmp_path / "out")] == ["=text", *FORMULAS, *HARMLESS]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("name", ["text", "=text"])
def test_it_reads_back_as_the_spreadsheet_shows_it(tmp_path, header, name):
    frame = mrfast.from_arrow(TABLE.rename_columns([name, "n"]))
    frame.write_csv(tmp_path / "out", for_spreadsheet=True, header=header)
    back = mrfast.read_csv(tmp_path / "out").to_arrow()
    assert back.to_pydict() == {name.replace("=", "'="): GUARDED, "n": list(range(-15, 0))}


def test_standard_output_has_one_mark(tiny_engine, capfd):
    mrfast.from_arrow(pa.table({"n": range(3000)})).write_csv("-", for_spreadsheet=True)
    assert capfd.readouterr().out.split() == ["\ufeffn", *map(str, range(3000))]
