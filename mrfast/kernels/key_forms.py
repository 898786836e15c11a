"""Restates the rarer key types in terms of those that the key codec writes itself."""

import dataclasses
import datetime as dt
import enum
import math
import sys
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from mrfast.errors import KeyTypeError, abbreviate
from mrfast.shipping import class_token

_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_BUILT_IN: tuple[Any, ...] = (int, float, str, bytes, tuple, list, frozenset)


class Family(enum.IntEnum):
    """Keys of different families are never equal, and sort in this order."""

    DATE = enum.auto()
    DATETIME = enum.auto()
    AWARE_DATETIME = enum.auto()
    TIME = enum.auto()
    AWARE_TIME = enum.auto()
    TIMEDELTA = enum.auto()
    UUID = enum.auto()
    ENUM = enum.auto()
    DATACLASS = enum.auto()


class Member(NamedTuple):
    """A key that is compared by its family, then by its parts."""

    family: int
    parts: tuple[object, ...]


class Number(NamedTuple):
    """A number by its magnitude: the `floor` that the codec can hold, and any `digits` beyond."""

    negative: bool
    floor: int | float
    digits: bytes


def restate(key: Any) -> object:
    """A simpler key that equals, and sorts against, what this one does."""
    if isinstance(key, dt.datetime):
        return _restate_datetime(key)
    if isinstance(key, dt.date):
        return Member(Family.DATE, (key.toordinal(),))
    if type(key) is int or isinstance(key, Decimal):
        return _restate_number(Decimal(key))
    if isinstance(key, UUID):
        return Member(Family.UUID, (key.bytes,))
    if isinstance(key, dt.time):
        return _restate_time(key)
    if isinstance(key, dt.timedelta):
        return Member(Family.TIMEDELTA, (key // _MICROSECOND, getattr(key, "nanoseconds", 0)))
    if (numpy := sys.modules.get("numpy")) and isinstance(key, numpy.generic):
        return _restate_numpy(key)
    kind = type(key)
    for base in _BUILT_IN:
        if isinstance(key, base) and kind.__eq__ is base.__eq__:
            return str.__str__(key) if base is str else base(key)
    if isinstance(key, enum.Enum):
        member = key.value if isinstance(key, enum.Flag) else key.name
        return Member(Family.ENUM, (*_identity(kind), member))
    if dataclasses.is_dataclass(kind) and key.__dataclass_params__.frozen:
        fields = (getattr(key, field.name) for field in dataclasses.fields(key) if field.compare)
        return Member(Family.DATACLASS, (*_identity(kind), *fields))
    raise _unsupported(key)


def _unsupported(key: object) -> KeyTypeError:
    return KeyTypeError(
        f"a {type(key).__name__} cannot be a key: {abbreviate(key)}; use a number, str, bytes, "
        "date, UUID or Enum, or a tuple, frozenset or frozen dataclass of these"
    )


def _identity(kind: type) -> tuple[object, ...]:
    return kind.__module__, kind.__name__, class_token(kind)


def _restate_datetime(moment: dt.datetime) -> Member:
    offset = moment.utcoffset()
    wall = dt.datetime.combine(moment.date(), moment.time())
    elapsed = wall - _EPOCH - (offset or dt.timedelta())
    family = Family.DATETIME if offset is None else Family.AWARE_DATETIME
    # pandas' Timestamp is a datetime with nanoseconds.
    return Member(family, (elapsed // _MICROSECOND, getattr(moment, "nanosecond", 0)))


def _restate_time(time: dt.time) -> Member:
    offset = time.utcoffset()
    wall = dt.datetime.combine(_EPOCH, time.replace(tzinfo=None))
    elapsed = wall - _EPOCH - (offset or dt.timedelta())
    return Member(Family.TIME if offset is None else Family.AWARE_TIME, (elapsed // _MICROSECOND,))


def _restate_numpy(scalar: Any) -> object:
    plain = scalar.item()
    if type(plain) is type(scalar):
        raise _unsupported(scalar)
    if scalar.dtype.kind not in "Mm" or not isinstance(plain, int):
        return plain
    # Units that datetime lacks come back as a bare count.
    family = Family.DATETIME if scalar.dtype.kind == "M" else Family.TIMEDELTA
    return Member(family, divmod(scalar.astype(f"{scalar.dtype.kind}8[ns]").item(), 1000))


def _restate_number(number: Decimal) -> Number | float:
    if not number.is_finite():
        return math.nan if number.is_nan() else float(number)
    magnitude = number.copy_abs()
    floor: int | float
    if 2**53 <= magnitude < 2**64:
        floor = int(magnitude)
    else:
        floor = float(magnitude)
        if Decimal.from_float(floor) > magnitude:
            floor = math.nextafter(floor, 0)
    if Decimal.from_float(floor) == magnitude:
        return Number(number < 0, floor, b"")
    exponent = (magnitude.adjusted() + 2**63).to_bytes(8)
    digits = bytes(digit + 1 for digit in magnitude.as_tuple().digits).rstrip(b"\1")
    return Number(number < 0, floor, exponent + digits + b"\0")
