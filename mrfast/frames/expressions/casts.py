"""SQL's CAST, which rounds numbers, reads loosely written text and can give null for a bad value.

What a value becomes never depends on the other rows of its batch.
"""

from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.conversions import as_decimal, as_float, check_all_converted, convert
from mrfast.frames.expressions.operands import Datum, on_arrays, zone_of
from mrfast.frames.expressions.zones import in_zone, offsets_named_in_text, time_zone, wall_clock
from mrfast.frames.kernels.scalar.arithmetic import retyped
from mrfast.frames.kernels.scalar.calendars import TICKS_PER_SECOND
from mrfast.frames.kernels.scalar.text_casts import (
    Fraction,
    parse_dates,
    parse_numbers,
    parse_timestamps,
)
from mrfast.frames.kernels.type_tests import is_moment, is_number, is_string

_BLANKS = "".join(map(chr, [*range(ord(" ") + 1), 0x7F]))
_FLOAT = r"(?i)^(?:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?[df]?|inf|infinity)|nan|(?-i:[-+]NaN))$"
_START_OF_YEAR_1, _END_OF_9999 = -62_135_596_800, 253_402_300_800
_TRUE = pa.array(["true", "t", "yes", "y", "1"])
_FALSE = pa.array(["false", "f", "no", "n", "0"])


class CastRules(NamedTuple):
    """How a dialect's CAST treats awkward values."""

    lenient: bool = False
    """Whether a value that cannot be cast is null. Otherwise it is an error."""
    truncates: bool = False
    """Whether a cast to an integer drops the fraction. Otherwise it rounds."""
    like_hive: bool = False
    """Whether text is read as in Hive and Spark: `2024-01` is a date, and `1e3` is no integer."""
    refuses_offsets: bool = False
    """Whether it is an error for text that names a zone to become a timestamp that has none."""


HIVE_RULES = CastRules(lenient=True, truncates=True, like_hive=True)


def sql_cast(value: Datum, kind: pa.DataType, rules: CastRules) -> Datum:
    """Casts from text, between numbers, between dates and timestamps, or to or from Unix time."""
    source = value.type
    if source == kind or types.is_null(source):
        return value.cast(kind)
    if is_string(source) and not is_string(kind):
        result = on_arrays(partial(_from_text, kind=kind, rules=rules), value)
    elif is_number(source) and is_number(kind):
        result = on_arrays(partial(_from_number, kind=kind, rules=rules), value)
    elif is_moment(source) and is_moment(kind):
        return _from_moment(value, kind)
    elif is_unix_cast(source, kind):
        cast = _from_unix_time if is_number(source) else _to_unix_time
        result = on_arrays(partial(cast, kind=kind, rules=rules), value)
    else:
        raise pa.ArrowTypeError(f"there is no such cast from {source} to {kind}")
    return result if rules.lenient else check_all_converted(value, result)


def is_unix_cast(source: pa.DataType, kind: pa.DataType) -> bool:
    """Whether one type is a timestamp and the other a number, which counts seconds since 1970."""
    return any(map(types.is_timestamp, (source, kind))) and any(map(is_number, (source, kind)))


def _from_unix_time(seconds: pa.Array, kind: pa.DataType, rules: CastRules) -> pa.Array:
    """Digits that are too fine for the unit are dropped. A year outside 1 to 9999 gives null."""
    per_second = TICKS_PER_SECOND[kind.unit]
    rough, most = as_float(seconds), 2**63 // per_second - 1
    is_late = pc.greater_equal(rough, float(min(_END_OF_9999, most)))
    fits = pc.and_not(pc.greater_equal(rough, float(max(_START_OF_YEAR_1, -most))), is_late)
    seconds = pc.if_else(fits, rough if types.is_floating(seconds.type) else seconds, None)
    if types.is_decimal(seconds.type):
        seconds = _from_number(seconds, pa.decimal128(22, 9), rules)
        ticks = pc.multiply(seconds, as_decimal(pa.scalar(per_second)))
    else:
        ticks = pc.multiply(seconds, per_second)
    return _from_number(ticks, pa.int64(), HIVE_RULES).cast(kind)


def _to_unix_time(times: pa.Array, kind: pa.DataType, rules: CastRules) -> pa.Array:
    """An integer gets the start of the time's second. Other numbers get its fraction too."""
    if types.is_integer(kind):
        seconds = convert(times, pa.timestamp("s", times.type.tz), safe=False).cast(pa.int64())
    else:
        places = len(str(TICKS_PER_SECOND[times.type.unit])) - 1
        seconds = retyped(times.cast(pa.int64()), pa.decimal128(19, places))
    return _from_number(seconds, kind, rules)


def _refuse_zone(name: str) -> None:
    if offsets_named_in_text(name) is not None:
        raise pa.ArrowInvalid(
            f"a cast to TIMESTAMP would lose the zone {name!r} that a text names, in a query that "
            "compares such times with times in a zone; pass the text on, and cast it in the "
            "comparison itself"
        )


def time_of_day(text: Datum) -> Datum:
    """Parses text for Hive's hour, minute and second, which also accept a time without a date."""

    def read(texts: pa.Array) -> pa.Array:
        times = _from_text(texts, pa.timestamp("s"), HIVE_RULES)
        if times.null_count == texts.null_count:
            return times
        unread = pc.if_else(times.is_null(), pc.ascii_trim(texts, _BLANKS), None)
        dated = pc.replace_substring_regex(unread, r"^(?:T|(\d\d?:))", r"1970-01-01 \1")
        return pc.coalesce(times, _from_text(dated, times.type, HIVE_RULES))

    return on_arrays(read, text)


def _from_text(texts: pa.Array, kind: pa.DataType, rules: CastRules) -> pa.Array:
    """Parses text. What cannot be parsed becomes null."""
    if types.is_integer(kind):
        fraction = Fraction.TRUNCATE if rules.truncates else Fraction.ROUND
        return parse_numbers(texts, kind, fraction, exponents=not rules.like_hive)
    if types.is_decimal128(kind):
        return parse_numbers(texts, kind, Fraction.ROUND, exponents=True)
    if types.is_floating(kind):
        return _floats(texts, kind)
    if types.is_boolean(kind):
        words = pc.ascii_lower(pc.ascii_trim(texts, _BLANKS)).cast(pa.string())
        is_true = pc.is_in(words, _TRUE)
        return pc.if_else(pc.or_(is_true, pc.is_in(words, _FALSE)), is_true, None)
    if types.is_date(kind):
        return parse_dates(texts, rules.like_hive).cast(kind)
    if types.is_timestamp(kind):
        offsets = time_zone(kind.tz or "UTC").offsets
        find_zone = _refuse_zone if rules.refuses_offsets and not kind.tz else offsets_named_in_text
        return parse_timestamps(texts, kind, offsets, find_zone, rules.like_hive)
    raise pa.ArrowTypeError(f"there is no such cast from text to {kind}")


def _floats(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parses floats as Java does. What cannot be parsed becomes null."""
    try:
        floats = texts.cast(kind)
        # All that pyarrow reads fits the pattern too, except some spellings of NaN.
        if not pc.is_nan(floats).true_count:
            return floats
    except pa.ArrowInvalid:
        pass
    texts = pc.ascii_trim(texts, _BLANKS)
    numbers = pc.if_else(pc.match_substring_regex(texts, _FLOAT), texts, None)
    # Java lets a number end in D or F. Trimming those also turns "inf" into "in", which is undone.
    plain = pc.ascii_rtrim(pc.ascii_ltrim(numbers, "+"), "dDfF")
    return pc.if_else(pc.ends_with(plain, "in", ignore_case=True), numbers, plain).cast(kind)


def _from_number(numbers: pa.Array, kind: pa.DataType, rules: CastRules) -> pa.Array:
    """Casts between number types. What does not fit becomes null."""
    source = numbers.type
    if types.is_floating(kind):
        # Going by way of another float would round a decimal twice.
        by_text = types.is_decimal(source) and (source.bit_width, kind) != (128, pa.float64())
        return numbers.cast(pa.string()).cast(kind) if by_text else convert(numbers, kind, False)
    if types.is_floating(source) and types.is_integer(kind):
        whole = pc.round(
            as_float(numbers), 0, "towards_zero" if rules.truncates else "half_to_even"
        )
        limit = 2.0 ** (kind.bit_width - types.is_signed_integer(kind))
        least = -limit if types.is_signed_integer(kind) else 0.0
        fits = pc.and_(pc.greater_equal(whole, least), pc.less(whole, limit))
        return (whole if not fits.false_count else pc.if_else(fits, whole, None)).cast(kind, False)
    if not types.is_floating(source):
        try:
            return convert(_rounded_to_scale_of(kind, numbers, rules), kind)
        except pa.ArrowInvalid:
            pass  # Some value does not fit.
    return _from_text(numbers.cast(pa.string()), kind, rules._replace(like_hive=False))


def _rounded_to_scale_of(kind: pa.DataType, numbers: pa.Array, rules: CastRules) -> pa.Array:
    """Rounds or truncates decimals to the number of places that `kind` has."""
    places = kind.scale if types.is_decimal(kind) else 0
    if not types.is_decimal(numbers.type) or numbers.type.scale <= places:
        return numbers
    truncates = rules.truncates and types.is_integer(kind)
    return pc.round(numbers, places, "towards_zero" if truncates else "half_towards_infinity")


def _from_moment(value: Datum, kind: pa.DataType) -> Datum:
    """Casts between dates and timestamps. Gaining or losing a zone keeps the clock time."""
    if types.is_date(value.type) or types.is_date(kind):
        return convert(value, kind, safe=False)
    value = convert(value, pa.timestamp(kind.unit, value.type.tz), safe=False)
    if zone_of(value.type) and kind.tz:
        return value.cast(kind)
    return in_zone(wall_clock(value), kind.tz)
