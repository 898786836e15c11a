import subprocess
import sys

import pyarrow.parquet as pq
import pytest

TOTALS = "SELECT sku, sum(qty) AS total FROM sales GROUP BY sku ORDER BY sku"


@pytest.fixture
def sql(tmp_path):
    (sales := tmp_path / "sales.csv").write_text('sku,qty\npear,5\n"a\nb",\npear,7\n')

    def run(*args, stdin=""):
        command = [sys.executable, "-m", "mrfast", "sql", "--workers=0", f"--table=sales={sales}"]
        return subprocess.run([*command, *args], input=stdin, capture_output=True, text=True)

    return run


def test_prints_a_table(sql):
    lines = ["sku   total", "----  -----", r"a\nb   NULL", "pear     12"]
    assert sql(TOTALS).stdout.splitlines() == lines


def test_writes_files(sql, tmp_path):
    assert sql(TOTALS, "-o", tmp_path / "out").returncode == 0
    assert pq.read_table(tmp_path / "out")["total"].to_pylist() == [None, 12]


def test_appends_to_a_partitioned_table(sql, tmp_path):
    for qty in (5, 7):
        query = f"SELECT * FROM sales WHERE qty = {qty}"
        assert sql(query, "-o", tmp_path / "out", "--append", "--partition-by=sku").returncode == 0
    assert sorted(pq.read_table(tmp_path / "out" / "sku=pear")["qty"].to_pylist()) == [5, 7]
    assert "need a folder" in sql(TOTALS, "--append").stderr


def test_reads_the_query_from_standard_input(sql):
    query = "SELECT qty, :tag AS tag FROM sales WHERE qty > :least"
    printed = sql("-", "-p", "least=6", "-p", "tag=0='07", "--format=csv", stdin=query).stdout
    assert printed.splitlines()[1:] == ['7,"0=\'07"']


def test_a_table_takes_its_readers_options(sql, tmp_path):
    (days := tmp_path / "days.csv").write_text("Visits\nday,n\n01/02/2024,1\n02/01/2024,2\n")
    query = ["SELECT max(day) FROM days", f"-tdays={days}", "-rdays.skip_rows=1"]
    assert "pass date_format='%d/%m/%Y' or" in sql(*query).stderr
    assert sql(*query, "-rdays.date_format=%d/%m/%Y").stdout.split()[-1] == "2024-02-01"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["SELECT x FROM sales"], "no column is called 'x'; there are sku, qty"),
        (["SELECT 1", "--table", "sales"], "write NAME=PATH"),
        (["SELECT 1", "-r", "header=True"], "the name of a --table"),
        (["SELECT 1", "-r", "sales.heder=True"], "heder"),
        (["SHOW TABLES"], "SHOW"),
    ],
)
def test_fails_in_one_line(sql, args, message):
    result = sql(*args)
    assert result.returncode
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
