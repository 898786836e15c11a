"""A warehouse on an object store."""

from mrfast.hive import Session


def test_tables_are_kept_changed_and_dropped(s3, inline_engine, tmp_path):
    s3.put("landing/rows", b"1\x01a\n2\x01b\n")
    (tmp_path / "more").write_text("3\x01b\n")
    with Session(s3("warehouse")) as hive:
        hive.run(
            f"""CREATE TABLE raw (n INT, s STRING);
                SELECT * FROM raw;
                LOAD DATA INPATH '/landing' INTO TABLE raw;
                LOAD DATA LOCAL INPATH '{tmp_path}/more' INTO TABLE raw;
                CREATE TABLE t PARTITIONED BY (s) STORED AS ORC AS SELECT * FROM raw;
                INSERT OVERWRITE TABLE t SELECT sum(n), s FROM t WHERE s = 'b' GROUP BY s;
                ALTER TABLE t RENAME TO u;
                DROP TABLE raw;"""
        )
    found = Session(s3("warehouse")).sql("SELECT * FROM u ORDER BY n").to_arrow()
    assert found.to_pydict() == {"n": [1, 5], "s": ["a", "b"]}
    assert not s3.files("landing")
    assert list(s3.files("warehouse")) == [
        "_hive.catalog/default/u.json",
        "_hive.work/revision",
        "u/s=a/part-00000.orc",
        "u/s=b/part-00000.orc",
    ]
