"""Parses JSON in Python, and brings its values to a column's type without changing them."""

import json
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.frames.formats.nested import is_list
from mrfast.kernels.memory.buffer import Buffer

EXACT_IN_FLOAT = 2**53

Fitter = Callable[[Any], Any]
"""Turns a parsed value into what pyarrow can store in a `parsed_type`, or raises Misfit."""


class NumberText(str):
    """A number with a fraction or an exponent, as it was written."""


class MinusZero(int):
    """The integer -0, whose sign shows in a column of floats or of text."""

    def __str__(self) -> str:
        return "-0"


class Misfit(Exception):
    """A value that its type does not hold. It is None for a field that the type lacks."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.path: list[str] = []


_MINUS_ZERO = re.compile(rb"-0(?![.\deE])")
_DECODER = json.JSONDecoder(parse_float=NumberText)
_SIGNED_DECODER = json.JSONDecoder(
    parse_float=NumberText, parse_int=lambda text: MinusZero() if text == "-0" else int(text)
)
_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>\\u[dD][89a-fA-F][\da-fA-F]{2})"
)


def decoder_for(text: Buffer) -> json.JSONDecoder:
    """Picks a decoder. The one that keeps the sign of -0 is slower, so it is used only for -0."""
    return _SIGNED_DECODER if _MINUS_ZERO.search(memoryview(text)) else _DECODER


def has_half_surrogate(text: str) -> bool:
    """Whether JSON text has an escape for one half of a surrogate pair without the other."""
    return any(escape["half"] for escape in _ESCAPE.finditer(text))


def mend_surrogates(text: str, errors: str) -> str:
    """Treats an escape for half of a surrogate pair as `errors` treats undecodable bytes."""
    half = {"ignore": "", "backslashreplace": "\\{}"}.get(errors, "\ufffd")
    return _ESCAPE.sub(lambda found: half.format(found[0]) if found["half"] else found[0], text)


def as_json(value: Any) -> str:
    """Writes a parsed value back as compact JSON, with numbers as they were written."""
    if type(value) is list:
        return f"[{','.join(map(as_json, value))}]"
    if type(value) is dict:
        return f"{{{','.join(f'{as_json(k)}:{as_json(v)}' for k, v in value.items())}}}"
    if type(value) in (NumberText, MinusZero):
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def fitter(kind: pa.DataType, guessed: bool) -> Fitter:
    """Makes the function that checks and converts parsed values for a type.

    An inferred (`guessed`) type must hold a value exactly. A declared one may drop unknown fields.
    """
    if types.is_struct(kind):
        return partial(_struct, {f.name: fitter(f.type, guessed) for f in kind}, guessed)
    if types.is_map(kind):
        entry = fitter(pa.struct({"key": kind.key_type, "value": kind.item_type}), guessed)
        return partial(_map, entry, guessed)
    if is_list(kind):
        return partial(_list, fitter(kind.value_type, guessed))
    if types.is_integer(kind) or types.is_duration(kind):
        least = 0 if types.is_unsigned_integer(kind) else -(2 ** (kind.bit_width - 1))
        return partial(_integer, least, least + 2**kind.bit_width)
    if types.is_floating(kind):
        return partial(_float, EXACT_IN_FLOAT if guessed else math.inf)
    if types.is_boolean(kind):
        return partial(_only, bool)
    # A place that has had only nulls is text for now. Only a string leaves it so.
    return partial(_only, str) if types.is_null(kind) else _text


def _only(expected: type, value: Any) -> Any:
    if value is None or type(value) is expected:
        return value
    raise Misfit(value)


def _text(value: Any) -> str | None:
    return value if value is None or type(value) is str else as_json(value)


def _integer(least: int, limit: int, value: Any) -> Any:
    if value is None or (type(value) in (int, MinusZero) and least <= value < limit):
        return value
    raise Misfit(value)


def _float(largest_integer: float, value: Any) -> float | None:
    if value is None or type(value) is float:  # The parser makes floats of NaN and Infinity only.
        return value
    is_exact = type(value) in (int, MinusZero) and abs(value) <= largest_integer
    if (is_exact or type(value) is NumberText) and math.isfinite(number := float(str(value))):
        return number
    raise Misfit(value)


def _list(item: Fitter, value: Any) -> list[Any] | None:
    return None if _only(list, value) is None else list(map(item, value))


def _map(entry: Fitter, guessed: bool, value: Any) -> list[Any] | None:
    """A map that the user declares may also be written as a list of `key` and `value` objects."""
    if type(value) is dict:
        return [entry({"key": key, "value": item}) for key, item in value.items()]
    if guessed and value is not None:
        raise Misfit(value)
    return _list(entry, value)


def _struct(fields: dict[str, Fitter], guessed: bool, value: Any) -> dict[str, Any] | None:
    if _only(dict, value) is None:
        return None
    kept = {}
    try:
        for name, field in value.items():
            if fit := fields.get(name):
                kept[name] = fit(field)
            elif guessed:
                raise Misfit(None)
    except Misfit as misfit:
        misfit.path.insert(0, name)
        raise
    return kept
