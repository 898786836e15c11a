"""Restates the rarer key types in terms of those that the key codec writes itself."""

import dataclasses
import datetime as dt
import enum
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn
from uuid import UUID

from mrfast.errors import KeyTypeError, abbreviate
from mrfast.kernels.values import Values
from mrfast.shipping import class_token

_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_EPOCH_DAY = _EPOCH.toordinal()
# str() of a subclass, such as an Enum, need not be its value.
_BUILT_IN: dict[Any, Callable[[Any], object]] = {
    str: str.__str__,
    **{base: base for base in (int, float, bytes, tuple, list, frozenset)},
}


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
    kind: type = type(key)
    return _restater(kind)(key)


@lru_cache(maxsize=256)
def _restater(kind: Any) -> Callable[[Any], object]:
    for base, restater in _RESTATERS.items():
        if issubclass(kind, base):
            return restater
    if kind is int:
        return lambda number: _restate_number(Decimal(number))
    if (numpy := sys.modules.get("numpy")) and issubclass(kind, numpy.generic):
        return _restate_numpy
    for base, plain in _BUILT_IN.items():
        if issubclass(kind, base) and kind.__eq__ is base.__eq__:
            return plain
    name = f"{kind.__module__}.{kind.__name__}"
    if issubclass(kind, enum.Enum):
        member = attrgetter("_value_" if issubclass(kind, enum.Flag) else "_name_")
        return lambda key: Member(Family.ENUM, (name, class_token(kind), member(key)))
    if getattr(getattr(kind, "__dataclass_params__", None), "frozen", False):
        compared = [field.name for field in dataclasses.fields(kind) if field.compare]
        return lambda key: Member(
            Family.DATACLASS, (name, class_token(kind), *[getattr(key, n) for n in compared])
        )
    return _refuse


def _refuse(key: object) -> NoReturn:
    raise KeyTypeError(
        f"a {type(key).__name__} cannot be a key: {abbreviate(key)}; use a number, str, bytes, "
        "date, UUID or Enum, or a tuple, frozenset or frozen dataclass of these"
    )


def _restate_datetime(moment: dt.datetime) -> Member:
    minutes = (moment.toordinal() - _EPOCH_DAY) * 1440 + moment.hour * 60 + moment.minute
    elapsed = (minutes * 60 + moment.second) * 1_000_000 + moment.microsecond
    nanoseconds = getattr(moment, "nanosecond", 0)  # pandas' Timestamp has them.
    if (offset := moment.utcoffset()) is None:
        return Member(Family.DATETIME, (elapsed, nanoseconds))
    return Member(Family.AWARE_DATETIME, (elapsed - offset // _MICROSECOND, nanoseconds))


def _restate_timedelta(span: dt.timedelta) -> Member:
    return Member(Family.TIMEDELTA, (span // _MICROSECOND, getattr(span, "nanoseconds", 0)))


def _restate_time(time: dt.time) -> Member:
    offset = time.utcoffset()
    wall = dt.datetime.combine(_EPOCH, time.replace(tzinfo=None))
    elapsed = wall - _EPOCH - (offset or dt.timedelta())
    return Member(Family.TIME if offset is None else Family.AWARE_TIME, (elapsed // _MICROSECOND,))


def _restate_numpy(scalar: Any) -> object:
    plain = scalar.item()
    if type(plain) is type(scalar):
        _refuse(scalar)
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
        exact = floor == magnitude
    else:
        floor = float(magnitude)
        nearest = Decimal.from_float(floor)
        exact = nearest == magnitude
        if nearest > magnitude:
            floor = math.nextafter(floor, 0)
    if exact:
        return Number(number < 0, floor, b"")
    exponent = (magnitude.adjusted() + 2**63).to_bytes(8)
    digits = f"{magnitude:e}".partition("e")[0].rstrip(".0").encode()
    return Number(number < 0, floor, exponent + digits + b"\0")


_RESTATERS: dict[type, Callable[[Any], object]] = {
    dt.datetime: _restate_datetime,
    dt.date: lambda date: Member(Family.DATE, (date.toordinal(),)),
    dt.time: _restate_time,
    dt.timedelta: _restate_timedelta,
    Decimal: _restate_number,
    Values: list,
    UUID: lambda uuid: Member(Family.UUID, (uuid.bytes,)),
}
