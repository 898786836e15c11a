"""Methods of the built-in types. The owner's type is known only when the program runs."""

from __future__ import annotations

import _string  # type: ignore[import-not-found]
import codecs
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from mrfast.compiler import bindings
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import (
    NONE,
    Collector,
    Lazy,
    Symbol,
    Tuple,
    constant_of,
    is_none,
)
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library import prelude
from mrfast.compiler.library.dates import names_are_english
from mrfast.compiler.machine.classes import DECIMAL_METHODS
from mrfast.compiler.machine.machine import Loading
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives import PRIMITIVES
from mrfast.compiler.primitives.control import call_with
from mrfast.compiler.primitives.dates import FIELDS

# Those that have a primitive of the same name, and that change nothing.
_NATIVE = frozenset(
    """capitalize casefold copy count date difference end endswith find get group groupdict groups
    index intersection isalnum isalpha isascii isdecimal isdigit islower isnumeric isoformat
    isoweekday isspace isupper items join keys lower lstrip partition quantize removeprefix
    removesuffix replace rfind rindex rpartition rsplit rstrip span split start startswith strip
    timestamp title toordinal total_seconds union upper values weekday zfill""".split()
)
# Those that change their owner, with the fewest arguments that each takes.
_CHANGING = {"add": 1, "append": 1, "discard": 1, "extend": 1, "insert": 2, "pop": 0, "remove": 1}
_CHANGING |= {"reverse": 0, "setdefault": 1, "update": 1}
_UNSUPPORTED = {"clear", "popitem", "subtract", "now", "today", "utcnow", "expand"}
_UNSUPPORTED |= {
    f"{name}_update" for name in ("difference", "intersection", "symmetric_difference")
}
# Any other method of these types changes nothing, so Python itself can be asked.
_OTHER = {
    name
    for kind in (str, bytes, int, float, frozenset, datetime, timedelta)
    for name in dir(kind)
    if not name.startswith("_") and callable(getattr(kind, name))
} | {"_asdict", "_replace", "most_common", "total", *DECIMAL_METHODS}

METHOD_NAMES = frozenset({*_NATIVE, *_CHANGING, *_UNSUPPORTED, *_OTHER, "sort"})

_DELETE = 0xFF
_DATETIME_FIELDS = FIELDS[:7]


def call_method(
    builder: Builder, name: str, owner: Symbol, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    if name in _UNSUPPORTED or name not in METHOD_NAMES:
        raise builder.refuse(f"calls the method {name}")
    if name in _CHANGING or name == "sort":
        return _changing(builder, name, owner, *arguments, **keywords)
    reference = partial(_call, name)
    if name in _SPECIAL and (
        found := _SPECIAL[name](builder, reference, owner, arguments, keywords)
    ):
        return found
    if name == "join":
        arguments = tuple(map(builder.collected, arguments))
    if name in _NATIVE and not keywords and len(arguments) < PRIMITIVES[name][0]:
        return builder.primitive(name, reference, owner, *arguments)
    return builder.python(name, owner, *arguments, **keywords)


def _call(name: str, owner: object, /, *arguments: object, **keywords: object) -> Any:
    return getattr(owner, name)(*arguments, **keywords)


def _changing(
    builder: Builder, name: str, owner: Symbol, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    if name == "sort" and not arguments:
        return _sort(builder, owner, **keywords)
    if keywords or name == "sort" or not _CHANGING[name] <= len(arguments) < PRIMITIVES[name][0]:
        raise builder.refuse(f"calls the method {name} in a way that is not supported")
    if isinstance(owner, Collector) and name == "append":
        owner.add(arguments[0])
    elif name in ("extend", "update") and (
        isinstance(owner, Collector) or isinstance(arguments[0], Lazy)
    ):
        if not isinstance(owner, Collector):
            # This checks the owner's type, even if there are no items.
            builder.change(name, owner, Constant(()))
        builder.apply(prelude.extended if name == "extend" else prelude.updated, owner, *arguments)
    else:
        return builder.change(name, owner, *arguments)
    return NONE


def _sort(builder: Builder, items: Symbol, /, **options: Symbol) -> Symbol:
    key, reverse = options.pop("key", NONE), options.pop("reverse", Constant(False))
    if options:
        raise builder.refuse("calls the method sort in a way that is not supported")
    ranks = items if is_none(key) else builder.apply(prelude.sort_keys, items, key)
    builder.change("sort", items, ranks, reverse)
    return NONE


# Methods that need more than a primitive. Each returns None for a call that it does not cover.

Arguments = tuple[Symbol, ...]
Keywords = dict[str, Symbol]


def _split(
    name: str,
    builder: Builder,
    reference: Any,
    owner: Symbol,
    arguments: Arguments,
    keywords: Keywords,
) -> Symbol | None:
    given = dict(zip(("sep", "maxsplit"), arguments, strict=False))
    if not keywords or len(arguments) > 1 or keywords.keys() - ({"sep", "maxsplit"} - given.keys()):
        return None
    given |= keywords
    limit = given.get("maxsplit", Constant(-1))
    return builder.primitive(name, reference, owner, given.get("sep", NONE), limit)


def _recode(
    name: str,
    builder: Builder,
    reference: Any,
    owner: Symbol,
    arguments: Arguments,
    keywords: Keywords,
) -> Symbol | None:
    options = [constant_of(each, str) for each in (*arguments, *keywords.values())]
    if MISSING in options or len(options) > 2 or keywords.keys() - {"encoding", "errors"}:
        return None
    named = dict(zip([*("encoding", "errors")[: len(arguments)], *keywords], options, strict=True))
    with suppress(LookupError):
        if (
            len(named) == len(options)
            and codecs.lookup(named.get("encoding", "utf8")).name == "utf-8"
        ):
            return builder.primitive(name, partial(reference, **named), owner)
    return None


def _group(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    if len(arguments) < 2 or keywords:
        return None
    return Tuple([builder.primitive("group", reference, owner, group) for group in arguments])


def _strftime(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    if len(arguments) != 1 or keywords or not names_are_english(builder):
        return None
    return builder.primitive("strftime", reference, owner, *arguments)


def _replace(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    if arguments or not keywords or keywords.keys() - _DATETIME_FIELDS:
        return None
    call, places = partial(call_with, "replace", tuple(keywords)), map(FIELDS.index, keywords)
    operands = owner, Constant(tuple(places)), Tuple(list(keywords.values()))
    return builder.primitive("replace_fields", lambda at, _, new: call((at, *new)), *operands)


def _most_common(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    if keywords or len(arguments) > 1:
        return None
    builder.primitive("expect_counter", None, owner)
    return builder.apply(prelude.most_common, owner, *arguments)


def _quantize(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    if len(arguments) != 1 or keywords.keys() != {"rounding"}:
        return None
    return builder.primitive("quantize", reference, owner, *arguments, keywords["rounding"])


def _translate(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    if len(arguments) != 1 or keywords:
        return None
    (table,) = arguments
    quick: Symbol = NONE
    if isinstance(table, Constant) and type(table.value) is dict:
        quick = Constant(table.value, table.binding, False, Loading.COPIED, _ascii_table)
    return builder.primitive(
        "translate", lambda text, full, _: reference(text, full), owner, table, quick
    )


def _ascii_table(table: dict[Any, Any]) -> bytes | None:
    """What each ASCII character becomes, if that is always one ASCII character or none."""
    if not bindings.are_immutable(table.values()):
        return None
    with suppress(TypeError, ValueError):
        results = [chr(code).translate(table).encode("ascii") for code in range(128)]
        if max(map(len, results)) <= 1:
            return b"".join(result or bytes([_DELETE]) for result in results)
    return None


def _format(
    builder: Builder, reference: Any, owner: Symbol, arguments: Arguments, keywords: Keywords
) -> Symbol | None:
    """A template that is known now becomes an f-string."""
    template = constant_of(owner, str)
    try:
        fields = list(_string.formatter_parser(template)) if template else []
    except ValueError:
        return None
    names = [name for _, name, _, _ in fields if name is not None]
    values = {str(place): value for place, value in enumerate(arguments)} | keywords
    if "" in names and not any(map(str.isdigit, names)):
        numbers = map(str, range(len(names)))
        names = [name or next(numbers) for name in names]
    if not fields or not values.keys() >= set(names):
        return None
    if any("{" in (spec or "") or code not in (None, "r", "s") for _, _, spec, code in fields):
        return None
    parts: list[Symbol] = []
    for literal, name, spec, code in fields:
        parts += [Constant(literal)] if literal else []
        if name is not None:
            value = values[names.pop(0)]
            value = builder.apply(repr if code == "r" else str, value) if code else value
            parts.append(builder.apply(format, value, Constant(spec)))
    return builder.concatenated(parts)


_SPECIAL: dict[str, Callable[..., Symbol | None]] = {
    "decode": partial(_recode, "decode"),
    "encode": partial(_recode, "encode"),
    "format": _format,
    "group": _group,
    "most_common": _most_common,
    "quantize": _quantize,
    "replace": _replace,
    "rsplit": partial(_split, "rsplit"),
    "split": partial(_split, "split"),
    "strftime": _strftime,
    "translate": _translate,
}
