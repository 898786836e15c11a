"""Seeded tables, and the comparison of results whatever their order."""

import datetime
import math
import random
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa

import mrfast

DAY = datetime.date(1969, 12, 25)
NOON = datetime.datetime(1970, 1, 1, 12)
TEXTS = [
    "",
    "a",
    "a\0",
    "a\0b",
    "a\1",
    "a\2",
    "ab",
    "b",
    "é",
    "日本",
    "long " * 30,
    "x" * 7,
    "x" * 8,
]


def _ends(bits, signed):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    near = [sign * 2**power + step for power in range(bits) for sign in (1, -1) for step in (-1, 0)]
    return sorted({low, high, 0, *(n for n in near if low <= n <= high)})


def _decimals(digits, scale):
    units = [0, 1, -1, 255, 256, 2**63, -(2**63), 2**64 - 1, 2**64, -(2**64), -(2**64) - 1]
    units += [10**digits - 1, 1 - 10**digits]
    return [Decimal(f"{n}e-{scale}") for n in units if abs(n) < 10**digits]


FLOATS = [0.0, 1.5, -1.5, 2.0, -1024.0, math.inf, -math.inf]

FLAT = {
    **{getattr(pa, f"int{bits}")(): _ends(bits, True) for bits in (8, 16, 32, 64)},
    **{getattr(pa, f"uint{bits}")(): _ends(bits, False) for bits in (8, 16, 32, 64)},
    pa.bool_(): [True, False],
    pa.float32(): FLOATS,
    pa.float64(): [*FLOATS, 5e-324, -1e308],
    pa.decimal128(9, 2): _decimals(9, 2),
    pa.decimal128(38, 4): _decimals(38, 4),
    pa.decimal256(70, 4): _decimals(70, 4),
    pa.string(): TEXTS,
    pa.large_string(): TEXTS,
    pa.binary(): [text.encode() for text in TEXTS] + [b"\xff", b"\xff\xff", b"\xfe\0", b"\0" * 20],
    pa.binary(3): [b"\0\0\0", b"\0\1\2", b"abc", b"\xff\xff\xff"],
    pa.date32(): [DAY + datetime.timedelta(days) for days in (0, 7, 8, 20000)],
    pa.timestamp("us"): [NOON + datetime.timedelta(days) for days in (-400, 0, 1, 20000)],
    pa.timestamp("ms", "UTC"): [NOON.replace(year=y, tzinfo=datetime.UTC) for y in (1960, 2030)],
    pa.time32("s"): [datetime.time(0), datetime.time(23, 59)],
    pa.duration("us"): [datetime.timedelta(days) for days in (-1, 0, 3)],
    pa.null(): [None],
}
"""Values at the edges of each type's encoding."""

NESTED = {
    pa.list_(pa.int64()): [[], [1], [None, 2, 3], list(range(300))],
    pa.large_list(pa.string()): [[], ["", None], ["abc"] * 3],
    pa.list_(pa.list_(pa.bool_())): [[], [[]], [None, [True, None]], [[False], [True]]],
    pa.list_(pa.float32(), 2): [[1.0, None], [0.5, 2.0]],
    pa.struct([("a", pa.int8()), ("b", pa.list_(pa.string()))]): [
        {"a": None, "b": None},
        {"a": 1, "b": ["x", None]},
    ],
    pa.list_(pa.struct([("a", pa.string())])): [[], [None, {"a": None}, {"a": "z"}]],
    pa.map_(pa.string(), pa.int32()): [[], [("k", 1), ("l", None)]],
}
with suppress(pa.ArrowTypeError):  # Older versions of pyarrow cannot measure a list view.
    if pa.array([[1]], pa.list_view(pa.int8())).nbytes:
        NESTED[pa.list_view(pa.int8())] = [[], [1, None]]


def drawn(rng, kind, count, choices=None, nulls=0.15):
    choices = choices or (FLAT | NESTED)[kind]
    return pa.array(
        [None if rng.random() < nulls else rng.choice(choices) for _ in range(count)], kind
    )


def orders(seed, count, keys=50):
    """An `id` for each row, two keys, and values of several types. All but `id` have nulls."""
    rng = random.Random(seed)
    return pa.table(
        {
            "id": pa.array(range(count), pa.int64()),
            "k": drawn(rng, pa.int64(), count, [n * 1_000_003 - 9 for n in range(keys)], 0.05),
            "s": drawn(rng, pa.string(), count, ["", "a", "b", "ab", "a longer string"]),
            "n": drawn(rng, pa.int32(), count, range(-20, 20)),
            "x": drawn(rng, pa.float64(), count, [n / 4 for n in range(-40, 40)]),
            "d": drawn(
                rng, pa.decimal128(12, 2), count, [Decimal(n) / 100 for n in range(-99, 999)]
            ),
        }
    )


def frame_of(table):
    """In several batches, none of which starts where its buffers do."""
    padded = pa.concat_tables([table.slice(0, 3), table]).combine_chunks().slice(min(3, len(table)))
    return mrfast.from_arrow(pa.Table.from_batches(padded.to_batches(997), table.schema))


def rows(result):
    table = result.to_arrow() if isinstance(result, mrfast.Frame) else result
    table.validate(full=True)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def bag(result):
    listed = result if isinstance(result, list) else rows(result)
    return Counter(tuple(map(_comparable, row)) for row in listed)


def _comparable(value):
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else float(f"{value:.10g}")
    return repr(value) if isinstance(value, list | dict) else value
