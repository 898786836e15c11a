"""Rules for the functions that only Hive and Spark have, or that mean something else elsewhere.

sqlglot would rewrite these, for example by turning a Java pattern into a strftime format. So they
are registered by name, under HIVE_PREFIX, and get their arguments as the user wrote them.
"""

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.tree import Call, Expr
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.frames.kernels.type_tests import is_moment, is_number
from mrfast.sql.casts import INSTANT, TIMESTAMP, as_integer, as_number, as_text, cast
from mrfast.sql.dialects import DialectRules
from mrfast.sql.functions.nested import from_one
from mrfast.sql.functions.rules import HIVE_PREFIX, rule


def _same_in_frames(name: str, this: Expr, other: Expr | None = None) -> Expr:
    return Call(name, (this,) if other is None else (this, other))


for _name in ("from_unixtime", "date_format", "from_utc_timestamp", "to_utc_timestamp"):
    rule(HIVE_PREFIX + _name, _name)(_same_in_frames)
rule(HIVE_PREFIX + "get_json_object", "get_json_object")(_same_in_frames)


def _readable(value: Expr) -> Expr:
    """A number such as 20240115 is read by a pattern as its digits."""
    return as_text(value) if is_number(type_of(value)) else value


@rule(HIVE_PREFIX + "unix_timestamp")
@rule(HIVE_PREFIX + "to_unix_timestamp")
def _unix_timestamp(this: Expr, pattern: Expr | None = None) -> Expr:
    return _same_in_frames("unix_timestamp", this if pattern is None else _readable(this), pattern)


@rule(HIVE_PREFIX + "to_timestamp")
def _to_timestamp(this: Expr, pattern: Expr | None = None, *, rules: DialectRules) -> Expr:
    if pattern is not None:
        return _readable(this).to_timestamp(pattern)
    kind = INSTANT if is_number(type_of(this)) else TIMESTAMP
    return cast(this, kind, rules.cast_rules(lenient=True))


@rule(HIVE_PREFIX + "to_date")
def _to_date(this: Expr, pattern: Expr | None = None, *, rules: DialectRules) -> Expr:
    if pattern is not None:
        return _readable(this).to_date(pattern)
    return cast(this, pa.date32(), rules.cast_rules(lenient=True))


@rule(HIVE_PREFIX + "convert_timezone")
def _convert_timezone(source: Expr, target: Expr, this: Expr) -> Expr:
    return this.to_utc_timestamp(source).from_utc_timestamp(target)


@rule(HIVE_PREFIX + "timestamp_seconds")
def _from_seconds(this: Expr, *, rules: DialectRules) -> Expr:
    return cast(as_number(this), INSTANT, rules.cast_rules(lenient=True))


@rule(HIVE_PREFIX + "timestamp_millis", "ms")
@rule(HIVE_PREFIX + "timestamp_micros", "us")
def _from_ticks(unit: str, this: Expr) -> Expr:
    return as_integer(this).cast(pa.timestamp(unit, "UTC")).cast(INSTANT)


@rule(HIVE_PREFIX + "unix_seconds", "s")
@rule(HIVE_PREFIX + "unix_millis", "ms")
@rule(HIVE_PREFIX + "unix_micros", "us")
def _to_ticks(unit: str, this: Expr) -> Expr:
    if not is_moment(type_of(this)):
        raise TypeError(f"a timestamp is needed, not {type_of(this)}")
    moment = this.to_timestamp()
    return moment.cast(pa.timestamp(unit, type_of(moment).tz), safe=False).cast(pa.int64())


@rule(HIVE_PREFIX + "parse_url")
def _parse_url(this: Expr, part: Expr, key: Expr | None = None, *, rules: DialectRules) -> Expr:
    return this.parse_url(part, *([] if key is None else [key]), strict=not rules.is_hive)


@rule(HIVE_PREFIX + "hash")
def _hash(first: Expr, *others: Expr, rules: DialectRules) -> Expr:
    return first.hash(*others, like_hive=rules.is_hive)


@rule(HIVE_PREFIX + "element_at")
def _element_at(this: Expr, key: Expr) -> Expr:
    """A map's value, or an array's item from 1 or back from -1."""
    return this[key if types.is_map(type_of(this)) else from_one(key)]
