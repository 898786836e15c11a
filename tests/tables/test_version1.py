"""The folders in version1/ were written by the first release. Users keep such folders for years."""

import shutil
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import mrfast
from mrfast.spark import SparkContext
from tests.support import files_in

pytestmark = pytest.mark.usefixtures("inline_engine")

STORED = Path(__file__).with_name("version1")
FORMATS = ["parquet", "csv", "json"]
TABLE = pa.table(
    {
        "_shop": ["007", "007", "", None],
        "qty": pa.array([1, 2, 3, 4], pa.int16()),
        "code": ["01", "NA", "", None],
        "at": pa.array([0, 1, 2, None], pa.timestamp("s", "Europe/Amsterdam")),
        "price": pa.array([Decimal("1.50"), None, None, None], pa.decimal128(5, 2)),
    }
)


@pytest.fixture
def copies(tmp_path):
    return shutil.copytree(STORED, tmp_path / "copies")


def read(format, folder):
    return getattr(mrfast, f"read_{format}")(folder).to_arrow().sort_by("qty")


def write(table, format, folder, **options):
    getattr(mrfast.from_arrow(table), f"write_{format}")(folder, **options)


def with_quantities(table, quantities):
    return table.set_column(1, "qty", pa.array(quantities, pa.int16()))


@pytest.mark.parametrize("layout", ["", "_partitioned"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_table_reads_back_whole_and_can_be_overwritten(copies, format, layout):
    folder, newer = copies / f"{format}{layout}", with_quantities(TABLE, [5, 6, 7, 8])
    assert read(format, folder).equals(TABLE)
    write(newer, format, folder, partition_by="_shop" if layout else (), overwrite=True)
    assert read(format, folder).equals(newer)


@pytest.mark.parametrize("format", FORMATS)
def test_partitions_are_replaced_one_by_one_though_their_folders_are_renamed(copies, format):
    folder, newer = copies / f"{format}_partitioned", with_quantities(TABLE, [-9, -8, -7, -6])
    for start, stop in [(0, 2), (2, 3), (3, 4)]:
        write(newer[start:stop], format, folder, partition_by="_shop", overwrite="partitions")
        assert read(format, folder).equals(pa.concat_tables([newer[:stop], TABLE[stop:]]))
    write(newer, format, copies / "afresh", partition_by="_shop")
    assert files_in(folder) == files_in(copies / "afresh")


def test_a_table_without_parts_keeps_its_schema_and_takes_partitions(copies):
    folder = copies / "parquet_empty"
    assert read("parquet", folder).equals(TABLE.slice(0, 0))
    write(TABLE, "parquet", folder, partition_by="_shop", overwrite="partitions")
    assert read("parquet", folder).equals(TABLE)


def test_pickle_files_read_back_and_can_be_overwritten(copies):
    with SparkContext() as spark:
        records = spark.pickleFile(str(copies / "pickle")).collect()
    assert records == [("a", 1), (None, [2.5]), b"x"]
    mrfast.parallelize(["new"], 1).write_text(copies / "pickle", overwrite=True)
    assert files_in(copies / "pickle") == {"_SUCCESS": b"", "part-00000": b"new\n"}


def test_a_map_that_was_written_as_a_list_of_pairs_reads_back():
    maps = mrfast.read_json(STORED / "json_map").to_arrow()["m"]
    assert maps.type == pa.map_(pa.string(), pa.int8())
    assert maps.to_pylist() == [[("a", 1)], [], None]
