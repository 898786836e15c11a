"""The products most often bought with each product, from JSON events: a Job that sums Counters."""

import json
from collections import Counter
from itertools import permutations

import mrfast
from benchmarks.idioms import spark_job, spark_save_pairs
from benchmarks.program_inputs import EVENTS

INPUTS = [EVENTS]


class BoughtTogether(mrfast.Job):
    suggestions = 5

    def mapper(self, _, line):
        try:
            event = json.loads(line)
        except json.JSONDecodeError:
            return
        if event.get("type") != "purchase":
            return
        basket = {item["sku"] for item in event.get("items", [])}
        for sku, other in permutations(basket, 2):
            yield sku, {other: 1}

    def combiner(self, sku, tallies):
        yield sku, self.add_up(tallies)

    def reducer(self, sku, tallies):
        ranked = sorted(self.add_up(tallies).items(), key=lambda pair: (-pair[1], pair[0]))
        yield sku, ",".join(f"{other}:{count}" for other, count in ranked[: self.suggestions])

    @staticmethod
    def add_up(tallies):
        total = Counter()
        for tally in tallies:
            total.update(tally)
        return total


def with_mrfast(run):
    BoughtTogether().apply(run.input).write_text(run.output)


def with_pyspark(run):
    spark_save_pairs(run, spark_job(run, BoughtTogether()))


SQL = """
SELECT sku, array_to_string(min_by(other || ':' || times, (-times, other), 5), ',')
FROM (SELECT sku, other, count(*) AS times
      FROM (SELECT sku, unnest(basket) AS other
            FROM (SELECT unnest(basket) AS sku, basket
                  FROM (SELECT list_distinct([item.sku FOR item IN items]) AS basket
                        FROM events WHERE type = 'purchase')))
      WHERE sku <> other GROUP BY sku, other)
GROUP BY sku
"""
