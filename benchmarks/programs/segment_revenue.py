"""Join orders to 200,000 customers, and sum the revenue by segment and year of signing up."""

import mrfast
from benchmarks.answers import Amounts
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import CUSTOMERS, ORDERS

INPUTS = [ORDERS, CUSTOMERS]
ANSWER = Amounts.read
IN_TUPLEX = True


def parse_order(line):
    try:
        fields = line.split("\t")
        yield int(fields[2]), int(fields[8]) * float(fields[9])
    except (IndexError, ValueError):
        pass  # The header, or a bad row.


def parse_customer(line):
    customer_id, segment, signed_up = line.split("\t")
    if customer_id.isdigit():
        yield int(customer_id), (segment, signed_up[:4])


def by_cohort(joined):
    _, (amount, cohort) = joined
    return cohort, amount


def format_revenue(item):
    (segment, year), revenue = item
    return f"{segment}\t{year}\t{revenue:.2f}"


def with_mrfast(run):
    orders = mrfast.read_text(run.inputs[0]).flat_map(parse_order)
    customers = mrfast.read_text(run.inputs[1]).flat_map(parse_customer)
    revenue = orders.join(customers).map(by_cohort).reduce_by_key(lambda a, b: a + b)
    revenue.map(format_revenue).write_text(run.output)


def with_pyspark(run):
    # An RDD's join always shuffles both sides, so an expert broadcasts the small one by hand.
    orders = spark_lines_by_core(run, 0).flatMap(parse_order)
    table = spark_lines_by_core(run, 1).flatMap(parse_customer).collectAsMap()
    customers = run.engine.broadcast(table)
    known = orders.filter(lambda order: order[0] in customers.value)
    joined = known.map(lambda order: (order[0], (order[1], customers.value[order[0]])))
    revenue = joined.map(by_cohort).reduceByKey(lambda a, b: a + b)
    revenue.map(format_revenue).saveAsTextFile(run.output)


SQL = """
SELECT segment, year(signed_up) AS year, printf('%.2f', sum(quantity * price))
FROM orders JOIN customers USING (customer_id)
WHERE quantity * price IS NOT NULL GROUP BY segment, year
"""
