"""The promises on key equality, key types, key order, values and arithmetic."""

import datetime as dt
import enum
import random
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
from operator import add, itemgetter
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import mrfast
from mrfast import desc, parallelize
from tests import oracle
from tests.support import bag


class Colour(enum.Enum):
    RED = 2
    GREEN = 1


class Level(enum.IntEnum):
    LOW = 1


class Point(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True, order=True)
class Version:
    major: int
    label: str


@dataclass
class Mutable:
    field: int


EAST = dt.timezone(dt.timedelta(hours=2))

EQUAL_KEYS = [
    [None, None],
    [1, 1.0, True, Decimal("1.00"), np.int32(1), np.float32(1), np.True_, Level.LOW],
    [0.0, -0.0, 0, False],
    [nan, -nan, np.float32("nan"), Decimal("NaN")],
    [(nan, None), (float("nan"), None)],
    [0.1],
    [Decimal("0.1"), Decimal("0.10")],
    [2**53, 2.0**53],
    [2**53 + 1, np.int64(2**53 + 1)],
    [2**64, 2.0**64, Decimal(2**64)],
    [2**64 + 1],
    [10**400],
    [inf, Decimal("Infinity")],
    ["1", np.str_("1")],
    [b"1"],
    [""],
    ["\0"],
    ["\ud800"],
    [()],
    [(1, 2), Point(1, 2), (1.0, 2)],
    [[1, 2], [True, 2.0]],
    [frozenset([1, 2]), frozenset([2, 1.0])],  # A str's place in a set differs from run to run.
    [dt.date(2020, 1, 1)],
    [
        dt.datetime(2020, 1, 1),
        *(np.datetime64("2020", unit) for unit in ["Y", "M", "D", "s", "ns"]),
    ],
    [np.datetime64("12020-01-01"), np.datetime64("12020-01-01T00:00:00")],
    [np.datetime64(1, "ns"), np.datetime64(1000, "ps"), pd.Timestamp(1)],
    [np.datetime64(1001, "ps")],
    [np.datetime64("NaT", "D"), np.datetime64("NaT", "ns"), pd.NaT],
    [dt.datetime(2020, 1, 1, 2, tzinfo=EAST), dt.datetime(2020, 1, 1, tzinfo=dt.UTC)],
    [dt.time(1)],
    [dt.timedelta(days=1), dt.timedelta(hours=24), np.timedelta64(1, "D")],
    [np.timedelta64(2, "W"), np.timedelta64(1, "14D"), np.timedelta64(14 * 86400 * 10**9, "ns")],
    [np.timedelta64(1, "Y"), np.timedelta64(12, "M")],
    [UUID(int=1)],
    [Colour.GREEN, Colour.GREEN],
    [Version(1, "a"), Version(1.0, "a")],
]

ASCENDING = {
    "numbers": [None, -inf, -(10**30), -1.5, 0, Decimal("0.1"), 0.1, True, 2**63, 1e300, inf, nan],
    "str": [None, "", "\0", "A", "a", "a\0", "a\0b", "ab", "é", "\ud800", "\uffff", "😀"],
    "bytes": [b"", b"\0", b"\0\0", b"\1", b"a", b"\xff", b"\xff\xff"],
    "tuples": [(), (None,), (1,), (1, None), (1, ""), (1, "a"), (1, "a", 0), (1.5,), (2, (1,))],
    "dates": [None, dt.date.min, dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date.max],
    "moments": [dt.datetime(2020, 1, 1, 1, tzinfo=EAST), dt.datetime(2020, 1, 1, tzinfo=dt.UTC)],
    "durations": [dt.timedelta.min, dt.timedelta(0), dt.timedelta.resolution, dt.timedelta.max],
    "datetime64": [
        *map(np.datetime64, ["2019-12-31T23", "2020", "2020-01-01T01", "2020-02", "NaT"])
    ],
    "dataclasses": [Version(1, "b"), Version(2, "a"), Version(10, "a")],
}

VALUES = [
    *(None, True, 0, -0.0, nan, 2**63, -(2**63), 2**64, "", "é\ud800", b"\0", bytearray(b"a"), 1j),
    *((1, (2,)), [1, "a", None, [2.0]], {"b": 1, "a": {2: ()}}, {1}, frozenset([1]), range(3)),
    *(Decimal("1.50"), Fraction(1, 3), dt.date.max, dt.datetime(2020, 1, 1, fold=1), Point(1, 2)),
    *(Colour.RED, Mutable(1), OrderedDict(a=1), defaultdict(list), np.int8(1), np.arange(3)),
]

SUMMARIES = {
    "group_by_key": lambda pairs: pairs.group_by_key().map_values(len),
    "secondary sort": lambda pairs: pairs.group_by_key(sort_by=abs).map_values(len),
    "reduce_by_key": lambda pairs: pairs.reduce_by_key(add),
    "python fold": lambda pairs: pairs.reduce_by_key(lambda a, b: b + a),
    "frequencies": lambda pairs: pairs.keys().frequencies(),
    "cogroup": lambda pairs: pairs.cogroup(pairs).map_values(lambda sides: len(sides[1])),
    "job": lambda pairs: mrfast.map_reduce(pairs, None, lambda key, ones: [(key, len(ones))]),
}


@pytest.mark.parametrize("summary", SUMMARIES)
def test_equal_keys_meet_and_a_group_keeps_its_first_key(engine, summary):
    keys = [(key, kind) for kind, equal in enumerate(EQUAL_KEYS) for key in equal] * 3
    random.Random(summary).shuffle(keys)
    expected = [(same[0], len(same)) for same in oracle.group(p[::-1] for p in keys).values()]
    assert bag(SUMMARIES[summary](parallelize((key, 1) for key, _ in keys))) == bag(expected)


def test_equal_numbers_meet_across_batches_and_join_sides(engine):
    ints, floats = (parallelize((kind(n), n) for n in range(10)) for kind in (np.int32, float))
    assert sorted(ints.union(floats).reduce_by_key(add).values()) == list(range(0, 20, 2))
    assert sorted(ints.join(floats).values()) == [(n, n) for n in range(10)]


def test_a_sort_keeps_each_rows_own_key(engine):
    keys = [1.0, True, 1, Decimal("1.0"), 1.0]
    assert repr(parallelize(keys).sort().collect()) == repr(keys)
    assert repr(parallelize(keys).sort(reverse=True).collect()) == repr(keys)


@pytest.mark.parametrize("kind", ASCENDING)
def test_key_order(engine, kind):
    ascending = ASCENDING[kind]
    shuffled = parallelize(random.Random(kind).sample(ascending, len(ascending)))
    assert repr(shuffled.sort().collect()) == repr(ascending)
    assert repr(shuffled.sort(desc).collect()) == repr(ascending[::-1])
    assert repr(shuffled.top(3)) == repr(ascending[::-1][:3])


def test_types_sort_in_one_fixed_order(engine):
    keys = [equal[0] for equal in EQUAL_KEYS]
    forwards, backwards = (parallelize(order).sort().collect() for order in (keys, keys[::-1]))
    assert repr(forwards) == repr(backwards)
    assert forwards[0] is None


def test_desc_reverses_one_part(engine):
    rng = random.Random(1)
    rows = [(rng.choice(["", "a", "ab", "b"]), rng.randrange(9)) for _ in range(300)]
    expected = sorted(sorted(rows, key=itemgetter(1)), key=itemgetter(0), reverse=True)
    assert parallelize(rows).sort(lambda row: (desc(row[0]), row[1])).collect() == expected


@pytest.mark.parametrize("key", [{}, {1}, 1j, Mutable(1), (1, [{}]), np.arange(2)], ids=repr)
def test_another_key_type_is_a_type_error_that_names_it(default_engine, key):
    culprit = "dict" if isinstance(key, tuple) else type(key).__name__
    with pytest.raises(TypeError, match=f"{culprit} cannot be a key"):
        parallelize([(key, 1)]).group_by_key().collect()


def test_values_come_back_intact(engine):
    pairs = parallelize(("key", value) for value in VALUES)
    assert repr(pairs.sort_by_key().values().collect()) == repr(VALUES)
    assert repr(pairs.group_by_key().collect()) == repr([("key", VALUES)])
    assert repr(pairs.group_by_key().flat_map_values(iter).values().collect()) == repr(VALUES)


def test_a_value_that_contains_itself(default_engine):
    loop = []
    loop.append(loop)
    (back,) = parallelize([loop]).repartition(2).collect()
    assert back[0] is back


def test_values_are_sized_iterable_twice_and_a_list_once_collected(engine):
    groups = parallelize((n % 2, n) for n in range(6000)).group_by_key()
    seen = groups.map_values(lambda vs: (isinstance(vs, mrfast.Values), len(vs), sum(vs), sum(vs)))
    assert seen.lookup(0) == [(True, 3000, 8997000, 8997000)]
    assert [type(values) for _, values in groups.collect()] == [list, list]


def test_a_reused_list_is_taken_as_it_was_when_yielded(engine):
    def growing(_):
        items = []
        for number in range(3):
            items.append(number)
            yield "key", items

    snapshots = [[0], [0, 1], [0, 1, 2]]
    pairs = parallelize([None]).flat_map(growing)
    assert pairs.values().collect() == pairs.values().take(3) == snapshots
    assert pairs.values().top(3) == snapshots[::-1]
    assert pairs.values().min() == [0]
    assert pairs.values().reduce(add) == [0, 0, 1, 0, 1, 2]
    assert pairs.group_by_key().collect() == [("key", snapshots)]
    assert pairs.reduce_by_key(add).collect() == [("key", [0, 0, 1, 0, 1, 2])]


def test_integers_never_wrap(engine):
    terms = [("up", 2**62)] * 9 + [("down", -(2**63))] * 9 + [("back", 2**63), ("back", -1)]
    totals = dict(parallelize(terms, 2).reduce_by_key(add).collect())
    assert totals == {"up": 9 * 2**62, "down": -9 * 2**63, "back": 2**63 - 1}


def test_local_classes_are_keys_and_values(engine):
    class Suit(enum.Enum):
        HEARTS, SPADES = 1, 2

    @dataclass(frozen=True)
    class Card:
        suit: Suit

    cards = [Card(suit) for suit in Suit] * 4
    made_in_driver = parallelize(cards)
    made_in_workers = parallelize([1, 2] * 4).map(lambda number: Card(Suit(number)))
    counts = made_in_driver.union(made_in_workers).frequencies().cache()
    assert dict(counts.collect()) == dict.fromkeys(cards, 8)
    assert counts.lookup(Card(Suit.HEARTS)) == [8]


def test_an_importable_class_that_the_driver_has_used_as_a_key(default_engine):
    versions = [Version(1, "a"), Version(2, "a")]
    assert parallelize(versions).top(1) == versions[1:]
    assert parallelize(versions * 9).distinct().sort().collect() == versions
