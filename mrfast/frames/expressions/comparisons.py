"""Compares values of different types, and chooses among them (CASE, coalesce, greatest).

A comparison is exact and cannot fail: an integer is not rounded to meet a float, and a time need
not fit the other's unit. A date, or a time without a zone, is read in the zone of the other side.
"""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.casts import CastRules, sql_cast
from mrfast.frames.expressions.conversions import (
    as_decimal,
    as_float,
    convert,
    signs_of_differences,
)
from mrfast.frames.expressions.operands import (
    CAST_ERRORS,
    Datum,
    as_array,
    is_whole,
    on_arrays,
    zone_of,
)
from mrfast.frames.expressions.zones import in_zone
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.interchange.schemas import common_type
from mrfast.frames.kernels.scalar.arithmetic import retyped
from mrfast.frames.kernels.scalar.calendars import TICKS_PER_SECOND
from mrfast.frames.kernels.type_tests import is_moment, is_number, is_string

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def meeting_type(kinds: Sequence[pa.DataType]) -> pa.DataType:
    """The type to which an expression converts mixed operands. Times take the first zone found."""
    if zone := next(filter(None, map(zone_of, kinds)), None):
        kinds = [pa.timestamp(_unit(k), zone) if is_moment(k) else k for k in kinds]
    kind = common_type(kinds)
    return pa.float64() if types.is_floating(kind) and len(set(kinds)) > 1 else kind


def alike(*values: Datum) -> list[Datum]:
    """Converts the values to their meeting type. Raises ArrowInvalid if one would change."""
    kind = meeting_type([value.type for value in values])
    return [convert(_read_in_zone_of(value, kind), kind) for value in values]


def adapted(value: Datum, kind: pa.DataType) -> Datum:
    """Converts a literal to a column's type if that is exact, to save converting the column."""
    if not isinstance(value, pa.Scalar) or value.type == kind:
        return value
    adapts = is_string(value.type) or is_number(value.type) or is_moment(value.type)
    return _adapted_literal(value, kind) if adapts else value


@lru_cache(maxsize=256)
def _adapted_literal(value: pa.Scalar, kind: pa.DataType) -> pa.Scalar:
    source = value.type
    if is_string(source) and is_moment(kind):
        value = time_literals(value, zone_of(kind))
    elif is_string(source) and (types.is_temporal(kind) or is_string(kind)):
        return value.cast(kind)
    if is_moment(value.type) and is_moment(kind):
        return _adapted_time(value, kind)
    if not (is_number(source) and is_number(kind)):
        return value
    try:
        exact = (as_decimal(value) if types.is_decimal(kind) else value).cast(kind)
    except CAST_ERRORS:
        return value
    return exact if exact.as_py() == value.as_py() else value


def _adapted_time(value: pa.Scalar, kind: pa.DataType) -> pa.Scalar:
    """Converts a date or timestamp literal to `kind`, or keeps it if that would change it."""
    if zone_of(value.type) and not zone_of(kind):
        return value
    try:
        value = _read_in_zone_of(value, kind)
        exact = convert(value, kind)
        # A conversion to a date drops the time of day.
        return exact if convert(exact, value.type).equals(value) else value
    except pa.ArrowInvalid:
        return value


def time_literals(text: Datum, zone: str | None) -> Datum:
    """Parses text as timestamps: in microseconds, unless some value has finer digits."""
    micros = sql_cast(text, pa.timestamp("us", zone), CastRules())
    nanos = sql_cast(text, pa.timestamp("ns", zone), CastRules(lenient=True))
    return nanos if as_array(compare("not_equal", micros, nanos), 1).true_count else micros


def compare(name: str, left: Datum, right: Datum) -> Datum:
    """Compares two values exactly. `name` is one of COMPARISONS."""
    if left.type != right.type:
        right = adapted(right, left.type)
        left = adapted(left, right.type)
    if left.type != right.type:
        left, right = _comparable_pair(left, right)
    if types.is_null(left.type):
        return left.cast(pa.bool_())
    if is_uuid(left.type):
        left, right = (value.cast(left.type.storage_type) for value in (left, right))
    return pc.call_function(name, [left, right])


def _comparable_pair(left: Datum, right: Datum) -> Sequence[Datum]:
    """Returns two values of one type that compare just as these two do."""
    if is_whole(left.type) and types.is_floating(right.type):
        return signs_of_differences(left, right), pa.scalar(0.0)
    if types.is_floating(left.type) and is_whole(right.type):
        return pa.scalar(0.0), signs_of_differences(right, left)
    try:
        return alike(left, right)
    except pa.ArrowInvalid:
        if not all(is_moment(v.type) or types.is_duration(v.type) for v in (left, right)):
            raise
    # A time is beyond the range of the finer unit. As a decimal number of seconds, any time fits.
    kind = meeting_type([left.type, right.type])
    return alike(_decimal_seconds(left, kind), _decimal_seconds(right, kind))


def _decimal_seconds(value: Datum, kind: pa.DataType) -> Datum:
    """Converts a duration to decimal seconds, or a date or a time to seconds since 1970.

    A time without a zone is read in the zone of `kind`.
    """
    if types.is_date(value.type):
        value = value.cast(pa.timestamp("s"))
    places = len(str(TICKS_PER_SECOND[value.type.unit])) - 1
    seconds = on_arrays(partial(retyped, kind=pa.decimal128(19, places)), value.cast(pa.int64()))
    if zone_of(value.type) or not zone_of(kind):
        return seconds
    wall = convert(value, pa.timestamp("s"), safe=False)
    offsets = pc.subtract(wall.cast(pa.int64()), in_zone(wall, kind.tz).cast(pa.int64()))
    return pc.subtract(seconds, as_decimal(offsets))


def _unit(kind: pa.DataType) -> str:
    return "s" if types.is_date(kind) else str(kind.unit)


def _read_in_zone_of(value: Datum, kind: pa.DataType) -> Datum:
    """Reads a date, or a time without a zone, in the zone of `kind` if that has one."""
    if not (zone_of(kind) and is_moment(value.type)) or zone_of(value.type):
        return value
    return in_zone(value.cast(pa.timestamp(_unit(value.type))), kind.tz)


def key_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    """The meeting type of two types if some of their values cannot convert to it, or else None.

    A value that cannot convert equals no value of the other type. So a join or an IN can replace it
    with null, by `key_or_null`.
    """
    mixes_numbers = any(map(types.is_floating, kinds)) and any(map(is_whole, kinds))
    mixes_times = all(map(is_moment, kinds)) and any(map(types.is_timestamp, kinds))
    mixes_units = mixes_times or all(map(types.is_duration, kinds))
    return meeting_type(kinds) if mixes_numbers or mixes_units else None


def key_or_null(value: Datum, kind: pa.DataType) -> Datum:
    """Converts to the type that `key_type` gave. A value with no equal there becomes null."""
    try:
        return convert(_read_in_zone_of(value, kind), kind)
    except pa.ArrowInvalid:
        pass
    if types.is_floating(kind):
        fits = pc.equal(signs_of_differences(value, as_float(value)), 0)
    else:
        ends = (pa.scalar(tick, kind) for tick in (-(2**63), 2**63 - 1))
        fits = pc.and_(*map(compare, ("greater_equal", "less_equal"), (value, value), ends))
    return convert(_read_in_zone_of(pc.if_else(fits, value, None), kind), kind)


def is_in(value: Datum, choices: pa.Array) -> Datum:
    """SQL's IN, for choices that are constants."""
    if not len(choices):
        return pc.and_(pc.is_valid(value), pc.is_null(value))
    if is_string(choices.type) and is_moment(value.type):
        choices = time_literals(choices, zone_of(value.type))
    elif is_string(choices.type) and (types.is_temporal(value.type) or is_string(value.type)):
        choices = choices.cast(value.type)
    is_known, has_null = pc.is_valid(value), choices.null_count
    if value.type != choices.type and (kind := key_type([value.type, choices.type])):
        value, choices = key_or_null(value, kind), key_or_null(choices, kind)
    else:
        value, choices = alike(value, choices)
    if types.is_floating(value.type):
        # pyarrow compares bits. Adding zero turns -0.0 into 0.0, so that the two match.
        value, choices = pc.add(value, 0.0), pc.add(choices, 0.0)
    found = pc.is_in(value, value_set=choices, skip_nulls=True)
    return pc.if_else(found if has_null else is_known, found, pa.scalar(None, pa.bool_()))


def case_when(conditions: Sequence[Datum], values: Sequence[Datum]) -> Datum:
    """Gives each row the value of its first true condition, or else the last value."""
    try:
        *branches, result = alike(*values)
    except pa.ArrowInvalid:
        # Only the value that a row takes has to convert, so the others are made null first.
        remaining, taken = pa.scalar(True), []
        for condition, value in zip([*conditions, remaining], values, strict=True):
            mask = pc.and_(remaining, pc.coalesce(condition, False))
            taken.append(pc.if_else(mask, value, None))
            remaining = pc.and_not(remaining, mask)
        *branches, result = alike(*taken)
    for condition, value in zip(conditions[::-1], branches[::-1], strict=True):
        result = pc.if_else(pc.coalesce(condition, False), value, result)
    return result


def coalesce(*values: Datum) -> Datum:
    """Gives each row its first value that is not null."""
    try:
        return pc.coalesce(*alike(*values))
    except pa.ArrowInvalid:  # The value that does not convert may be one that no row needs.
        return case_when(list(map(pc.is_valid, values[:-1])), values)


def extreme(beats: str, *values: Datum, skip_nulls: bool = True) -> Datum:
    """Gives each row its greatest value if `beats` is "greater", or its least if it is "less".

    NaN counts as the greatest, as it does in a sort.
    """

    def better(best: Datum, other: Datum) -> Datum:
        wins = compare(beats, other, best)
        if types.is_floating((last := other if beats == "greater" else best).type):
            wins = pc.or_(wins, pc.is_nan(last))
        loses = pc.coalesce(pc.invert(wins), pc.is_null(other if skip_nulls else best))
        return case_when([loses], [best, other])

    return reduce(better, values)
