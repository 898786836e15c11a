"""Appending to a table and replacing part of it, whoever wrote the rest."""

import datetime
import os
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import OutputError, col, from_arrow, read_parquet
from mrfast.io.writing import local_folders
from tests.support import files_in

pytestmark = pytest.mark.usefixtures("inline_engine")

KEYS = ["day", "hour"]


def rows(*numbers):
    """A number's first digit is its day, and its second is its hour."""
    columns = {"n": numbers, "day": [n // 100 for n in numbers]}
    columns["hour"] = [n // 10 % 10 for n in numbers]
    return from_arrow({name: pa.array(values, pa.int64()) for name, values in columns.items()})


def write(frame, out, format="parquet", partition_by=KEYS, **options):
    getattr(frame, f"write_{format}")(out, partition_by=partition_by, **options)


def numbers(out, format="parquet"):
    return getattr(mrfast, f"read_{format}")(out).to_arrow()["n"].to_pylist()


def seen_by_others(out):
    """Checks that DuckDB, pyarrow and Polars find the same rows."""
    found = duckdb.sql(f"SELECT n FROM '{out}/**/*.parquet' ORDER BY n").fetchall()
    assert [(n,) for n in sorted(pq.read_table(out)["n"].to_pylist())] == found
    assert polars.read_parquet(out).select("n").sort("n").rows() == found
    return [n for (n,) in found]


def refused(out, complaint, frame, **options):
    before = files_in(out.parent)
    with pytest.raises(OutputError, match=complaint):
        write(frame, out, **options)
    assert files_in(out.parent) == before


@pytest.fixture
def out(tmp_path):
    write(rows(110, 120, 210, 220), tmp_path / "out")
    return tmp_path / "out"


class TestAppend:
    @pytest.mark.parametrize("keys", [[], KEYS])
    @pytest.mark.parametrize("format", ["parquet", "csv", "json"])
    def test_rows_are_added_and_no_part_changes(self, tmp_path, format, keys):
        out, so_far, before = tmp_path / "out", [], {}
        for batch in [(), (110, 120), (111,), (), (112, 121, 210)]:
            write(rows(*batch), out, format, keys, append=True)
            so_far += batch
            table = getattr(mrfast, f"read_{format}")(out).sort("n").to_arrow()
            assert table == rows(*sorted(so_far)).to_arrow()
            assert before.items() <= files_in(out).items()
            before = {k: v for k, v in files_in(out).items() if "part" in k and "no-rows" not in k}
        assert format != "parquet" or seen_by_others(out) == sorted(so_far)
        write(rows(113, 123, 213), out, format, keys, overwrite=True)
        assert numbers(out, format) == [113, 123, 213]

    def test_the_empty_string_and_null_stay_apart(self, tmp_path):
        table = {"n": [1, 2], "k": ["", None]}
        for _ in range(2):
            write(from_arrow(table), tmp_path / "out", partition_by="k", append=True)
        found = read_parquet(tmp_path / "out").sort("n").to_arrow()
        assert found["k"].to_pylist() == ["", "", None, None]

    @pytest.mark.parametrize("number", [111, 310])
    @pytest.mark.parametrize(
        ("change", "options", "complaint"),
        [
            ({"n": col("n").cast("string")}, {}, "'n' is int64, and the new one string"),
            ({"day": col("day").cast("string")}, {}, "'day' is int64"),
            ({"more": 1}, {}, "its columns are"),
            ({}, {"format": "csv"}, "same format|written as parquet"),
            ({}, {"partition_by": "day"}, "not partitioned as"),
            ({}, {"partition_by": []}, "not partitioned as"),
        ],
    )
    def test_rows_that_do_not_fit_are_refused(self, out, number, change, options, complaint):
        refused(out, complaint, rows(number).with_columns(**change), append=True, **options)

    @pytest.mark.parametrize("options", [{"delimiter": ";"}, {"compression": "gzip"}])
    def test_text_is_appended_in_the_same_way(self, tmp_path, options):
        write(rows(110), out := tmp_path / "out", "csv")
        refused(out, "same", rows(111), format="csv", append=True, **options)

    def test_it_excludes_overwrite(self, out):
        with pytest.raises(ValueError, match="either append or overwrite"):
            write(rows(111), out, append=True, overwrite=True)

    def test_runs_at_once_lose_no_rows(self, tmp_path):
        def append(n):
            with mrfast.Engine(workers=0):
                write(rows(*[110 + n, 120 + n][: 1 + n % 2]), tmp_path / "out", append=True)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(append, range(8)))
        assert sorted(numbers(tmp_path / "out")) == [*range(110, 118), 121, 123, 125, 127]
        assert os.listdir(tmp_path) == ["out"]


class TestReplacingByValue:
    def test_hours_that_the_new_data_lacks_are_removed(self, out):
        write(rows(211, 231), out, overwrite={"day": 2})
        assert numbers(out) == seen_by_others(out) == [110, 120, 211, 231]
        assert sorted(os.listdir(out / "day=2")) == ["hour=1", "hour=3"]

    def test_no_rows_remove_the_partitions(self, out):
        write(rows(), out, overwrite={"hour": 1})
        assert numbers(out) == [120, 220]
        write(rows(), out, overwrite={"hour": "2"})
        assert read_parquet(out).to_arrow() == rows().to_arrow()

    @pytest.mark.parametrize("day", ["2024-01-02", datetime.date(2024, 1, 2)])
    def test_a_value_takes_its_column_s_type(self, tmp_path, day):
        days = {"n": [1, 2], "day": [datetime.date(2024, 1, n) for n in (1, 2)]}
        write(from_arrow(days), out := tmp_path / "out", "csv", "day")
        write(from_arrow(days).limit(0), out, "csv", "day", overwrite={"day": day})
        assert numbers(out, "csv") == [1]

    def test_a_row_of_another_day_is_refused(self, out):
        refused(out, "rows for 'day=1/hour=1'", rows(111, 211), overwrite={"day": 2})

    @pytest.mark.parametrize("values", [{}, {"n": 1}, {"day": "Monday"}, {"day": 1.5}])
    def test_bad_values_are_refused(self, out, values):
        with pytest.raises(ValueError, match="overwrite"):
            write(rows(211), out, overwrite=values)


class TestReadingTheSameTable:
    @pytest.mark.parametrize("overwrite", ["partitions", {"day": 2}])
    def test_one_partition_is_made_from_another(self, out, overwrite):
        yesterday = read_parquet(out).filter(col("day") == 1)
        write(yesterday.with_columns(n=col("n") + 101, day=2), out, overwrite=overwrite)
        assert numbers(out) == [110, 120, 211, 221]
        by_name = read_parquet(out / "day=1").with_columns(n=col("n") + 102, day=2)
        write(by_name, out, overwrite=overwrite)
        assert numbers(out) == [110, 120, 212, 222]

    def test_only_new_rows_are_appended(self, out):
        for _ in range(2):
            write(rows(110, 111).join(read_parquet(out), "n", "anti"), out, append=True)
        assert numbers(out) == [110, 111, 120, 210, 220]

    def test_what_is_read_is_never_replaced(self, out):
        table = read_parquet(out)
        refused(out, "reads 'day=1/hour=1'", table.filter(col("n") == 110), overwrite="partitions")
        moved = table.filter(col("hour") == 2).with_columns(day=2, hour=5)
        refused(out, "reads 'day=2/hour=2'", moved, overwrite={"day": 2})

    @pytest.mark.parametrize("name", ["", "*"])
    def test_an_input_that_takes_in_the_table_by_accident_is_refused(self, out, name):
        refused(out, "overlaps the input", read_parquet(out.parent / name), append=True)


class TestTablesOfOtherTools:
    @pytest.fixture
    def theirs(self, tmp_path):
        return self.written_by_duckdb(tmp_path / "theirs", "parquet")

    @staticmethod
    def written_by_duckdb(out, format):
        table = rows(110, 120).to_arrow()
        duckdb.from_arrow(table).query(
            "t", f"COPY t TO '{out}' (FORMAT {format}, PARTITION_BY (day, hour))"
        )
        return out

    @pytest.mark.parametrize("format", ["parquet", "csv"])
    def test_partitions_are_added_and_replaced_beside_its_own(self, tmp_path, format):
        out = self.written_by_duckdb(tmp_path / "out", format)
        (out / "day=9/hour=9").mkdir(parents=True)
        (out / "_SUCCESS").write_text('{"committer": "magic"}')
        (out / "._SUCCESS.crc").write_text("checksum")
        before = files_in(out)
        write(rows(210, 310), out, format, overwrite="partitions")
        write(rows(221), out, format, overwrite={"day": 2})
        write(rows(111), out, format, append=True)
        assert numbers(out, format) == [110, 111, 120, 221, 310]
        assert before.items() <= files_in(out).items()
        assert (out / "day=9/hour=9").is_dir()
        for marker in out.glob("*_SUCCESS*"):  # Polars refuses any that is not empty.
            marker.unlink()
        assert format != "parquet" or seen_by_others(out) == numbers(out)

    def test_one_new_partition_touches_nothing_else(self, theirs):
        def stamps():
            return [path.stat().st_ctime_ns for path in sorted(theirs.glob("day=1/**/*"))]

        before, folder = stamps(), theirs.stat().st_ino
        write(rows(210, 220), theirs, overwrite="partitions")
        assert (stamps(), theirs.stat().st_ino) == (before, folder)
        assert seen_by_others(theirs) == [110, 120, 210, 220]

    @pytest.mark.parametrize("overwrite", [True, "partitions", {"day": 1}])
    @pytest.mark.parametrize("spelling", ["day=1", "day=01"])
    def test_its_files_are_never_replaced(self, theirs, overwrite, spelling):
        (theirs / "day=1").rename(theirs / spelling)
        refused(theirs, "data_0.parquet", rows(111), overwrite=overwrite)

    @pytest.mark.parametrize(
        "value", [1.0, 1.5, True, datetime.datetime(2024, 1, 2, 3), "a b", None]
    )
    def test_a_partition_is_recognised_however_it_is_spelt(self, tmp_path, value):
        table, out = pa.table({"n": [1], "k": [value]}), tmp_path / "out"
        duckdb.from_arrow(table).query("t", f"COPY t TO '{out}' (FORMAT parquet, PARTITION_BY k)")
        refused(out, "data_0.parquet", from_arrow(table), partition_by="k", overwrite="partitions")

    def test_other_columns_are_refused(self, theirs, tmp_path):
        narrow = rows(210).with_columns(n=col("n").cast("int32"))
        refused(theirs, "'n' is int64", narrow, overwrite="partitions")
        refused(theirs, "cannot be read as csv|first line", rows(210), format="csv", append=True)
        text = self.written_by_duckdb(tmp_path / "text", "csv")
        refused(text, "cannot be read as parquet", rows(210), append=True)
        refused(text, "first line", rows(210), format="csv", header=False, append=True)

    @pytest.mark.parametrize("name", ["_delta_log/0.json", "_metadata", "_spark_metadata/0"])
    def test_a_table_that_lists_its_files_is_refused(self, theirs, name):
        (theirs / name).parent.mkdir(exist_ok=True)
        (theirs / name).write_text("{}")
        refused(theirs, "lists its files", rows(210), append=True)

    def test_a_file_that_arrives_during_the_commit_survives(self, theirs, monkeypatch):
        def link_and_intrude(source, target):
            os.link(source, target)
            (theirs / "day=1/hour=1/late.parquet").write_text("precious")

        monkeypatch.setattr(local_folders, "link_or_copy", link_and_intrude)
        with pytest.raises(OutputError, match="another program changed"):
            write(rows(210, 310), theirs, append=True)
        assert (theirs / "day=1/hour=1/late.parquet").read_text() == "precious"
