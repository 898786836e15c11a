"""Digests, Spark's and Hive's hash codes, and random numbers."""

import hashlib
import math
import secrets

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.context import task
from mrfast.frames.expressions.conversions import convert
from mrfast.frames.expressions.library.arguments import constant, text
from mrfast.frames.expressions.library.hash_codes import hash_codes, hex_digests, random_doubles
from mrfast.frames.expressions.operands import Datum, on_arrays
from mrfast.frames.kernels.type_tests import is_string

_MOST_DIGITS_IN_A_LONG = 18


def digest(algorithm: str, value: Datum) -> Datum:
    """The digest of text or bytes, in hexadecimal."""
    hasher = hashlib.new(algorithm, usedforsecurity=False)
    content = value if _is_bytes(value.type) else text(value)
    return on_arrays(lambda texts: hex_digests(texts, hasher), content)


def sha2(value: Datum, bits: Datum = 256) -> Datum:
    """The SHA-2 digest with this many bits. 0 stands for 256."""
    if (size := constant(bits, int, "the number of bits") or 256) not in (224, 256, 384, 512):
        raise pa.ArrowInvalid(f"sha2 has 224, 256, 384 or 512 bits, not {size}")
    return digest(f"sha{size}", value)


def hash_code(*values: Datum, like_hive: bool = False) -> Datum:
    """Spark's hash of the values, or Hive's. As there, it depends on their types."""
    return on_arrays(
        lambda *columns: hash_codes([_hashed_form(c, like_hive) for c in columns], like_hive),
        *values,
    )


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(types.is_binary(kind) or types.is_large_binary(kind))


def _hashed_form(values: pa.Array, like_hive: bool) -> pa.Array:
    """Converts values to the bytes, the 32 bits or the 64 bits that Java holds them in."""
    kind = values.type
    if is_string(kind) or _is_bytes(kind) or types.is_date32(kind):
        return values
    if types.is_null(kind) or types.is_boolean(kind):
        return values.cast(pa.int32())
    if types.is_integer(kind):
        fits = kind.bit_width < 32 or kind == pa.int32()
        return values if kind.bit_width == 64 else values.cast(pa.int32() if fits else pa.int64())
    if kind in (pa.float32(), pa.float64()):
        # All NaNs hash alike, and adding zero turns -0.0 into 0.0.
        zero, nan = pa.scalar(0.0, kind), pa.scalar(math.nan, kind)
        return pc.if_else(pc.is_nan(values), nan, pc.add(values, zero))
    if types.is_timestamp(kind) and not like_hive:
        return convert(values, pa.timestamp("us", kind.tz), safe=False)
    if types.is_decimal128(kind) and kind.precision <= _MOST_DIGITS_IN_A_LONG and not like_hive:
        return values.view(pa.decimal128(kind.precision)).cast(pa.int64())
    raise pa.ArrowTypeError(f"hash does not take {kind}; cast it to text")


class RandomNumbers:
    """Gives a double in [0, 1) for each row.

    A number depends only on the seed, the task and how many that task has drawn. So a task that is
    run again draws the same numbers, however its rows are cut into batches.
    """

    def __init__(self, seed: int | None) -> None:
        self._identity = secrets.randbits(64)  # Unlike id(), it survives pickling.
        self._seed = self._identity if seed is None else seed % 2**64

    def __call__(self, rows: pa.Array) -> pa.Array:
        context = task()
        first = context.random_draws[self._identity]
        context.random_draws[self._identity] += len(rows)
        return random_doubles(self._seed, context.index, first, len(rows))
