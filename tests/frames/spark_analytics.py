"""Queries for Spark on the seeded tables: windows, subtotals, aggregates and reshaping.

To record Spark's answers anew, which needs Java and PySpark:

    python -m benchmarks.loopback python -m tests.frames.spark_analytics

That also records the CSV files that Spark writes for awkward text.
"""

import json
import shutil
import tempfile
from datetime import date
from decimal import Decimal
from itertools import product
from pathlib import Path

import pyarrow as pa

from tests.sql import referee
from tests.sql.spark_questions import session

RECORDED = Path(__file__).with_name("spark_analytics.jsonl")
CSV_FOLDER = Path(__file__).parents[1] / "tables" / "written_by_spark"

# `id` breaks ties, where an answer would depend on them.
TABLES = {
    name: table.append_column("id", pa.array(range(len(table)), pa.int64()))
    for name, table in referee.TABLES.items()
}
AWKWARD_TEXT = [
    *('say "hi" now', '"', '""', '"a', 'a"', "a,b", "a\nb", "", None, "é"),
    *("C:\\new", "\\", "a\\", "a,\\", "a,\\b", "\\\\,", '\\"', '"\\', '{"a": "\\"b\\""}'),
]

ORDERS = ["n", "n DESC", "n NULLS LAST", "s DESC NULLS FIRST, d", "f"]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
BY_POSITION = [
    *("row_number()", "ntile(3)", "lag(n)", "lag(s, 2, 'none')", "lead(m)", "lead(n, 1, id)"),
    *("lag(n, -1)", "lag(n) IGNORE NULLS", "lead(d, 2) IGNORE NULLS"),
]
OF_VALUES = [
    *("first_value(n)", "last_value(s)", "first_value(n) IGNORE NULLS", "last(f, true)"),
    *("nth_value(d, 2)", "nth_value(n, 2) IGNORE NULLS"),
]
OF_FRAMES = [
    *("count(*)", "count(s)", "sum(n)", "sum(m)", "avg(n)", "avg(m)", "min(s)", "max(d)"),
    *("stddev(f)", "var_pop(n)"),
]
ROWS = [
    *("UNBOUNDED PRECEDING AND CURRENT ROW", "2 PRECEDING AND 1 FOLLOWING"),
    *("3 PRECEDING AND 2 PRECEDING", "1 FOLLOWING AND UNBOUNDED FOLLOWING"),
]
RANGES = [
    *("n", "n DESC RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING", "f RANGE 0.5 PRECEDING"),
    *("n NULLS LAST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING", "d RANGE 29 PRECEDING"),
    "timestamp(d) RANGE BETWEEN INTERVAL 58 DAYS PRECEDING AND INTERVAL 1 DAY PRECEDING",
]
GROUPINGS = [
    *("ROLLUP (k, b)", "CUBE (k, b)", "k, b WITH ROLLUP", "k, b WITH CUBE", "k, ROLLUP (b)"),
    *("GROUPING SETS ((k, b), (b), ())", "GROUPING SETS ((k), (k), (b))", "ROLLUP ((k, b))"),
]
AGGREGATES = [
    "median(n), median(f), percentile(n, 0.25), percentile(f, array(0, 0.9, 1))",
    "percentile_cont(0.3) WITHIN GROUP (ORDER BY n DESC)",
    "percentile_disc(0.3) WITHIN GROUP (ORDER BY n)",
    "percentile_approx(n, 0.5), percentile_approx(f, array(0.1, 0.75), 100)",
    "approx_count_distinct(n), approx_count_distinct(s)",
    "min_by(s, id), max_by(n, id), max_by(id, n * 100 + id)",
    "sort_array(collect_set(s)), size(collect_list(n))",
    "corr(n, f), covar_samp(n, f), covar_pop(n, m)",
    "count(DISTINCT n, b), sum(DISTINCT n), avg(DISTINCT f), count(DISTINCT s)",
    "count_if(b), bool_and(b), bool_or(b), sum(n) FILTER (WHERE b)",
    "stddev(n), stddev_pop(f), variance(m), var_pop(n)",
]
OTHERS = [
    "SELECT k, b FROM t INTERSECT ALL SELECT k, b FROM u",
    "SELECT k, b FROM t EXCEPT ALL SELECT k, b FROM u",
    "SELECT * FROM (SELECT k, s, n FROM t) PIVOT (sum(n) FOR s IN ('a', 'ab' AS two, '12'))",
    "SELECT k, name, x FROM u UNPIVOT (x FOR name IN (n, id AS other))",
    "SELECT k, name, x FROM u UNPIVOT INCLUDE NULLS (x FOR name IN (n, id))",
    "SELECT k, sum(n), sum(sum(n)) OVER (ORDER BY k) FROM t GROUP BY k",
    "SELECT k, b, rank() OVER (PARTITION BY grouping(k) + grouping(b) ORDER BY sum(n)) "
    "FROM t GROUP BY ROLLUP (k, b)",
    "SELECT k, b, count(*) FROM t GROUP BY CUBE (k, b) HAVING grouping(b) = 1 AND count(*) > 3",
    "SELECT k, b, grouping__id, count(*) FROM t GROUP BY k, b WITH CUBE",
    "SELECT k, count(*) FROM e GROUP BY ROLLUP (k)",
]


def queries():
    def over(functions, window):
        values = ", ".join(f"{function} OVER w" for function in functions)
        return f"SELECT id, {values} FROM u WINDOW w AS ({window})"

    for order in ORDERS:
        yield over(RANKS, f"PARTITION BY b ORDER BY {order}")
    for keys in ("", "PARTITION BY b"):
        yield over(BY_POSITION, f"{keys} ORDER BY f DESC, id")
        yield over(OF_VALUES, f"{keys} ORDER BY f, id")
        yield over(OF_FRAMES, keys or "PARTITION BY 1")
    for rows in ROWS:
        yield over(OF_VALUES + OF_FRAMES, f"PARTITION BY b ORDER BY f, id ROWS BETWEEN {rows}")
    for order in RANGES:
        yield over(OF_FRAMES, f"ORDER BY {order}")
    for grouping in GROUPINGS:
        values = "k, b, grouping(b), grouping_id(), count(*), sum(m)"
        yield f"SELECT {values} FROM u GROUP BY {grouping}"
    for values, rest in product(AGGREGATES, ["t GROUP BY k", "e"]):
        yield f"SELECT {values} FROM {rest}"
    yield from OTHERS


def plain(value):
    """A value as JSON holds it. Engines may differ in a number's type and a float's last bits."""
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = round(float(value), 9)
        return int(number) if number.is_integer() else number
    return str(value) if isinstance(value, date) else value


def rows_of(table):
    return sorted(plain(referee.rows_of(table)), key=repr)


def record():
    spark = session()
    for name, table in TABLES.items():
        spark.createDataFrame(table).createOrReplaceTempView(name)
    answers = ([query, rows_of(spark.sql(query).toArrow())] for query in queries())
    lines = [{"spark": spark.version}, *answers]
    RECORDED.write_text("".join(json.dumps(line, separators=",:") + "\n" for line in lines))
    texts = spark.createDataFrame(list(enumerate(AWKWARD_TEXT)), "n long, text string").coalesce(1)
    for name, options in {"backslashes": {}, "doubled_quotes": {"escape": '"'}}.items():
        with tempfile.TemporaryDirectory() as folder:
            texts.write.csv(folder, mode="overwrite", header=True, **options)
            shutil.copy(next(Path(folder).glob("part-*")), CSV_FOLDER / f"{name}.csv")
    spark.stop()


def recorded():
    """Each is a query, and its rows."""
    return list(map(json.loads, RECORDED.read_text().splitlines()[1:]))


if __name__ == "__main__":
    record()
