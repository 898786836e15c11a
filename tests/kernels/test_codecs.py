import dataclasses
import datetime as dt
import enum
import itertools
import math
import pickle
import re
from collections import Counter, OrderedDict, deque, namedtuple
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrfast.errors import KeyTypeError
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.keys import desc, encode_key, keys_as_strings, strings_as_keys
from mrfast.kernels.objects.pairs import decode_pairs, encode_pairs
from mrfast.kernels.objects.values import (
    encode_value,
    snapshot,
    values_as_strings,
)
from mrfast.kernels.text.render import render_text

Point = namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED BLUE")
Level = enum.IntEnum("Level", "LOW HIGH")
Mood = enum.StrEnum("Mood", "GLAD")


@dataclasses.dataclass(frozen=True, order=True)
class Version:
    major: int
    note: str = dataclasses.field(default="", compare=False)


EDGES = [sign * (2**power + step) for power in (0, 53, 63, 64, 1024) for step in (-1, 0, 1, 2)
         for sign in (1, -1)]  # fmt: skip
zones = st.sampled_from([dt.UTC, dt.timezone(dt.timedelta(hours=5, minutes=30))])
numbers = st.one_of(
    st.integers(),
    st.sampled_from(EDGES),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.booleans(),
)
texts = st.text(st.sampled_from("\0\1\2a\xff\ud800\uffff\U0010ffff"), max_size=4)
ORDERED = {
    "numbers": numbers,
    "texts": texts,
    "bytes": st.lists(st.sampled_from([0, 1, 2, 255]), max_size=4).map(bytes),
    "dates": st.dates(),
    "datetimes": st.datetimes(),
    "aware datetimes": st.datetimes(timezones=zones),
    "times": st.times(),
    "aware times": st.times(timezones=zones),
    "timedeltas": st.timedeltas(),
    "uuids": st.uuids(),
    "dataclasses": st.builds(Version, st.integers(-2, 2), texts),
    "tuples": st.lists(st.tuples(texts, numbers), max_size=2).map(tuple),
    "lists": st.lists(numbers, max_size=3),
}
scalars = st.one_of(st.none(), st.floats(), st.sampled_from(Colour), *ORDERED.values())
keys = st.recursive(
    scalars,
    lambda parts: st.one_of(st.tuples(parts, parts), st.builds(Point, parts, parts)),
    max_leaves=4,
)
values = st.recursive(
    st.one_of(scalars, st.fractions(), st.sets(st.integers(0, 7)), st.just(frozenset("a"))),
    lambda parts: st.one_of(st.lists(parts), st.tuples(parts), st.dictionaries(texts, parts)),
    max_leaves=6,
)


def order(a, b):
    return (a > b) - (a < b)


@pytest.mark.parametrize("kind", ORDERED)
@given(data=st.data())
def test_keys_compare_as_in_python(kind, data):
    a, b = data.draw(ORDERED[kind]), data.draw(ORDERED[kind])
    assert order(encode_key(a), encode_key(b)) == order(a, b)
    assert order(encode_key((a, 1)), encode_key((b, 0))) == order((a, 1), (b, 0))
    assert order(encode_key((desc(a), 1)), encode_key((desc(b), 0))) == order((b, 1), (a, 0))


def test_neighbouring_numbers_of_every_type_compare_exactly():
    floats = [float(edge) for edge in EDGES if abs(edge) < 1e308] + [0.1, -0.0, math.inf, 5e-324]
    fractional = [Decimal(f"{edge}.5") for edge in EDGES]
    odd = [Decimal(text) for text in ("0.1", "0.10", "1e-400", "-1e-400", "-inf", "1e999999")]
    everything = [*EDGES, *floats, *map(Decimal, EDGES + floats), *fractional, *odd]
    for (a, a_key), (b, b_key) in itertools.combinations(
        [(number, encode_key(number)) for number in everything], 2
    ):
        assert order(a_key, b_key) == order(a, b), (a, b)


@pytest.mark.parametrize(
    "equal",
    [
        [1, 1.0, True, Decimal("1.00"), Level.LOW, np.int8(1), np.float32(1), np.bool_(True)],
        [0, 0.0, -0.0, Decimal("-0")],
        [math.nan, -math.nan, Decimal("NaN"), np.float64("nan")],
        ["glad", Mood.GLAD, np.str_("glad")],
        [(1, 2), Point(1.0, 2)],
        [frozenset([1, "a", (2,)]), frozenset([(2.0,), "a", True])],
        [dt.datetime(2020, 1, 2), *(np.datetime64("2020-01-02", unit) for unit in ("s", "ns"))],
    ],
)
def test_equal_keys_have_one_encoding(equal):
    assert len({encode_key(key) for key in equal}) == 1
    assert len({encode_key([key]) for key in equal}) == 1


def test_types_have_one_order_alone_and_nested():
    ascending = [None, "", "\U0010ffff", -math.inf, math.inf, math.nan, b"", (), [], Colour.RED]
    for wrap in (lambda key: key, lambda key: (key,)):
        encoded = [encode_key(wrap(key)) for key in ascending]
        assert encoded == sorted(set(encoded))


@pytest.mark.parametrize("key", [{}, set(), Fraction(1, 2), 1j, (1, object()), bytearray()])
def test_other_keys_are_refused_by_name(key):
    culprit = key[1] if isinstance(key, tuple) else key
    with pytest.raises(KeyTypeError, match=type(culprit).__name__):
        encode_key(key)


def test_a_key_that_holds_itself_is_refused():
    key = []
    key.append(key)
    with pytest.raises(KeyTypeError, match="nested"):
        encode_key(key)


@given(st.lists(st.tuples(keys, values), max_size=5), st.sampled_from([1, 1 << 20]))
def test_pairs_come_back_with_their_types(pairs, nbytes):
    decoded = [pair for batch in encode_pairs(pairs, nbytes) for pair in decode_pairs(batch)]
    assert repr(decoded) == repr(pairs)


@pytest.mark.parametrize("number", [*EDGES, 127, 128, -32769, 32768, 2**31, -(2**31) - 1])
def test_integers_at_the_edges_of_their_widths(number):
    (batch,) = encode_pairs([(number, number)], 1)
    assert repr(list(decode_pairs(batch))) == repr([(number, number)])


def test_values_that_are_cyclic_deep_or_subclassed():
    cyclic, doubled = [1], []
    cyclic.append(cyclic)
    for _ in range(100):
        doubled = [doubled, doubled]
    copy = snapshot(cyclic)
    assert copy[1] is copy is not cyclic
    assert len(encode_value(doubled)) < 2000
    assert repr(snapshot([OrderedDict(a=1), Level.LOW])) == repr([OrderedDict(a=1), Level.LOW])


@given(st.lists(texts), st.booleans())
def test_native_strings_encode_as_objects_do(strings, text):
    raw = [string.encode(errors="surrogatepass") for string in strings]
    objects = strings if text else raw
    keys, values = strings_as_keys(Column(raw), text), Column(map(encode_value, objects))
    assert keys.to_list() == list(map(encode_key, objects))
    assert keys_as_strings(keys, text).to_list() == values_as_strings(values, text).to_list() == raw
    assert keys_as_strings(Column([encode_key(None)]), text) is None
    assert values_as_strings(Column([encode_value(7)]), text) is None


@given(st.lists(st.tuples(st.text(), st.integers(-(2**63), 2**63 - 1) | st.text())))
def test_pairs_are_rendered_with_a_tab(pairs):
    expected = "".join(f"{key}\t{value}\n" for key, value in pairs).encode()
    assert b"".join(map(bytes, render_text(pairs, 20))) == expected


@dataclasses.dataclass
class Node:
    label: object
    links: list


@dataclasses.dataclass(slots=True)
class Slotted:
    label: object


@pytest.mark.parametrize(
    "value",
    [
        Node(Point(Colour.RED, Decimal("1.10")), [Version(1), Slotted(2), 2**200, -(2**63) - 1]),
        dt.datetime(2020, 1, 2, fold=1, tzinfo=dt.timezone(dt.timedelta(hours=1), "here")),
        [deque([1], 3), Counter("aab"), re.compile("a", re.I), range(3), 1j, bytearray(b"a")],
        (np.arange(6).reshape(2, 3).T, np.float32(0.1), ValueError("why", 2), Ellipsis),
        {Point: len, "kind": type(None), "method": "a".upper.__name__},
    ],
)
def test_instances_come_back_as_pickle_gives_them(value):
    assert repr(snapshot(value)) == repr(pickle.loads(pickle.dumps(value))) == repr(value)


@pytest.mark.parametrize("others", [0, 20])
@pytest.mark.parametrize("shared", [[], {}, set(), Node(0, []), deque()])
def test_an_object_that_a_value_holds_twice_stays_one_object(shared, others):
    copy = snapshot(([[] for _ in range(others)], shared, Node(shared, [])))
    assert copy[1] is copy[2].label is not shared
