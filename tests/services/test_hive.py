"""Tables in both directions against Spark with Hive's SerDes, and a warehouse on HDFS."""

from benchmarks.spark_sql import spark_sql
from mrfast.hive import Session

COLUMNS = """(n INT, d DECIMAL(6,2), f DOUBLE, day DATE, at TIMESTAMP, s STRING,
    l ARRAY<STRING>, m MAP<STRING, STRUCT<x:INT, y:BOOLEAN>>) PARTITIONED BY (p STRING)"""
ROWS = r"""
    SELECT 1, 1.5, 1e10, DATE '2024-02-29', TIMESTAMP '2024-01-02 03:04:05.25', 'é, "a"\\',
           array('a', NULL), map('k', named_struct('x', 1, 'y', true)), 'a/b:c'
    UNION ALL SELECT 2, NULL, NULL, NULL, NULL, '', NULL, NULL, 'x'"""
PRINTED = """\
1\t1.50\t1.0E10\t2024-02-29\t2024-01-02 03:04:05.25\té, "a"\\\t["a",null]\t{"k":{"x":1,"y":true}}\ta/b:c
2\tNULL\tNULL\tNULL\tNULL\t\tNULL\tNULL\tx
"""  # noqa: E501
FORMATS = {
    "plain": "STORED AS TEXTFILE",
    "commas": r"ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\'",
    "in_orc": "STORED AS ORC",
    "in_parquet": "STORED AS PARQUET",
}


def writing(folder):
    return "".join(
        f"""CREATE EXTERNAL TABLE {name} {COLUMNS} {storage} LOCATION '{folder}/{name}';
            INSERT OVERWRITE TABLE {name} PARTITION (p) {ROWS};"""
        for name, storage in FORMATS.items()
    )


def reading(folder):
    return "".join(
        f"""CREATE EXTERNAL TABLE read_{name} {COLUMNS} {storage} LOCATION '{folder}/{name}';
            MSCK REPAIR TABLE read_{name};
            SELECT * FROM read_{name} ORDER BY n;"""
        for name, storage in FORMATS.items()
    )


def test_spark_reads_our_tables_and_we_read_its(inline_engine, tmp_path, capsys):
    ours, theirs, script = tmp_path / "ours", tmp_path / "theirs", tmp_path / "script.hql"
    script.write_text(reading(ours) + writing(theirs))
    with Session(tmp_path / "mrfast") as hive:
        hive.run(writing(ours))
        assert spark_sql(script, tmp_path, 1) == PRINTED * len(FORMATS)
        hive.run(reading(theirs), print_rows=True)
    assert capsys.readouterr().out == PRINTED * len(FORMATS)


def test_a_warehouse_on_hdfs(inline_engine, hdfs, capsys):
    hdfs.put("landing/rows", b"1\n2\n")
    with Session(hdfs("warehouse")) as hive:
        hive.run(
            f"""CREATE TABLE t (n INT) PARTITIONED BY (p INT);
                LOAD DATA INPATH '{hdfs.root}/landing' INTO TABLE t PARTITION (p = 1);
                INSERT INTO t SELECT n, 2 FROM t;
                INSERT OVERWRITE TABLE t PARTITION (p = 2) SELECT sum(n) FROM t;
                ALTER TABLE t RENAME TO u;
                ALTER TABLE u DROP PARTITION (p = 1);
                SELECT * FROM u""",
            print_rows=True,
        )
    assert capsys.readouterr().out == "6\t2\n"
    assert (hdfs.files("landing"), hdfs.files("warehouse/u")) == ({}, {"p=2/part-00000": b"6\n"})
