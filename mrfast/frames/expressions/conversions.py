"""Converts values between flat Arrow types. This is `Expr.cast`, and the base of other casts.

`interchange.casts.exact_cast` adds nested types and stricter checks, for data that is coming in.
`casts.sql_cast` adds SQL's rounding and its looser reading of text.
"""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.operands import (
    Datum,
    as_array,
    by_kernel,
    is_whole,
    on_arrays,
    zone_of,
)
from mrfast.frames.expressions.zones import in_zone, time_zone, wall_clock
from mrfast.frames.formats.cells import check_year_range
from mrfast.frames.formats.uuids import is_uuid, uuids_from_text, uuids_to_text
from mrfast.frames.kernels.scalar.arithmetic import compare_with_floats, nearest_doubles, retyped
from mrfast.frames.kernels.scalar.calendars import TICKS_PER_SECOND
from mrfast.frames.kernels.scalar.text_casts import Fraction, parse_numbers
from mrfast.frames.kernels.type_tests import is_number, is_string


def convert(value: Datum, kind: pa.DataType, safe: bool = True) -> Datum:
    """Casts flat values, correcting the cases in which pyarrow's cast gives a wrong result.

    Unless `safe` is false, a value that would change raises ArrowInvalid. A number with a fraction
    still becomes the nearest float, and a timestamp's date or time of day can still be taken.
    """
    source = value.type
    if source == kind:
        return value
    if is_uuid(source) and is_string(kind):
        return on_arrays(uuids_to_text, value).cast(kind)
    if is_string(source) and is_uuid(kind):
        return on_arrays(lambda texts: uuids_from_text(texts, kind), value)
    if types.is_floating(kind) and is_number(source):
        return _to_float(value, kind, safe)
    if types.is_integer(source) and types.is_decimal(kind):
        value = as_decimal(value)
    elif types.is_decimal128(source) and not source.scale and safe and kind == pa.int64():
        return on_arrays(lambda decimals: retyped(decimals, kind), value)
    elif is_string(source) and types.is_integer(kind):
        # pyarrow would read hexadecimal, and 0xFF as -1 if that is all that fits.
        numbers = on_arrays(lambda texts: parse_numbers(texts, kind, Fraction.REFUSE, False), value)
        return check_all_converted(value, numbers)
    elif is_string(source) and types.is_timestamp(kind):
        return on_arrays(lambda texts: check_year_range(texts, texts.cast(kind, safe)), value)
    elif types.is_date(source) and types.is_timestamp(kind):
        return _rescaled(in_zone(value.cast(pa.timestamp("s")), kind.tz), kind, safe)
    elif types.is_timestamp(source) and types.is_timestamp(kind):
        return _rescaled(value, kind, safe)
    elif types.is_timestamp(source) and (types.is_date(kind) or types.is_time(kind)):
        value = wall_clock(value, in_seconds=types.is_date(kind))
    elif is_string(kind) and (zone := zone_of(source)) and zone != "UTC":
        offsets = on_arrays(time_zone(zone).formatted_offsets, value)
        value = pc.binary_join_element_wise(wall_clock(value).cast(pa.string()), offsets, "")
    return value.cast(kind, safe=safe)


def as_float(value: Datum) -> Datum:
    """Converts numbers to the nearest float64."""
    if types.is_decimal128(value.type):  # pyarrow's cast can be off in the last bit.
        return on_arrays(nearest_doubles, value)
    return value if value.type == pa.float64() else value.cast(pa.float64(), safe=False)


def as_decimal(value: Datum) -> Datum:
    """Converts integers to decimals. A literal gets only as many digits as it needs."""
    if types.is_decimal(value.type):
        return value
    if isinstance(value, pa.Scalar) and value.is_valid:
        return pa.scalar(Decimal(value.as_py()))
    if isinstance(value, pa.Array) and value.type == pa.int64():
        return retyped(value, pa.decimal128(19))
    return value.cast(pa.decimal128(20))


def as_wide_integer(value: Datum) -> Datum:
    """Converts whole numbers to what the arithmetic kernels take: int64 or decimal128."""
    if types.is_decimal(value.type) or value.type == pa.uint64():
        return as_decimal(value)
    return value.cast(pa.int64())


def signs_of_differences(whole: Datum, floats: Datum) -> Datum:
    """Gives floats that have the sign of `whole - floats`, without rounding the whole numbers."""
    return by_kernel(compare_with_floats, as_wide_integer(whole), as_float(floats))


def check_all_converted(given: Datum, converted: Datum) -> Datum:
    """Returns `converted`, or raises ArrowInvalid if some value has become null in it."""
    before, after = as_array(given, 1), as_array(converted, 1)
    if after.null_count > before.null_count:
        lost = before.filter(pc.and_(before.is_valid(), after.is_null()))[0]
        raise pa.ArrowInvalid(f"cannot cast {lost.as_py()!r} to {after.type}")
    return converted


def _to_float(value: Datum, kind: pa.DataType, safe: bool) -> Datum:
    """Converts numbers to floats. If `safe`, a whole number that would be rounded is an error."""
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


def _rescaled(value: Datum, kind: pa.DataType, safe: bool) -> Datum:
    """Changes a timestamp's unit. Unless `safe`, finer digits are dropped. It never overflows."""
    ratio = TICKS_PER_SECOND[value.type.unit] // TICKS_PER_SECOND[kind.unit]
    if safe or ratio <= 1:
        return value.cast(kind)
    # pyarrow rounds towards 1970, which moves an earlier time forward.
    ticks = value.cast(pa.int64())
    coarse = pc.divide(ticks, ratio)
    is_late = pc.greater(pc.multiply(coarse, ratio), ticks)
    return pc.subtract(coarse, is_late.cast(pa.int64())).cast(kind)
