"""Rules for Hive's and Spark's functions that can be built from other functions."""

import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.expressions.tree import Expr, lit, when
from mrfast.sql.casts import TIMESTAMP, as_float, as_integer, as_number, as_text, cast
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import unsupported
from mrfast.sql.functions.general import choose
from mrfast.sql.functions.rules import HIVE_PREFIX, rule
from mrfast.sql.values import by_array, by_row, constant, folded

_SECONDS_IN_A_DAY = 86_400
_EXACT = Context(prec=1000, rounding=ROUND_HALF_EVEN)


@rule(HIVE_PREFIX + "int", pa.int32())
@rule(HIVE_PREFIX + "bigint", pa.int64())
@rule(HIVE_PREFIX + "float", pa.float32())
@rule(HIVE_PREFIX + "double", pa.float64())
@rule(HIVE_PREFIX + "string", pa.string())
def _cast(kind: pa.DataType, this: Expr, *, rules: DialectRules) -> Expr:
    return cast(this, kind, rules.cast_rules(lenient=True))


@rule(HIVE_PREFIX + "isnull", True)
@rule(HIVE_PREFIX + "isnotnull", False)
def _test_for_null(wants_null: bool, this: Expr) -> Expr:
    return this.is_null() if wants_null else this.is_valid()


@rule(HIVE_PREFIX + "nvl2")
def _by_null(this: Expr, if_set: Expr, if_null: Expr, *, rules: DialectRules) -> Expr:
    return choose(rules, this.is_valid(), if_set, if_null)


@rule(HIVE_PREFIX + "space")
def _space(count: Expr) -> Expr:
    return lit(" ").binary_repeat(when(as_integer(count) < 0, 0).otherwise(as_integer(count)))


@rule(HIVE_PREFIX + "locate")
def _locate(sought: Expr, this: Expr, start: Expr | None = None) -> Expr:
    if start is None:
        return as_text(this).instr(as_text(sought))
    if (first := constant(start, int, "the start of LOCATE")) < 1:
        raise unsupported("LOCATE from before the first character")
    found = as_text(this).utf8_slice_codeunits(first - 1, 2**31 - 1).instr(as_text(sought))
    return when(found > 0, found + (first - 1)).otherwise(found)


@rule(HIVE_PREFIX + "initcap")
def _capitalize_words(this: Expr) -> Expr:
    def capitalized(texts: pa.Array) -> pa.Array:
        words = pc.split_pattern(texts.fill_null(""), " ")
        changed = pa.ListArray.from_arrays(words.offsets, pc.utf8_capitalize(words.values))
        return pc.if_else(texts.is_valid(), pc.binary_join(changed, " "), None)

    return by_array(capitalized, pa.string(), as_text(this).cast(pa.string()))


@rule(HIVE_PREFIX + "find_in_set")
def _find_in_set(sought: Expr, this: Expr) -> Expr:
    def place(word: str, words: str) -> int:
        return items.index(word) + 1 if word in (items := words.split(",")) else 0

    return by_row(place, pa.int32(), as_text(sought), as_text(this))


@rule(HIVE_PREFIX + "str_to_map")
def _text_to_map(this: Expr, between: Expr | None = None, within: Expr | None = None) -> Expr:
    """A key without a value has null. Of keys that repeat, the last counts, as in Hive."""
    outer, inner = (
        re.compile(default if given is None else constant(given, str, "a delimiter"))
        for given, default in ((between, ","), (within, ":"))
    )
    if outer.groups or inner.groups:
        raise unsupported("a group in a delimiter of STR_TO_MAP")

    def entries(text: str) -> list[tuple[str, str | None]]:
        pairs = (inner.split(entry, 1) for entry in outer.split(text))
        return list({key: next(iter(value), None) for key, *value in pairs}.items())

    return by_row(entries, pa.map_(pa.string(), pa.string()), as_text(this))


@rule(HIVE_PREFIX + "format_number")
def _format_number(this: Expr, places: Expr) -> Expr:
    if not 0 <= (count := constant(places, int, "a number of decimal places")) <= 100:
        raise unsupported("FORMAT_NUMBER with under 0 or over 100 places")
    return by_row(partial(_with_commas, count), pa.string(), as_number(this))


def _with_commas(places: int, number: float | Decimal) -> str:
    exact = Decimal(number)
    return (
        f"{_EXACT.quantize(exact, Decimal(1).scaleb(-places)) if exact.is_finite() else exact:,f}"
    )


@rule(HIVE_PREFIX + "months_between")
def _months_between(end: Expr, start: Expr, *, rules: DialectRules) -> Expr:
    """Whole months if the days are equal or both end a month. Else a month counts as 31 days."""
    a, b = (cast(time, TIMESTAMP, rules.cast_rules(lenient=True)) for time in (end, start))
    months = as_float(folded((a.year() - b.year()) * 12 + a.month() - b.month()))
    both_last = (a.add_days(1).day() == 1) & (b.add_days(1).day() == 1)
    rest = as_float(folded(_into_month(a) - _into_month(b))) / (31.0 * _SECONDS_IN_A_DAY)
    return when((a.day() == b.day()) | both_last, months).otherwise((months + rest).round(8))


def _into_month(time: Expr) -> Expr:
    return ((time.day() * 24 + time.hour()) * 60 + time.minute()) * 60 + time.second()
