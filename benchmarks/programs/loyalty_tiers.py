"""Each customer's spending and loyalty tier, with money as Decimal and a class for the totals."""

from datetime import datetime
from decimal import Decimal, InvalidOperation

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import ORDER_COLUMNS, ORDERS

INPUTS = [ORDERS]

TIERS = [("platinum", 5000), ("gold", 1500), ("silver", 500)]


class Account:
    def __init__(self):
        self.orders = 0
        self.spent = Decimal("0.00")
        self.last_order = datetime.min

    def add(self, order):
        self.orders += 1
        self.spent += order["total"]
        self.last_order = max(self.last_order, order["placed"])
        return self

    def merge(self, other):
        self.orders += other.orders
        self.spent += other.spent
        self.last_order = max(self.last_order, other.last_order)
        return self

    def tier(self):
        for name, threshold in TIERS:
            if self.spent >= threshold:
                return name
        return "basic"


def read_order(line):
    row = dict(zip(ORDER_COLUMNS, line.split("\t"), strict=False))
    try:
        order = {
            "total": Decimal(row["price"]) * int(row["quantity"]),
            "placed": datetime.fromisoformat(row["time"]),
        }
    except (KeyError, ValueError, InvalidOperation):
        return
    yield int(row["customer_id"]), order


def statement(item):
    customer, account = item
    last_order = account.last_order.strftime("%Y-%m-%d %H:%M")
    return "\t".join(
        map(str, [customer, account.tier(), account.orders, account.spent, last_order])
    )


def with_mrfast(run):
    orders = mrfast.read_text(run.input).flat_map(read_order)
    accounts = orders.aggregate_by_key(Account(), Account.add, Account.merge)
    accounts.map(statement).write_text(run.output)


def with_pyspark(run):
    orders = spark_lines_by_core(run).flatMap(read_order)
    accounts = orders.aggregateByKey(Account(), Account.add, Account.merge)
    accounts.map(statement).saveAsTextFile(run.output)


SQL = """
SELECT customer_id,
       CASE WHEN spent >= 5000 THEN 'platinum' WHEN spent >= 1500 THEN 'gold'
            WHEN spent >= 500 THEN 'silver' ELSE 'basic' END,
       placed, spent, strftime(last_order, '%Y-%m-%d %H:%M')
FROM (SELECT customer_id, count(*) AS placed, sum(price::DECIMAL(12, 2) * quantity) AS spent,
             max(time::TIMESTAMP) AS last_order
      FROM orders WHERE price IS NOT NULL AND quantity IS NOT NULL GROUP BY customer_id)
"""
