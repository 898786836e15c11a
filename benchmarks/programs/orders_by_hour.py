"""A histogram of orders by region and local hour, with namedtuples and a broadcast table."""

from collections import namedtuple

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import ORDERS

INPUTS = [ORDERS]
IN_TUPLEX = True
WRITTEN_AFTER_TUNING = True

Order = namedtuple("Order", "id time customer name email phone country category quantity price")

# Each country's region, and its hours ahead of UTC.
ZONES = {
    "US": ("Americas", -5),
    "CA": ("Americas", -5),
    "BR": ("Americas", -3),
    "GB": ("Europe", 0),
    "DE": ("Europe", 1),
    "FR": ("Europe", 1),
    "ES": ("Europe", 1),
    "JP": ("Asia-Pacific", 9),
    "AU": ("Asia-Pacific", 10),
}


def is_order(fields):
    return len(fields) == len(Order._fields) and fields[0] != "order_id"


def local_hour(order, zones):
    region, offset = zones.get(order.country, ("Other", 0))
    hour = int(order.time.split()[1].split(":")[0])
    return region, (hour + offset) % 24


def format_bar(item):
    (region, hour), count = item
    return f"{region}\t{hour:02d}:00\t{count}\t{'#' * (count // 1000)}"


def with_mrfast(run):
    zones = mrfast.broadcast(ZONES)
    rows = mrfast.read_text(run.input).map(lambda line: line.split("\t"))
    orders = rows.filter(is_order).map(lambda fields: Order(*fields))
    hours = orders.map(lambda order: (local_hour(order, zones.value), 1))
    hours.reduce_by_key(lambda x, y: x + y).map(format_bar).write_text(run.output)


def with_pyspark(run):
    zones = run.engine.broadcast(ZONES)
    rows = spark_lines_by_core(run).map(lambda line: line.split("\t"))
    orders = rows.filter(is_order).map(lambda fields: Order(*fields))
    hours = orders.map(lambda order: (local_hour(order, zones.value), 1))
    hours.reduceByKey(lambda x, y: x + y).map(format_bar).saveAsTextFile(run.output)


SQL = f"""
SELECT coalesce(region, 'Other') AS area,
       printf('%02d:00', (utc_hour::INTEGER + coalesce(ahead, 0) + 24) % 24) AS hour,
       sum(n), repeat('#', (sum(n) // 1000)::BIGINT)
FROM (SELECT country, time[12:13] AS utc_hour, count(*) AS n FROM orders GROUP BY ALL)
LEFT JOIN (VALUES {", ".join(str((country, *zone)) for country, zone in ZONES.items())})
     AS zones(country, region, ahead) USING (country)
GROUP BY area, hour
"""
