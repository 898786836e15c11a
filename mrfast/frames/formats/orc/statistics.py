"""Uses an ORC file's statistics to rule out stripes, and to tell how large rows are."""

from collections.abc import Iterable, Sequence
from functools import partial

import pyarrow as pa
from pyarrow import types

from mrfast.frames.formats.format import Bounds, Prune
from mrfast.frames.formats.legacy_calendar import rebased_days
from mrfast.frames.formats.orc.footer import Footer, column_numbers
from mrfast.frames.formats.orc.protobuf import Message

_VALUES, _INTEGERS, _STRINGS, _DATES, _BINARY, _TIMES = 1, 2, 4, 7, 8, 9
_LEAST, _GREATEST, _STRING_BYTES, _BINARY_BYTES = 1, 2, 3, 1
_TIME_BOUNDS = (1, 2, 3, 4)  # in milliseconds: local, and then in UTC

_VALUE_BYTES = 8
_UNKNOWN_VALUE_BYTES = 64


def passing_stripes(footer: Footer, schema: pa.Schema, prune: Prune | None) -> Sequence[int]:
    """The numbers of the stripes that may hold a row that passes the filter."""
    count = len(footer.stripes)
    if prune is None or not (count and footer.has_true_bounds):
        return range(count)
    return [n for n, passes in enumerate(prune(partial(_bounds, footer, schema), count)) if passes]


def decoded_size(statistics: Sequence[bytes], columns: Iterable[int], rows: int) -> int:
    """Estimates the bytes that these columns take in memory, given their statistics."""
    size = 0
    for column in columns:
        if column >= len(statistics):
            size += rows * _UNKNOWN_VALUE_BYTES
            continue
        about = Message(statistics[column])
        size += max(rows, about.number(_VALUES) or 0) * _VALUE_BYTES
        size += abs(about.child(_STRINGS).signed(_STRING_BYTES) or 0)
        size += abs(about.child(_BINARY).signed(_BINARY_BYTES) or 0)
    return size


def exceeds_nanoseconds(statistics: Sequence[bytes], columns: range) -> bool:
    """Whether one of these columns has a time that 64 bits of nanoseconds cannot hold."""
    times = (Message(about).child(_TIMES) for about in statistics[columns.start : columns.stop])
    return any(abs(t.signed(end) or 0) * 10**6 >= 2**63 for t in times for end in _TIME_BOUNDS)


def _bounds(footer: Footer, schema: pa.Schema, name: str) -> Bounds | None:
    if name not in schema.names or types.is_nested(kind := schema.field(name).type):
        return None
    column = column_numbers(schema)[name].start
    found = map(footer.stripe_statistics, range(len(footer.stripes)))
    statistics = [Message(b"".join(of_stripe[column : column + 1])) for of_stripe in found]
    try:
        least, greatest = (_ends(statistics, kind, end) for end in (_LEAST, _GREATEST))
    except (ValueError, OverflowError):
        least = greatest = pa.nulls(len(statistics), kind)
    if types.is_date32(kind) and footer.has_legacy_calendar:
        least, greatest = rebased_days(least), rebased_days(greatest)
    counts = [about.number(_VALUES) for about in statistics]
    has_nulls = [count != s.rows for count, s in zip(counts, footer.stripes, strict=True)]
    return Bounds(least, greatest, has_nulls, [count != 0 for count in counts])


def _ends(statistics: Sequence[Message], kind: pa.DataType, end: int) -> pa.Array:
    """Each stripe's least or greatest value, or null. Writers disagree about the other types."""
    if types.is_integer(kind) or types.is_date32(kind):
        field = _INTEGERS if types.is_integer(kind) else _DATES
        return pa.array([about.child(field).signed(end) for about in statistics], kind)
    if not types.is_string(kind):
        return pa.nulls(len(statistics), kind)
    # The C++ writer stops comparing at a zero byte, and Java's replaces bytes that are not UTF-8.
    texts = (about.child(_STRINGS).string(end) for about in statistics)
    decoded = [None if text is None else text.decode() for text in texts]
    return pa.array([t if t and not {"\0", "\ufffd"} & set(t) else None for t in decoded], kind)
