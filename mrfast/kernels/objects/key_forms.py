"""Restates the rarer key types in terms of those that the key codec writes itself."""

import dataclasses
import datetime as dt
import enum
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn
from uuid import UUID

from mrfast.errors import KeyTypeError, abbreviate
from mrfast.kernels.objects.values import Values
from mrfast.shipping import class_name

Restater = Callable[[Any], object]

_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_EPOCH_DAY = _EPOCH.toordinal()
# str() of a subclass, such as an Enum, need not be its value.
_BUILT_IN: dict[type, Restater] = {
    str: str.__str__,
    **{base: base for base in (int, float, bytes, tuple, list, frozenset)},
}
_ORDERING = ("__lt__", "__gt__")  # What `sorted` calls.
# Fractions of a microsecond are counted in attoseconds, NumPy's smallest unit.
_ATTOSECONDS = {
    **{unit: 1000**power for power, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])},
    **{unit: n * 10**18 for unit, n in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()},
}
_NOT_A_TIME = (math.nan,)


class Family(enum.IntEnum):
    """Keys of different families are never equal, and sort in this order."""

    DATE = enum.auto()
    DATETIME = enum.auto()
    AWARE_DATETIME = enum.auto()
    TIME = enum.auto()
    AWARE_TIME = enum.auto()
    TIMEDELTA = enum.auto()
    MONTHS = enum.auto()
    UUID = enum.auto()
    ENUM = enum.auto()
    DATACLASS = enum.auto()


class FamilyKey(NamedTuple):
    """A key that is compared by its family, then by its parts."""

    family: int
    parts: tuple[object, ...]


class Number(NamedTuple):
    """A number by its magnitude: the `floor` that the codec can hold, and any `digits` beyond."""

    negative: bool
    floor: int | float
    digits: bytes


class OwnOrder(NamedTuple):
    """A key that is equal to what `plain` is equal to, but is ordered by its own `__lt__`."""

    plain: object


def restate(key: Any) -> object:
    """A simpler key that equals, and sorts against, what this one does."""
    kind: type = type(key)
    return _restater(kind)(key)


@lru_cache(maxsize=256)
def _restater(kind: Any) -> Restater:
    if kind is int:
        return lambda number: _restate_number(Decimal(number))
    if (numpy := sys.modules.get("numpy")) and issubclass(kind, numpy.generic):
        return _restate_numpy
    for base, restater in (_RESTATERS | _BUILT_IN).items():
        if issubclass(kind, base):
            # pandas' times compare in their own way only to take nanoseconds into account.
            is_pandas = kind.__module__.partition(".")[0] == "pandas"
            return restater if is_pandas else _subclass_restater(kind, base, restater)
    if issubclass(kind, enum.Enum):
        return _enum_restater(kind)
    if getattr(getattr(kind, "__dataclass_params__", None), "frozen", False):
        return _dataclass_restater(kind)
    return _refuse


def _subclass_restater(kind: type, base: type, restater: Restater) -> Restater:
    """Applies the restater of `base`, as far as `kind` still compares as `base` does."""
    if _overrides(kind, base, "__eq__"):
        return _refuse_equality
    return _with_own_order(restater) if _overrides(kind, base, *_ORDERING) else restater


def _enum_restater(kind: type[enum.Enum]) -> Restater:
    if _overrides(kind, object, "__eq__"):
        return _refuse_equality
    is_flag = issubclass(kind, enum.Flag)
    if not is_flag and (ranks := _member_ranks(kind)):
        return lambda key: FamilyKey(Family.ENUM, (class_name(kind), ranks[key._name_]))
    identity = attrgetter("_value_" if is_flag else "_name_")
    return _subclass_restater(
        kind, object, lambda key: FamilyKey(Family.ENUM, (class_name(kind), identity(key)))
    )


def _member_ranks(kind: Any) -> dict[str, int] | None:
    """The position of each member, if the Enum defines an order without ties."""
    try:
        members = sorted(kind)
        is_strict = all(a < b for a, b in pairwise(members))
    except Exception:  # Most Enums have no order, and a user's __lt__ may raise anything.
        return None
    return {member._name_: rank for rank, member in enumerate(members)} if is_strict else None


def _dataclass_restater(kind: Any) -> Restater:
    # A subclass may inherit an __eq__ that looks at only some of its fields.
    owner: Any = next(base for base in kind.__mro__ if "__eq__" in vars(base))
    if not dataclasses.is_dataclass(owner):
        return _refuse_equality
    names = [field.name for field in dataclasses.fields(owner) if field.compare]
    # Nothing marks a method as generated, so it is compared with one that is.
    reference = dataclasses.make_dataclass("Reference", names, frozen=True, order=True)

    def is_hand_written(method: str) -> bool:
        return _overrides(kind, object, method) and (
            _bytecode(getattr(kind, method)) != _bytecode(getattr(reference, method))
        )

    def restater(key: object) -> FamilyKey:
        return FamilyKey(Family.DATACLASS, (class_name(kind), *[getattr(key, n) for n in names]))

    if is_hand_written("__eq__"):
        return _refuse_equality
    return _with_own_order(restater) if any(map(is_hand_written, _ORDERING)) else restater


def _overrides(kind: type, base: type, *methods: str) -> bool:
    return any(getattr(kind, method) is not getattr(base, method) for method in methods)


def _bytecode(function: object) -> object:
    code = getattr(function, "__code__", None)
    return code and (code.co_code, code.co_names)


def _with_own_order(restater: Restater) -> Restater:
    return lambda key: OwnOrder(restater(key))


def _refuse_equality(key: object) -> NoReturn:
    raise KeyTypeError(
        f"a {type(key).__name__} cannot be a key: {abbreviate(key)}; keys are compared by their "
        "contents, and its __eq__ compares in another way. Use the values that it compares"
    )


def _refuse(key: object) -> NoReturn:
    raise KeyTypeError(
        f"a {type(key).__name__} cannot be a key: {abbreviate(key)}; use a number, str, bytes, "
        "date, UUID or Enum, or a tuple, frozenset or frozen dataclass of these"
    )


def _restate_datetime(moment: dt.datetime) -> FamilyKey:
    if moment != moment:  # pandas' NaT.
        return FamilyKey(Family.DATETIME, _NOT_A_TIME)
    minutes = (moment.toordinal() - _EPOCH_DAY) * 1440 + moment.hour * 60 + moment.minute
    elapsed = (minutes * 60 + moment.second) * 1_000_000 + moment.microsecond
    fraction = getattr(moment, "nanosecond", 0) * _ATTOSECONDS["ns"]  # pandas' Timestamp has them.
    if (offset := moment.utcoffset()) is None:
        return FamilyKey(Family.DATETIME, (elapsed, fraction))
    return FamilyKey(Family.AWARE_DATETIME, (elapsed - offset // _MICROSECOND, fraction))


def _restate_timedelta(span: dt.timedelta) -> FamilyKey:
    fraction = getattr(span, "nanoseconds", 0) * _ATTOSECONDS["ns"]
    return FamilyKey(Family.TIMEDELTA, (span // _MICROSECOND, fraction))


def _restate_time(time: dt.time) -> FamilyKey:
    offset = time.utcoffset()
    wall = dt.datetime.combine(_EPOCH, time.replace(tzinfo=None))
    elapsed = wall - _EPOCH - (offset or dt.timedelta())
    return FamilyKey(
        Family.TIME if offset is None else Family.AWARE_TIME, (elapsed // _MICROSECOND,)
    )


def _restate_numpy(scalar: Any) -> object:
    if scalar.dtype.kind in "Mm":
        return _restate_numpy_time(scalar)
    plain = scalar.item()
    if type(plain) is type(scalar):
        _refuse(scalar)
    return plain


def _restate_numpy_time(scalar: Any) -> FamilyKey:
    """A datetime64 or timedelta64 by the instant or span that it stands for, whatever its unit."""
    family = Family.DATETIME if scalar.dtype.kind == "M" else Family.TIMEDELTA
    if scalar != scalar:
        return FamilyKey(family, _NOT_A_TIME)
    unit, step = sys.modules["numpy"].datetime_data(scalar.dtype)
    count = int(scalar.view("int64")) * step
    if unit in ("Y", "M"):
        if family == Family.TIMEDELTA:
            return FamilyKey(Family.MONTHS, (12 * count if unit == "Y" else count,))
        return _restate_numpy_time(scalar.astype("datetime64[D]"))
    if unit not in _ATTOSECONDS:
        raise KeyTypeError(f"a timedelta64 without a unit cannot be a key: {scalar!r}")
    return FamilyKey(family, divmod(count * _ATTOSECONDS[unit], _ATTOSECONDS["us"]))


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


_RESTATERS: dict[type, Restater] = {
    dt.datetime: _restate_datetime,
    dt.date: lambda date: FamilyKey(Family.DATE, (date.toordinal(),)),
    dt.time: _restate_time,
    dt.timedelta: _restate_timedelta,
    Decimal: _restate_number,
    Values: list,
    UUID: lambda uuid: FamilyKey(Family.UUID, (uuid.bytes,)),
}
