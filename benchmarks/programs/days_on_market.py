"""Days from listing to sale by city and month, from quoted CSV with a header and bad rows."""

import csv
from datetime import datetime

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import LISTINGS

INPUTS = [LISTINGS]


def parse_sales(lines):
    for row in csv.reader(lines):
        if len(row) != 9 or row[0] == "id":
            continue
        try:
            listed = datetime.strptime(row[6], "%m/%d/%Y")
            sold = datetime.strptime(row[7], "%Y-%m-%d")
        except ValueError:
            continue
        days = (sold - listed).days
        yield (row[3], sold.strftime("%Y-%m")), (1, days, days)


def merge(a, b):
    return a[0] + b[0], a[1] + b[1], max(a[2], b[2])


def format_row(item):
    (city, month), (sales, total_days, longest) = item
    return "\t".join([city, month, str(sales), str(total_days // sales), str(longest)])


def with_mrfast(run):
    sales = mrfast.read_text(run.input).map_partitions(parse_sales)
    sales.reduce_by_key(merge).map(format_row).write_text(run.output)


def with_pyspark(run):
    sales = spark_lines_by_core(run).mapPartitions(parse_sales)
    sales.reduceByKey(merge).map(format_row).saveAsTextFile(run.output)


SQL = """
SELECT city, strftime(month, '%Y-%m'), count(*), sum(days) // count(*), max(days)
FROM (SELECT city, date_trunc('month', sold) AS month,
             sold - try_strptime(listed, '%m/%d/%Y')::DATE AS days FROM listings)
WHERE days IS NOT NULL GROUP BY city, month
"""
