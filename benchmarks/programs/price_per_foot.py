"""The median price per square foot by city and bedrooms, with a dataclass for each listing."""

import csv
import re
import statistics
from dataclasses import dataclass

import mrfast
from benchmarks.answers import Amounts
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import LISTINGS

INPUTS = [LISTINGS]
ANSWER = Amounts.read
WRITTEN_AFTER_TUNING = True

FACTS = re.compile(r"(?P<beds>\d+) bds, \d+ ba, (?P<area>[\d,]+) sqft")
MIN_LISTINGS = 3


@dataclass
class Listing:
    kind: str
    city: str
    price: int
    bedrooms: int
    area: int

    @property
    def price_per_foot(self) -> float:
        return self.price / self.area

    @property
    def market(self) -> tuple[str, str]:
        return self.city, "4+" if self.bedrooms >= 4 else str(self.bedrooms)


def parse_listing(line: str) -> Listing | None:
    row = next(csv.reader([line]))
    if len(row) != 9:
        return None
    _, kind, _, city, price, facts, *_ = row
    match = FACTS.search(facts)
    if match is None:
        return None
    return Listing(
        kind=kind,
        city=city,
        price=int(price),
        bedrooms=int(match["beds"]),
        area=int(match["area"].replace(",", "")),
    )


def is_open_market(listing: Listing | None) -> bool:
    return listing is not None and listing.kind != "Foreclosure"


def by_market(listing: Listing):
    return listing.market, listing.price_per_foot


def summarize(group):
    (city, bedrooms), values = group
    prices = list(values)
    if len(prices) >= MIN_LISTINGS:
        yield f"{city}\t{bedrooms}\t{len(prices)}\t{statistics.median(prices):.2f}"


def with_mrfast(run):
    listings = mrfast.read_text(run.input).map(parse_listing).filter(is_open_market)
    listings.map(by_market).group_by_key().flat_map(summarize).write_text(run.output)


def with_pyspark(run):
    listings = spark_lines_by_core(run).map(parse_listing).filter(is_open_market)
    listings.map(by_market).groupByKey().flatMap(summarize).saveAsTextFile(run.output)


SQL = r"""
SELECT city, if(parsed.beds::INTEGER >= 4, '4+', parsed.beds) AS bedrooms, count(*),
       printf('%.2f', median(price::BIGINT / replace(parsed.area, ',', '')::INTEGER))
FROM (SELECT city, price,
             regexp_extract(facts, '(\d+) bds, \d+ ba, ([\d,]+) sqft', ['beds', 'area']) AS parsed
      FROM listings WHERE title <> 'Foreclosure')
WHERE parsed.beds <> ''
GROUP BY city, bedrooms HAVING count(*) >= 3
"""
