"""What statements do beyond the recorded scripts, and how scripts are refused."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

import mrfast
from tests.support import files_in

TABLE = "CREATE TABLE t (n INT, s STRING); INSERT INTO t VALUES (1, 'a'), (2, 'b');\n"
PARTITIONED = """CREATE TABLE p (n INT) PARTITIONED BY (day DATE, hour INT);
INSERT INTO p VALUES (1, '2024-01-01', 9), (2, '2024-01-01', 10), (3, '2024-01-02', NULL);\n"""


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE t SET n = 1", "'UPDATE t SET' is not supported"),
        ("!ls", "run the command in a shell"),
        ("CREATE TEMPORARY FUNCTION f AS 'com.example.F'", "Java function f"),
        ("SELECT reflect('java.lang.Math', 'max', n, 2) FROM t", "(?i:reflect).* not supported"),
        ("CREATE VIEW v AS SELECT my_udf(n) FROM t", "MY_UDF is not supported"),
        ("INSERT INTO t SELECT * FROM t TABLESAMPLE (1 PERCENT)", "TABLESAMPLE"),
        ("CREATE TABLE u (n INT) STORED AS RCFILE", "STORED AS RCFILE"),
        ("CREATE TABLE u (n INT) STORED BY 'a.Handler'", "STORED BY"),
        ("CREATE TABLE u (n INT) ROW FORMAT SERDE 'a.XmlSerDe'", "a.XmlSerDe"),
        ("CREATE TABLE u (n UNIONTYPE<INT>)", "UNIONTYPE"),
        ("CREATE TABLE u (n INT) TBLPROPERTIES ('timestamp.formats' = 'y')", "timestamp.formats"),
        ("CREATE TABLE u (n INT) ROW FORMAT SERDE 'RegexSerDe' WITH SERDEPROPERTIES "
         "('input.regex' = '(a)(b)')", "2 groups"),
        ("CREATE TABLE u (n INT, N INT)", "two columns"),
        ("CREATE TABLE u (n INT", r"expected \), at the end"),
        ("SELECT n FROM t WHERE", "cannot read the query.* line 3"),
        ("SELECT 'a", "quote"),
        ("SELECT '${day}'", r"\$\{day\} is not set; pass --hivevar day="),
        ("SET a=1\nSELECT 1", "runs into the next statement"),
        ("SELECT " + "(" * 300, "nested too deeply"),
    ],
)  # fmt: skip
def test_nothing_runs_if_a_later_statement_is_refused(hive, statement, message):
    with pytest.raises(mrfast.SqlError, match=f"^line 3: .*{message}"):
        hive(f"{TABLE}-- Next:\n{statement};")
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("SELECT * FROM nothing", "no table is called 'nothing'; there are p, t"),
        ("USE nothing", "no database"),
        ("CREATE TABLE T (n INT)", "already is a table"),
        ("INSERT INTO t SELECT 1", "1 columns, and t needs 2: n, s"),
        ("INSERT INTO t SELECT array(1), 2", "t.n is int, and the query gives it array<bigint>"),
        ("INSERT INTO t (n, x) VALUES (1, 2)", "'x'"),
        ("INSERT INTO t PARTITION (n = 1) SELECT 'a'", "no partition column of t"),
        ("INSERT INTO p PARTITION (day, hour = 1) SELECT 1, NULL", "cannot come after"),
        ("INSERT INTO p PARTITION (day = 'x', hour = 1) SELECT 1", "'x' is no value"),
        ("FROM t INSERT INTO t SELECT * INSERT OVERWRITE TABLE t SELECT *", "both overwrites"),
        ("LOAD DATA LOCAL INPATH 'nothing' INTO TABLE t", "does not exist"),
        ("LOAD DATA LOCAL INPATH 'nothing' INTO TABLE p", "needs PARTITION"),
        ("ALTER TABLE p ADD PARTITION (day = '2024-1-1', hour = '09')", "already has day="),
        ("ALTER TABLE p RENAME TO t", "already is a table"),
        ("DROP VIEW t", "use DROP TABLE"),
        ("DROP DATABASE default", "cannot be dropped"),
    ],
)
def test_a_script_stops_at_a_statement_that_fails(hive, statement, message):
    with pytest.raises(mrfast.MrfastError, match=f"^line 4: .*{message}"):
        hive(f"{TABLE}{PARTITIONED}{statement}; DROP TABLE p")
    assert hive("SELECT count(*) FROM t, p") == [(6,)]


def test_variables(session, inline_engine, monkeypatch):
    monkeypatch.setenv("SHOP", "north")
    hive = session(variables={"n": 1, "name1": "x;y"}, settings={"day": "2024"})
    script = """SET hivevar:m = ${n} + 1; SET who=it's;  -- ${unset}
                SELECT ${m}, '${hivevar:name${n}}', ${hiveconf:day}, "${env:SHOP} ${who}" """
    assert hive(script) == [(2, "x;y", 2024, "north it's")]
    assert hive("SET day") == [("day=2024",)]
    assert hive("SET hive.variable.substitute=false; SELECT '${n}'") == [("${n}",)]
    with pytest.raises(mrfast.SqlError, match="without end"):
        session(variables={"a": "${a}${a}"})("SELECT ${a}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_source_and_scripts_as_editors_save_them(hive, encoding):
    Path("first.hql").write_bytes("SET hivevar:s=é;\r\n/* a; */ USE default;\r\n".encode(encoding))
    assert hive("SOURCE first.hql; SELECT '${s}'; QUIT; SELECT 2") == [("é",)]


def test_tables_outlive_a_session_and_a_move_but_temporary_ones_do_not(hive, session):
    assert hive(TABLE + "CREATE TEMPORARY TABLE t AS SELECT n + 5 FROM t; SELECT _c0 FROM t") == [
        (6,),
        (7,),
    ]
    assert session()("SELECT max(n) FROM t") == [(2,)]
    hive.close()
    assert list(files_in("warehouse")) == [
        "_hive.catalog/default/t.json",
        "_hive.work/revision",
        "t/part-00000",
    ]
    shutil.move("warehouse", "moved")
    assert session("moved")("SELECT * FROM t") == [(1, "a"), (2, "b")]


def test_version_1_of_a_warehouse_is_read(session, inline_engine):
    hive = session(Path(__file__).with_name("version1"), database="shop")
    assert hive("SELECT * FROM recent") == [(2, ["a", "b"], 2024)]
    assert hive("SHOW PARTITIONS sales") == [("year=2023",), ("year=2024",)]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "needs a newer mrfast"), ({"columns": [1]}, "t.json is damaged")],
)
def test_a_definition_that_cannot_be_read_is_named(hive, change, message):
    hive(TABLE)
    path = Path("warehouse/_hive.catalog/default/t.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(mrfast.InputError, match=message):
        hive("SELECT * FROM t")


def test_a_view_keeps_its_database_and_its_columns(hive):
    hive(TABLE + "CREATE DATABASE d; CREATE VIEW d.v (x, y) AS SELECT * FROM t WHERE n > 1")
    hive("ALTER TABLE t ADD COLUMNS (more INT); USE d; CREATE TABLE t (other INT)")
    assert hive("SELECT d.v.x, y, current_database() FROM d.v") == [(2, "b", "d")]
    assert hive("SELECT * FROM `default.t` WHERE n = 1") == [(1, "a", None)]
    with pytest.raises(mrfast.SqlError, match="read itself"):
        hive("CREATE OR REPLACE VIEW v AS SELECT * FROM v")


def test_a_with_query_hides_a_table_but_not_from_itself(hive):
    query = r"WITH t AS (SELECT n + 5 AS n FROM t) SELECT max(n), '\;' FROM t"
    assert hive(TABLE + query) == [(7, ";")]


def test_partitions_are_compared_in_their_types(hive):
    hive(PARTITIONED + "ALTER TABLE p DROP PARTITION (hour < 10), PARTITION (day > '2024-12-31')")
    assert hive("SELECT n FROM p ORDER BY n") == [(2,), (3,)]
    hive("ALTER TABLE p DROP PARTITION (hour = '__HIVE_DEFAULT_PARTITION__')")
    assert os.listdir("warehouse/p") == ["day=2024-01-01"]
    hive(
        "INSERT OVERWRITE TABLE p PARTITION (day = '2024-01-01', hour = 10) IF NOT EXISTS SELECT 9"
    )
    assert hive("SELECT n FROM p") == [(2,)]


def test_a_filter_on_partition_columns_reads_no_other_partition(hive):
    hive(PARTITIONED)
    Path("warehouse/p/day=2024-01-01/hour=9/part-00000").write_bytes(b"\xff")
    assert hive("SELECT n FROM p WHERE hour = '10' OR day > '2024-01-01' ORDER BY n") == [
        (2,),
        (3,),
    ]
    with pytest.raises(mrfast.InputError, match=r"line 1: byte 0xff .* ALTER TABLE p SET SERDE"):
        hive("SELECT * FROM p")


def test_repair_adds_and_drops_and_refuses_two_folders_of_one_partition(hive):
    hive(PARTITIONED)
    os.rename("warehouse/p/day=2024-01-01/hour=9", "warehouse/p/day=2024-01-01/hour=07")
    os.makedirs("warehouse/p/other/hour=1")
    assert hive("MSCK REPAIR TABLE p SYNC PARTITIONS; SELECT hour FROM p WHERE n = 1") == [(7,)]
    assert len(hive("SHOW PARTITIONS p")) == 3
    os.mkdir("warehouse/p/day=2024-01-01/hour=7")
    with pytest.raises(mrfast.SqlError, match="are one partition"):
        hive("MSCK REPAIR TABLE p")


@pytest.mark.parametrize(
    "source",
    [
        "FROM (SELECT rand() AS r FROM t) s",
        "WITH s AS (SELECT rand() AS r FROM t) FROM s",
        "CREATE VIEW s AS SELECT rand() AS r FROM t; FROM s",
    ],
)
def test_inserts_from_one_source_see_the_same_rows(hive, source):
    hive(TABLE + "CREATE TABLE a (r DOUBLE); CREATE TABLE b LIKE a")
    hive(f"{source} INSERT INTO a SELECT r INSERT INTO b SELECT s.r")
    assert hive("SELECT count(*) FROM a JOIN b USING (r)") == [(2,)]


def test_show_create_table_makes_the_same_table(hive):
    hive(
        r"""CREATE EXTERNAL TABLE t (`a b` STRUCT<`x y`:INT> COMMENT 'it\'s', c CHAR(2)) COMMENT 'c'
            PARTITIONED BY (p STRING) CLUSTERED BY (c) SORTED BY (c) INTO 4 BUCKETS
            ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\'
            LOCATION 'here' TBLPROPERTIES ('skip.header.line.count' = '1')"""
    )
    described = hive("DESCRIBE FORMATTED t")
    assert described[0] == ("a b", "struct<`x y`:int>", "it's")
    assert ("Location:", os.path.abspath("here"), "") in described
    statement = "\n".join(line for (line,) in hive("SHOW CREATE TABLE t"))
    assert hive(f"DROP TABLE t; {statement}; DESCRIBE FORMATTED t") == described


def test_explain_runs_nothing(hive):
    plan = hive(TABLE + "EXPLAIN INSERT OVERWRITE TABLE t SELECT count(*), s FROM t GROUP BY s")
    assert any("scan t" in line for (line,) in plan)
    assert hive("SELECT sum(n) FROM t") == [(3,)]


def test_settings_choose_the_format_and_the_compression(hive):
    hive(
        """SET hive.exec.compress.output=true;
           SET mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec;
           CREATE TABLE z AS SELECT 1, 'a';
           SET hive.default.fileformat=ORC;
           CREATE TABLE o PARTITIONED BY (_c1) AS SELECT * FROM z"""
    )
    assert gzip.decompress(Path("warehouse/z/part-00000.gz").read_bytes()) == b"1\x01a\n"
    assert mrfast.read_orc("warehouse/o").to_arrow().to_pylist() == [{"_c0": 1, "_c1": "a"}]


def test_a_python_function_stands_in_for_a_java_one(session, inline_engine):
    def shout(text: str) -> str:
        return text.upper() + "!"

    hive = session(functions={"shout": shout})
    hive(TABLE + "ADD JAR udfs.jar; CREATE TEMPORARY FUNCTION shout AS 'com.example.Shout'")
    frame = hive.sql("SELECT shout(s) AS s FROM t").filter(mrfast.col("s") > "A!")
    assert frame.to_arrow().to_pydict() == {"s": ["B!"]}


def test_a_command_gets_each_key_together_and_in_order(session, tiny_engine):
    Path("rows").write_text("".join(f"{n % 50}\x01{n * 7919 % 5003}\n" for n in range(5000)))
    Path("check.sh").write_text(
        """#!/bin/sh
        awk 'NR > 1 && $1 == key && $2 > last { exit 1 }
             NR == 1 || $1 != key { print $1 }
             { key = $1; last = $2 }'
        """
    )
    found = session()(
        """CREATE TABLE t (k INT, v INT); LOAD DATA LOCAL INPATH 'rows' INTO TABLE t;
           ADD FILE check.sh; SET mapred.reduce.tasks=3;
           FROM (SELECT * FROM t DISTRIBUTE BY k SORT BY k, v DESC) s
           SELECT TRANSFORM (*) USING 'check.sh' AS k INT"""
    )
    assert sorted(found) == [(k,) for k in range(50)] != found
