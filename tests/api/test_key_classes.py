"""Keys of users' own classes: they compare as Python compares them, or they are refused."""

import enum
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import date
from operator import add
from typing import NamedTuple

import pytest

import mrfast
from mrfast import KeyTypeError, desc, parallelize
from tests import oracle
from tests.processes import environment
from tests.support import bag


def backwards(self, other):
    return repr(self) > repr(other)


def always_equal(self, other):
    return True


def keys_with(**methods):
    """Two keys of each kind of class that can define these methods."""
    members = {"__hash__": lambda self: 0, **methods}

    def dataclass_of(*bases):
        return dataclass(frozen=True)(
            type("Box", bases, {"__annotations__": {"n": int}, **members})
        )

    def subclass(base):
        return type(f"My{base.__name__}", (base,), members)

    mixin = type("Mixin", (), members)
    return {
        "dataclass": list(map(dataclass_of(), [1, 2])),
        "named tuple": list(map(subclass(NamedTuple("Row", [("n", int)])), [1, 2])),
        "str": list(map(subclass(str), "ab")),
        "date": [subclass(date)(2020, 1, day) for day in (1, 2)],
        "str enum": list(enum.Enum("Grade", {"A": "a", "B": "b"}, type=subclass(str))),
        "flag": list(enum.Flag("Mode", ["READ", "WRITE"], type=mixin)),
    }


def one_each(keys):
    return parallelize(keys).map(lambda key: (key, 1))


SORTS = {
    "sort": lambda keys: parallelize(keys).sort().collect(),
    "reverse": lambda keys: parallelize(keys).sort(reverse=True).collect(),
    "nested": lambda keys: parallelize(keys).sort(lambda key: (0, desc(key))).collect(),
    "top": lambda keys: parallelize(keys).top(1),
    "after a shuffle": lambda keys: one_each(keys).reduce_by_key(add).sort_by_key().collect(),
    "values": lambda keys: parallelize(enumerate(keys)).group_by_key(sort_by=lambda k: k).collect(),
    "job": lambda keys: mrfast.map_reduce(one_each(keys), None, lambda *pair: [pair]).collect(),
}


@pytest.mark.parametrize("kind", keys_with())
def test_a_key_with_its_own_equality_is_refused(default_engine, kind):
    with pytest.raises(KeyTypeError, match="__eq__"):
        parallelize(keys_with(__eq__=always_equal)[kind]).distinct().collect()


@pytest.mark.parametrize("kind", keys_with())
def test_a_key_with_its_own_order_can_be_grouped_but_not_sorted(default_engine, kind):
    keys = keys_with(__lt__=backwards)[kind]
    assert bag(parallelize(keys * 3).frequencies()) == bag((key, 3) for key in keys)
    assert one_each(keys * 2).group_by_key(sort_by=abs).values().collect() == [[1, 1]] * 2
    for sort in SORTS.values():
        with pytest.raises(KeyTypeError, match="__lt__"):
            sort(keys)


def test_an_enum_sorts_in_its_own_order(engine):
    class Size(enum.Enum):
        SMALL, MEDIUM, LARGE = 1, 2, 3

        def __lt__(self, other):
            return self.value < other.value

    sizes = [Size.MEDIUM, Size.LARGE, Size.SMALL] * 2
    assert parallelize(sizes).sort().collect() == sorted(sizes)
    assert parallelize(sizes).top(1) == [Size.LARGE]


def test_a_dataclass_is_compared_by_the_fields_that_its_equality_uses(default_engine):
    @dataclass(frozen=True)
    class Item:
        code: int
        note: str = field(compare=False)

    @dataclass(frozen=True, eq=False)
    class PricedItem(Item):
        price: int

    items = [Item(1, "a"), Item(1, "b"), PricedItem(1, "", 5), PricedItem(1, "", 6)]
    assert bag(parallelize(items).distinct()) == bag(set(items))


def test_a_dataclass_that_is_compared_by_identity_is_refused(default_engine):
    @dataclass(frozen=True, eq=False)
    class Token:
        text: str

    with pytest.raises(KeyTypeError, match="Token cannot be a key"):
        parallelize([Token("a"), Token("a")]).distinct().collect()


class Cat:
    class Kind(enum.Enum):
        WILD = 1


class Dog:
    class Kind(enum.Enum):
        WILD = 1


def test_classes_of_one_name_are_kept_apart(engine):
    keys = [Cat.Kind.WILD, Dog.Kind.WILD, *(enum.Enum("Kind", ["WILD"]).WILD for _ in range(2))]
    assert dict(parallelize(keys * 2).frequencies().collect()) == dict.fromkeys(keys, 2)


def test_placement_does_not_depend_on_what_was_sent_before(tmp_path):
    script = """
import enum, sys, mrfast
for _ in range(int(sys.argv[1])):
    mrfast.broadcast(type("Unrelated", (), {}))
Letter = enum.Enum("Letter", list("abcdefghijkl"))
placed = mrfast.parallelize((letter, 0) for letter in Letter).partition_by(5).keys()
print(placed.map_partitions(lambda keys: [sorted(key.name for key in keys)]).collect())
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script, count], env=environment())
        for count in "03"
    )
    assert first == second


class Point(NamedTuple):
    x: int
    y: int


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
@pytest.mark.parametrize("left_is_large", [False, True])
def test_a_joined_row_has_its_left_key_whatever_the_strategy(engine, how, left_is_large):
    def forms(n):
        return [Point(n, 1), (n, 1), (float(n), True)]

    small = [(key, "small") for n in (0, 1, -1) for key in forms(n)]
    large = [(key, "large") for n in [0] * 150 + [*range(1, 150)] for key in forms(n)[::-1]]
    left, right = (large, small) if left_is_large else (small, large)
    for partitions in (None, 3):
        joined = parallelize(left).join(parallelize(right), how, partitions)
        assert bag(joined) == bag(oracle.join(left, right, how))
