"""Units and revenue for each product and platform, from the items nested in JSON events."""

import json

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import EVENTS

INPUTS = [EVENTS]


def parse_event(line):
    try:
        return json.loads(line)
    except json.JSONDecodeError:
        return None


def is_purchase(event):
    return event is not None and event["type"] == "purchase"


def items_sold(event):
    platform = event.get("device", {}).get("os", "unknown")
    return [
        ((item["sku"], platform), (item["quantity"], item["quantity"] * item["cents"]))
        for item in event["items"]
    ]


def add_sales(a, b):
    return a[0] + b[0], a[1] + b[1]


def format_sales(pair):
    (sku, platform), (units, cents) = pair
    return f"{sku}\t{platform}\t{units}\t{cents / 100:.2f}"


def with_mrfast(run):
    purchases = mrfast.read_text(run.input).map(parse_event).filter(is_purchase)
    sales = purchases.flat_map(items_sold).reduce_by_key(add_sales)
    sales.map(format_sales).write_text(run.output)


def with_pyspark(run):
    purchases = spark_lines_by_core(run).map(parse_event).filter(is_purchase)
    sales = purchases.flatMap(items_sold).reduceByKey(add_sales)
    sales.map(format_sales).saveAsTextFile(run.output)


SQL = """
SELECT item.sku, platform, sum(item.quantity), printf('%.2f', sum(item.quantity * item.cents) / 100)
FROM (SELECT unnest(items) AS item, coalesce(device.os, 'unknown') AS platform
      FROM events WHERE type = 'purchase')
GROUP BY item.sku, platform
"""
