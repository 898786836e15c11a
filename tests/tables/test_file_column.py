"""A reader's `file_column` holds the path of each row's file."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrfast import InputError, col, from_arrow, read_csv, read_json, read_parquet

pytestmark = pytest.mark.usefixtures("inline_engine")

FORMATS = {
    read_csv: lambda path, n: Path(path).write_text(f"n\n{n}\n"),
    read_json: lambda path, n: Path(path).write_text(f'{{"n": {n}}}\n'),
    read_parquet: lambda path, n: pq.write_table(pa.table({"n": [n]}), path),
}


@pytest.fixture(params=FORMATS)
def read(request, tmp_path, monkeypatch):
    """A reader for the files 1 and 2, whose names look like numbers."""
    monkeypatch.chdir(tmp_path)
    for n in (1, 2):
        FORMATS[request.param](str(n), 10 * n)
    return lambda **options: request.param(["1", "2"], **options)


@pytest.mark.parametrize("options", [{}, {"columns": ["n"]}, {"schema": pa.schema({"n": "int8"})}])
def test_each_row_has_its_file(read, options):
    rows = read(file_column="file", **options)
    assert rows.to_arrow().to_pydict() == {"n": [10, 20], "file": ["1", "2"]}
    assert rows.select("file").to_arrow().to_pydict() == {"file": ["1", "2"]}
    assert rows.filter(col("file") == "2").to_arrow()["n"].to_pylist() == [20]


def test_it_never_hides_a_column(read):
    with pytest.raises(InputError, match="already has a column 'n'"):
        read(file_column="n")


def test_beside_partition_columns(tmp_path):
    from_arrow({"n": [1], "day": [7]}).write_parquet(out := tmp_path / "out", partition_by="day")
    row = {"n": 1, "day": 7, "file": f"{out}/day=7/part-00000.parquet"}
    assert read_parquet(out, file_column="file").to_arrow().to_pylist() == [row]
    with pytest.raises(InputError, match="already has a column 'day'"):
        read_parquet(out, file_column="day")
