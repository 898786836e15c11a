"""What statements may delete, and what they refuse to."""

import os
from pathlib import Path

import pytest

import mrfast
from tests.support import files_in


@pytest.fixture
def data(hive):
    Path("data").mkdir()
    Path("data/rows").write_text("1\n")
    return files_in("data")


@pytest.mark.parametrize(
    "script",
    [
        "CREATE EXTERNAL TABLE t (n INT) LOCATION 'data'; DROP TABLE t PURGE",
        "CREATE TABLE t (n INT) LOCATION 'data'; ALTER TABLE t RENAME TO u; DROP TABLE u",
        "CREATE TEMPORARY TABLE t (n INT) LOCATION 'data'; DROP TABLE t",
        "CREATE TABLE t (n INT); ALTER TABLE t SET LOCATION 'data'; DROP TABLE t",
        "CREATE DATABASE d LOCATION 'data'; CREATE TABLE d.t AS SELECT 1; DROP DATABASE d CASCADE",
        """CREATE TABLE t (n INT) PARTITIONED BY (p INT);
           ALTER TABLE t ADD PARTITION (p = 1) LOCATION '../../data'
                             PARTITION (p = 2) LOCATION '${system:user.dir}/data';
           ALTER TABLE t DROP PARTITION (p = 1); DROP TABLE t""",
        "CREATE TABLE t (n INT); LOAD DATA LOCAL INPATH 'data' INTO TABLE t; DROP TABLE t",
    ],
)
def test_drop_leaves_files_outside_the_warehouse(hive, data, script):
    hive(script)
    hive.close()
    assert files_in("data") == data
    assert hive("SHOW TABLES") == []


def test_drop_deletes_a_managed_folder_and_follows_no_link(hive, data):
    hive("CREATE TABLE t AS SELECT 1; CREATE TABLE t2 AS SELECT 2")
    os.symlink(os.path.abspath("data"), "warehouse/t/link")
    assert hive("DROP TABLE t; SELECT * FROM t2") == [(2,)]
    assert not os.path.exists("warehouse/t")
    assert files_in("data") == data


def test_a_folder_that_an_external_table_reads_is_neither_deleted_nor_moved(hive):
    hive("CREATE TABLE t AS SELECT 1; CREATE EXTERNAL TABLE e (n INT) LOCATION 'warehouse/t'")
    with pytest.raises(mrfast.SqlError, match="e has files in it"):
        hive("ALTER TABLE t RENAME TO u")
    assert hive("DROP TABLE t; SELECT * FROM e") == [(1,)]


@pytest.mark.parametrize(
    "script",
    [
        "CREATE EXTERNAL TABLE t (n INT); INSERT INTO t VALUES (1)",
        "CREATE TABLE t AS SELECT 1; ALTER TABLE t SET TBLPROPERTIES ('EXTERNAL' = 'TRUE')",
    ],
)
def test_a_managed_table_does_not_take_over_files_that_are_there(hive, script):
    hive(f"{script}; DROP TABLE t; CREATE TABLE u (n INT)")
    for taking in ("CREATE TABLE t (n INT)", "ALTER TABLE u RENAME TO t"):
        with pytest.raises(mrfast.SqlError, match="already holds 'part-00000'"):
            hive(taking)
    assert hive("CREATE EXTERNAL TABLE t (n INT); SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE t (n INT) LOCATION 'data'; TRUNCATE TABLE t", "never deletes"),
        ("CREATE TABLE t LOCATION 'data' AS SELECT 1", "already holds"),
        ("CREATE TABLE t (n INT) LOCATION '.'; INSERT OVERWRITE TABLE t SELECT 1", "subfolders"),
        ("CREATE TABLE t (n INT) LOCATION 'data'; LOAD DATA INPATH 'data' INTO TABLE t", "already"),
        ("INSERT OVERWRITE DIRECTORY 'data' SELECT 1", "not a job's output"),
        ("INSERT OVERWRITE LOCAL DIRECTORY '.' SELECT 1", "not a job's output"),
        (
            """FROM (SELECT 1 AS n) t INSERT OVERWRITE DIRECTORY 'out' SELECT n
                                      INSERT OVERWRITE DIRECTORY 'data' SELECT n""",
            "not a job's output",
        ),
        ("CREATE TABLE t (n INT) STORED AS ORC; LOAD DATA INPATH 'data' INTO TABLE t", "converts"),
    ],
)
def test_a_statement_that_would_lose_files_is_refused(hive, data, script, message):
    with pytest.raises(mrfast.MrfastError, match=message):
        hive(script)
    assert files_in("data") == data
    assert not os.path.exists("out")


def test_a_directory_that_a_job_wrote_is_replaced(hive):
    two = "INSERT OVERWRITE DIRECTORY 'a' SELECT n INSERT OVERWRITE DIRECTORY 'b' SELECT n, n"
    hive(f"INSERT OVERWRITE DIRECTORY 'a' SELECT 1; FROM (SELECT 2 AS n) t {two}")
    hive(
        "INSERT OVERWRITE LOCAL DIRECTORY 'b' "
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT 3, 4"
    )
    assert files_in("a") == {"_SUCCESS": b"", "part-00000": b"2\n"}
    assert files_in("b") == {"_SUCCESS": b"", "part-00000": b"3,4\n"}


@pytest.mark.parametrize("name", ["`../t`", "`/tmp/t`", "`..`.t", "`a b`", "`a.b.c`"])
def test_a_name_cannot_lead_outside_the_warehouse(hive, name):
    for statement in ("CREATE TABLE {} (n INT)", "DROP TABLE {}", "SELECT * FROM {}"):
        with pytest.raises(mrfast.SqlError, match="cannot be a name"):
            hive(statement.format(name))
    assert os.listdir() == []


def test_a_partition_cannot_lead_outside_its_table(hive):
    hive("CREATE TABLE t (n INT) PARTITIONED BY (`../p` STRING)")
    hive("INSERT INTO t PARTITION (`../p` = '../../x') VALUES (1); INSERT INTO t VALUES (2, '/..')")
    assert [path.count("/") for path in files_in("warehouse/t")] == [1, 1]
    assert hive("SELECT * FROM t ORDER BY n") == [(1, "../../x"), (2, "/..")]


def test_load_moves_files_unless_it_is_local_and_keeps_both_of_one_name(hive, data):
    hive("CREATE TABLE t (n INT); LOAD DATA LOCAL INPATH 'data/r*' INTO TABLE t")
    assert files_in("data") == data
    assert hive("LOAD DATA INPATH 'data' INTO TABLE t; SELECT * FROM t") == [(1,), (1,)]
    assert (files_in("data"), list(files_in("warehouse/t"))) == ({}, ["rows", "rows_copy_1"])


def test_a_password_is_not_recorded(hive):
    with pytest.raises(mrfast.SqlError, match="password") as caught:
        hive("CREATE TABLE t (n INT) LOCATION 's3://key:hush@bucket/t'")
    assert "hush" not in str(caught.value)


def test_a_table_does_not_move_away_from_a_partition_that_was_placed_in_it(hive):
    hive("CREATE TABLE t (n INT) PARTITIONED BY (p INT)")
    hive("ALTER TABLE t ADD PARTITION (p = 1) LOCATION 'first'; INSERT INTO t VALUES (5, 1)")
    with pytest.raises(mrfast.SqlError, match="cannot move"):
        hive("ALTER TABLE t RENAME TO u")
    assert files_in("warehouse/t") == {"first/part-00000": b"5\n"}
    hive("DROP TABLE t")
    assert not os.path.exists("warehouse/t")


def test_a_private_file_stays_private_when_it_is_loaded(hive, data):
    os.chmod("data/rows", 0o600)
    hive("CREATE TABLE t (n INT); LOAD DATA LOCAL INPATH 'data' INTO TABLE t")
    assert os.stat("warehouse/t/rows").st_mode & 0o777 == 0o600


def test_an_insert_keeps_the_rows_of_an_overwrite_in_the_same_statement(hive):
    hive("CREATE TABLE s AS SELECT 1 AS n; CREATE TABLE t AS SELECT 0 AS n")
    hive("FROM s INSERT OVERWRITE TABLE t SELECT n INSERT INTO t SELECT n * 10")
    assert hive("SELECT n FROM t ORDER BY n") == [(1,), (10,)]
