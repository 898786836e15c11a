"""The records of the folder `version1`, which pins that version of the saved format.

It was written once, by `python tests/pipelines/record_sample.py FOLDER`, and must not be changed.
"""

import datetime as dt
import enum
import sys
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import mrfast

Point = namedtuple("Point", "x y")
Colour = enum.IntEnum("Colour", "RED GREEN")


@dataclass(frozen=True)
class Order:
    item: str
    at: Point


RECORDS = [
    [0, 127, 128, -1, 70_000, -(2**40), 2**70, 1.5, None, False, True],
    ["", "naïve \ud800", b"\0\xff", (1, ("a",)), [[]], {7}, frozenset([8]), {"k": [1]}],
    [],
    [dt.date(2024, 2, 29), dt.datetime(2024, 2, 29, 1, 2, 3, 4), Decimal("1.10"), Fraction(1, 3)],
    [Point(1, 2), Order("tea", Point(3, 4)), Colour.GREEN, mrfast.desc(5)],
    [OrderedDict(a=1), OrderedDict(b=Point(5, 6), c=mrfast.desc("d"))],
]

if __name__ == "__main__":
    mrfast.parallelize(RECORDS, len(RECORDS)).flat_map(iter).save(sys.argv[1])
