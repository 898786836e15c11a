"""Exact conversions between types: each value stays the same, or the conversion is an error."""

from decimal import Decimal
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.operands import (
    Datum,
    as_array,
    by_kernel,
    is_number,
    is_text,
    is_whole,
    on_arrays,
    zone_of,
)
from mrfast.frames.expressions.zones import in_zone, time_zone, wall_clock
from mrfast.frames.formats.cells import check_year_range
from mrfast.frames.formats.uuids import is_uuid, uuids_from_text, uuids_to_text
from mrfast.frames.kernels.arithmetic import compare_with_floats, retyped
from mrfast.frames.kernels.calendars import TICKS_PER_SECOND
from mrfast.frames.kernels.decimal_rounding import nearest_doubles
from mrfast.frames.kernels.text_casts import Fraction, parse_numbers

LITERALS_KEPT = 256


def convert(value: Datum, kind: pa.DataType, safe: bool = True) -> Datum:
    """pyarrow's cast, but for the cases in which that gives a wrong value.

    Unless `safe` is false, a value that would change raises ArrowInvalid. A number with a fraction
    still becomes the nearest float, and a timestamp's date or time of day can still be taken.
    """
    source = value.type
    if source == kind:
        return value
    if is_uuid(source) and is_text(kind):
        return on_arrays(uuids_to_text, value).cast(kind)
    if is_text(source) and is_uuid(kind):
        return on_arrays(lambda texts: uuids_from_text(texts, kind), value)
    if types.is_floating(kind) and is_number(source):
        return _to_float(value, kind, safe)
    if types.is_integer(source) and types.is_decimal(kind):
        value = as_decimal(value)
    elif types.is_decimal128(source) and not source.scale and safe and kind == pa.int64():
        return on_arrays(lambda decimals: retyped(decimals, kind), value)
    elif is_text(source) and types.is_integer(kind):
        # pyarrow would read hexadecimal, and 0xFF as -1 if that is all that fits.
        return parsed_exactly(value, kind)
    elif is_text(source) and types.is_timestamp(kind):
        return on_arrays(lambda texts: check_year_range(texts, texts.cast(kind, safe)), value)
    elif types.is_date(source) and types.is_timestamp(kind):
        return _rescaled(in_zone(value.cast(pa.timestamp("s")), kind.tz), kind, safe)
    elif types.is_timestamp(source):
        return _from_timestamp(value, kind, safe)
    return value.cast(kind, safe=safe)


def as_float(value: Datum) -> Datum:
    """The nearest float64."""
    if types.is_decimal128(value.type):  # pyarrow's cast can be off in the last bit.
        return on_arrays(nearest_doubles, value)
    return value if value.type == pa.float64() else value.cast(pa.float64(), safe=False)


def as_decimal(value: Datum) -> Datum:
    """An integer as a decimal. A literal gets no more digits than it has."""
    if types.is_decimal(value.type):
        return value
    if isinstance(value, pa.Scalar) and value.is_valid:
        return _decimal_literal(value.as_py())
    if isinstance(value, pa.Array) and value.type == pa.int64():
        return retyped(value, pa.decimal128(19))
    return value.cast(pa.decimal128(20))


@lru_cache(maxsize=LITERALS_KEPT)
def _decimal_literal(number: int) -> pa.Scalar:
    return pa.scalar(Decimal(number))


def as_wide_integer(value: Datum) -> Datum:
    """Whole numbers as the arithmetic kernels take them: int64 or decimal128."""
    if types.is_decimal(value.type) or value.type == pa.uint64():
        return as_decimal(value)
    return value.cast(pa.int64())


def signs_of_differences(whole: Datum, floats: Datum) -> Datum:
    """Floats that compare with zero as the whole numbers, unrounded, compare with the floats."""
    return by_kernel(compare_with_floats, as_wide_integer(whole), as_float(floats))


def parsed_exactly(text: Datum, kind: pa.DataType) -> Datum:
    numbers = on_arrays(lambda texts: parse_numbers(texts, kind, Fraction.REFUSE, False), text)
    check_all_converted(text, numbers)
    return numbers


def check_all_converted(given: Datum, converted: Datum) -> None:
    """Raises for the first value that has become null."""
    given, converted = as_array(given, 1), as_array(converted, 1)
    if converted.null_count > given.null_count:
        lost = given.filter(pc.and_(given.is_valid(), converted.is_null()))[0]
        raise pa.ArrowInvalid(f"cannot cast {lost.as_py()!r} to {converted.type}")


def _to_float(value: Datum, kind: pa.DataType, safe: bool) -> Datum:
    if types.is_integer(value.type) and safe:
        try:
            return value.cast(kind)
        except pa.ArrowInvalid:
            pass  # pyarrow refuses every large integer, even one that a float holds.
    floats = as_float(value).cast(kind)
    if safe and is_whole(value.type):
        changed = as_array(pc.not_equal(signs_of_differences(value, floats), 0), 1)
        if changed.true_count:
            first = as_array(value, 1).filter(changed)[0]
            raise pa.ArrowInvalid(
                f"the integer {first} would change as a {kind}; keep floats away from it, "
                "or round it on purpose with a cast that has safe=False"
            )
    return floats


def _from_timestamp(value: Datum, kind: pa.DataType, safe: bool) -> Datum:
    if types.is_timestamp(kind):
        return _rescaled(value, kind, safe)
    if types.is_date(kind) or types.is_time(kind):
        return wall_clock(value, in_seconds=types.is_date(kind)).cast(kind, safe=safe)
    if is_text(kind) and (zone := zone_of(value.type)) and zone != "UTC":
        offsets = on_arrays(time_zone(zone).spelt_offsets, value)
        times = wall_clock(value).cast(pa.string())
        return pc.binary_join_element_wise(times, offsets, "").cast(kind)
    return value.cast(kind, safe=safe)


def _rescaled(value: Datum, kind: pa.DataType, safe: bool) -> Datum:
    """An unsafe cast drops the digits that are too fine, but never lets a time wrap around."""
    ratio = TICKS_PER_SECOND[value.type.unit] // TICKS_PER_SECOND[kind.unit]
    if safe or ratio <= 1:
        return value.cast(kind)
    # pyarrow rounds towards 1970, which moves an earlier time forward.
    ticks = value.cast(pa.int64())
    coarse = pc.divide(ticks, ratio)
    is_late = pc.greater(pc.multiply(coarse, ratio), ticks)
    return pc.subtract(coarse, is_late.cast(pa.int64())).cast(kind)
