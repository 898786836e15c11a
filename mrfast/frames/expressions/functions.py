"""The built-in functions of expressions.

Every element-wise function of pyarrow.compute is one. FUNCTIONS adds others, and replaces those
whose pyarrow version can be wrong or slow. Operators follow Python: arithmetic on integers and
decimals is exact or an error. Nulls follow SQL.

To add a function, write it over arrays and scalars (see `operands`) and list it in FUNCTIONS.
That makes it a method of Expr. Its result type is found by calling it on empty arrays.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions import comparisons, times
from mrfast.frames.expressions.casts import sql_cast, time_of_day
from mrfast.frames.expressions.comparisons import COMPARISONS, adapted, alike
from mrfast.frames.expressions.conversions import as_decimal, as_float, as_wide_integer, convert
from mrfast.frames.expressions.library import catalog
from mrfast.frames.expressions.operands import Datum, by_kernel, on_arrays
from mrfast.frames.kernels.gather import true_rows
from mrfast.frames.kernels.scalar.arithmetic import Arithmetic, calculate, float_modulo, true_divide
from mrfast.frames.kernels.scalar.string_arrays import non_ascii_characters
from mrfast.frames.kernels.type_tests import is_number, is_string
from mrfast.frames.kernels.vectors import array_as_column, indices_as_mask
from mrfast.frames.operators.batches import fast_paths_allowed, taken
from mrfast.kernels.text.scan import rows_containing

MOST_DIGITS = 38

_CASED, _UNCASED_IN_WORDS = r"\p{Lu}\p{Ll}\p{Lt}", r"\p{Mn}\p{Me}\p{Cf}\p{Lm}\p{Sk}'.:\x{2019}"
_FINAL_SIGMA = (
    f"([{_CASED}][{_UNCASED_IN_WORDS}]*)Σ"
    f"([{_UNCASED_IN_WORDS}]*(?:$|[^{_CASED}{_UNCASED_IN_WORDS}]))"
)


def _widened(value: Datum) -> Datum:
    """Converts booleans and narrow integers to int64, in which integer arithmetic is done."""
    kind = value.type
    narrow = types.is_integer(kind) and kind.bit_width < 64
    return value.cast(pa.int64()) if narrow or types.is_boolean(kind) else value


def _numbers(left: Datum, right: Datum) -> tuple[Datum, Datum]:
    """Converts two numbers to 64-bit integers, to floats or to decimals. Other types are kept."""
    left, right = _widened(left), _widened(right)
    kinds = left.type, right.type
    if kinds[0] == kinds[1]:
        return left, right
    if any(map(types.is_null, kinds)):
        left, right = alike(left, right)
    elif all(map(is_number, kinds)):
        if any(map(types.is_floating, kinds)):
            return as_float(left), as_float(right)
        if any(map(types.is_decimal, kinds)):
            return as_decimal(left), as_decimal(right)
        return adapted(left, right.type), adapted(right, left.type)
    return left, right


def _arithmetic(name: str, left: Datum, right: Datum) -> Datum:
    """Python's `+`, `-` or `*`. An overflow is an error."""
    if name == "add" and is_string(left.type) and is_string(right.type):
        return pc.binary_join_element_wise(*alike(left, right, pa.scalar("")))
    left, right = _numbers(left, right)
    a, b = left.type, right.type
    if not (types.is_decimal128(a) and types.is_decimal128(b)):
        return pc.call_function(f"{name}_checked", [left, right])
    if name == "multiply":
        digits, scale = a.precision + b.precision + 1, a.scale + b.scale
    else:
        scale = max(a.scale, b.scale)
        digits = max(a.precision - a.scale, b.precision - b.scale) + scale + 1
    if scale > MOST_DIGITS:
        raise pa.ArrowTypeError(f"the result would have more than {MOST_DIGITS} decimal places")
    kind = pa.decimal128(min(digits, MOST_DIGITS), scale)
    return by_kernel(partial(calculate, Arithmetic[name.upper()], kind=kind), left, right)


def _divide(left: Datum, right: Datum) -> Datum:
    """Python's `/`. A quotient of integers is rounded only once."""
    if types.is_duration(left.type):
        return pc.divide_checked(left, right)
    if is_string(left.type) or is_string(right.type):
        raise pa.ArrowTypeError("text cannot be divided")
    if types.is_integer(left.type) and types.is_integer(right.type):
        return by_kernel(true_divide, as_wide_integer(left), as_wide_integer(right))
    return pc.divide_checked(as_float(left), as_float(right))


def _division(operation: Arithmetic, left: Datum, right: Datum) -> Datum:
    """Python's `//` or `%`."""
    left, right = _numbers(left, right)
    if not (is_number(left.type) and is_number(right.type)):
        raise pa.ArrowTypeError("only numbers have // and %")
    if types.is_floating(left.type):
        left, right = as_float(left), as_float(right)
        rest = by_kernel(float_modulo, left, right)
        if operation == Arithmetic.MODULO:
            return rest
        return pc.round(pc.divide(pc.subtract(left, rest), right))
    kind = pa.int64()
    if not left.type == right.type == kind:
        left, right = (_in_128_bits(as_decimal(value)) for value in (left, right))
        scale = max(left.type.scale, right.type.scale) if operation == Arithmetic.MODULO else 0
        kind = pa.decimal128(MOST_DIGITS, scale)
    return by_kernel(partial(calculate, operation, kind=kind), left, right)


def _in_128_bits(value: Datum) -> Datum:
    kind = value.type
    if types.is_decimal128(kind):
        return value
    return value.cast(pa.decimal128(min(kind.precision, MOST_DIGITS), kind.scale))


def _change_case(case: str, text: Datum) -> Datum:
    """Python's `upper` or `lower`. pyarrow maps one character to one, so ß would not become SS."""

    def changed(texts: pa.Array) -> pa.Array:
        for character in non_ascii_characters(texts) if is_string(texts.type) else ():
            if len(replacement := getattr(character, case)()) > 1:
                texts = pc.replace_substring(texts, character, replacement)
            elif character == "Σ" and case == "lower":
                texts = pc.replace_substring_regex(texts, _FINAL_SIGMA, r"\1ς\2")
        return pc.call_function(f"utf8_{case}", [texts])

    return on_arrays(changed, text)


def _contains(text: Datum, pattern: str | bytes, *, ignore_case: bool = False) -> Datum:
    """pyarrow's match_substring. One search through all of a column's bytes is much faster."""
    is_simple = pattern and not ignore_case and fast_paths_allowed()
    if not (is_simple and isinstance(text, pa.Array) and is_string(text.type)):
        return pc.match_substring(text, pattern, ignore_case=ignore_case)
    needle = pattern.encode() if isinstance(pattern, str) else pattern
    found = indices_as_mask(rows_containing(array_as_column(text), needle), len(text))
    return pc.if_else(text.is_valid(), found, None) if text.null_count else found


def _like(text: Datum, pattern: str | bytes, *, ignore_case: bool = False) -> Datum:
    """pyarrow's match_like. A search for the pattern's longest word first rules out most rows."""
    is_simple = isinstance(pattern, str) and re.fullmatch(r"%[^\\]+%", pattern) and not ignore_case
    word = max(re.split("[%_]", str(pattern)), key=len)
    if not (is_simple and word and isinstance(text, pa.Array) and fast_paths_allowed()):
        return pc.match_like(text, pattern, ignore_case=ignore_case)
    found = _contains(text, word)
    if pattern == f"%{word}%":
        return found
    candidates = found.fill_null(False)
    matches = pc.match_like(taken(text, true_rows(candidates)), pattern)
    return pc.replace_with_mask(found, candidates, matches)


def _rounded_decimal(left: Datum, right: Datum, name: str, kind: pa.DataType) -> Datum:
    """Adds, multiplies or divides decimals, and rounds the exact result to the type `kind`."""
    return by_kernel(partial(calculate, Arithmetic[name.upper()], kind=kind), left, right)


def as_mask(value: Datum) -> Datum:
    """Checks that a value can be a condition, and gives an untyped null the boolean type."""
    if not (types.is_boolean(value.type) or types.is_null(value.type)):
        raise pa.ArrowTypeError(f"a condition must be boolean, not {value.type}")
    return value if types.is_boolean(value.type) else value.cast(pa.bool_())


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_arithmetic, name) for name in ("add", "subtract", "multiply")},
    **{name: partial(comparisons.compare, name) for name in COMPARISONS},
    "divide": _divide,
    "floor_divide": partial(_division, Arithmetic.FLOOR_DIVIDE),
    "modulo": partial(_division, Arithmetic.MODULO),
    "power": lambda left, right: pc.power_checked(*_numbers(left, right)),
    "negate": lambda value: pc.negate_checked(_widened(value)),
    "abs": lambda value: pc.abs_checked(_widened(value)),
    "invert": lambda value: pc.invert(as_mask(value)),
    "coalesce": comparisons.coalesce,
    "greatest": partial(comparisons.extreme, "greater"),
    "least": partial(comparisons.extreme, "less"),
    "add_days": times.add_days,
    "add_months": times.add_months,
    **times.ZONE_AWARE,
    **{f"utf8_{case}": partial(_change_case, case) for case in ("upper", "lower")},
    "match_substring": _contains,
    "match_like": _like,
    **catalog.METHODS,
}
"""A function that has a namesake in pyarrow.compute takes the same operands and options."""

_INTERNAL: dict[str, Callable[..., Any]] = {
    "is_in": comparisons.is_in,
    "cast": convert,
    "sql_cast": sql_cast,
    "time_of_day": time_of_day,
    "key_or_null": comparisons.key_or_null,
    "rounded_decimal": _rounded_decimal,
    **catalog.INTERNAL,
}
"""Functions that users do not call by name. Other methods, or SQL, build the calls."""

NEVER_FAIL = {
    *COMPARISONS,
    *("invert", "is_in", "is_null", "is_valid", "is_nan", "key_or_null"),
    *("match_like", "match_substring", "match_substring_regex", "starts_with", "ends_with"),
    *("utf8_lower", "utf8_upper", "utf8_length", "utf8_slice_codeunits"),
    *times.FIELDS,
    "time_of_day",
    *catalog.NEVER_FAIL,
}
"""The functions that fail on no row. See `analysis.is_harmless`."""


def implementation(name: str) -> Callable[..., Any]:
    """Finds the Python function that computes a call."""
    return FUNCTIONS.get(name) or _INTERNAL.get(name) or getattr(pc, name)


@cache
def method_names() -> frozenset[str]:
    """The names of the functions that are methods of an expression."""
    scalar = (name for name in pc.list_functions() if pc.get_function(name).kind == "scalar")
    return frozenset([*FUNCTIONS, *(name if hasattr(pc, name) else f"{name}_" for name in scalar)])


def operand_count(name: str) -> int | None:
    """How many of a method's positional arguments are operands, and not options. None if all."""
    if not hasattr(pc, name):
        return None
    if name not in method_names():
        raise TypeError(f"{name} is not element-wise; use group_by(...).agg or map_batches")
    arity = pc.get_function(name.rstrip("_")).arity
    return None if arity is Ellipsis else int(arity)
