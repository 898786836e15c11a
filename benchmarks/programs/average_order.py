"""The average order by country and category, from TSV with a header and bad rows."""

import mrfast
from benchmarks.answers import Amounts
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import ORDERS

INPUTS = [ORDERS]
ANSWER = Amounts.read
IN_TUPLEX = True


def is_not_header(line):
    return not line.startswith("order_id")


def parse_order(line):
    fields = line.split("\t")
    try:
        amount = int(fields[8]) * float(fields[9])
    except (IndexError, ValueError):
        return []
    return [((fields[6], fields[7]), (amount, 1))]


def add_pairs(a, b):
    return a[0] + b[0], a[1] + b[1]


def format_average(item):
    (country, category), (total, count) = item
    return f"{country}\t{category}\t{count}\t{total / count:.2f}"


def with_mrfast(run):
    orders = mrfast.read_text(run.input).filter(is_not_header).flat_map(parse_order)
    orders.reduce_by_key(add_pairs).map(format_average).write_text(run.output)


def with_pyspark(run):
    orders = spark_lines_by_core(run).filter(is_not_header).flatMap(parse_order)
    orders.reduceByKey(add_pairs).map(format_average).saveAsTextFile(run.output)


SQL = """
SELECT country, category, count(*), printf('%.2f', avg(quantity * price))
FROM orders WHERE quantity * price IS NOT NULL GROUP BY country, category
"""
