"""The re module, for patterns that are known when the function is compiled."""

import re
from functools import partial
from typing import Any

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import Symbol, constant_of, is_function
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library import prelude
from mrfast.compiler.library.pattern_compiler import UnsupportedPattern, matcher_for
from mrfast.compiler.library.rules import rule, worked_out_now
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives.matcher import Anchoring

_PARAMETERS = {
    "search": ["string"],
    "match": ["string"],
    "fullmatch": ["string"],
    "findall": ["string"],
    "finditer": ["string"],
    "split": ["string", "maxsplit"],
    "sub": ["repl", "string", "count"],
    "subn": ["repl", "string", "count"],
}
_GIVE_MATCHES = ("search", "match", "fullmatch", "finditer")

rule("re.escape")(worked_out_now)


@rule("re.compile")
def _compile(builder: Builder, _: Any, pattern: Symbol, flags: Symbol = Constant(0)) -> Constant:
    compiled = builder.folded(re.compile, [pattern, flags])
    if compiled is None:
        raise builder.refuse("uses a pattern that is not known in advance, or is not valid")
    return compiled


@rule(*(f"re.{name}" for name in _PARAMETERS))
def _module_function(
    builder: Builder, function: Any, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    given = _named(["pattern", *_PARAMETERS[function.__name__], "flags"], arguments, keywords)
    is_known = constant_of(given["pattern"], str, bytes, re.Pattern) is not MISSING
    if not is_known and function.__name__ not in _GIVE_MATCHES:
        return builder.python(function, *arguments, **keywords)
    pattern = _compile(builder, None, given.pop("pattern"), given.pop("flags", Constant(0)))
    return call_pattern_method(builder, function.__name__, pattern.value, **given)


def call_pattern_method(
    builder: Builder, name: str, pattern: re.Pattern[Any], /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    if name not in _PARAMETERS:
        raise builder.refuse(f"calls a pattern's method {name}")
    given = _named(_PARAMETERS[name], arguments, keywords)
    for limit in ("maxsplit", "count"):
        if limit in given and constant_of(given[limit], int) == 0:
            del given[limit]
    method = getattr(pattern, name)
    calls_back = "repl" in given and is_function(given["repl"])
    try:
        matcher = builder.foreign(Constant(matcher_for(pattern)))
    except UnsupportedPattern as error:
        if name in _GIVE_MATCHES or calls_back:
            raise builder.refuse(f"uses a pattern with {error}") from None
        return builder.python(method, **given)
    if name == "subn" or given.keys() & {"maxsplit", "count"}:
        return builder.python(method, **given)
    text = given["string"]
    if name == "finditer" or calls_back:
        matches = builder.primitive("re.all_matches", None, matcher, text)
        if calls_back:
            return builder.apply(prelude.substituted, matches, given["repl"], text)
        return builder.iterator(matches)
    if name in _GIVE_MATCHES:
        anchoring = Constant(int(Anchoring[name.upper()]))
        return builder.primitive("re.search", partial(_on_text, method), matcher, text, anchoring)
    operands = [given[parameter] for parameter in _PARAMETERS[name] if parameter in given]
    return builder.primitive(f"re.{name}", lambda _, *rest: method(*rest), matcher, *operands)


def _on_text(method: Any, matcher: object, text: object, anchoring: int) -> Any:
    return method(text)


def _named(
    names: list[str], arguments: tuple[Symbol, ...], keywords: dict[str, Symbol]
) -> dict[str, Symbol]:
    given = dict(zip(names, arguments, strict=False))
    if len(arguments) > len(names) or keywords.keys() - set(names[len(arguments) :]):
        raise TypeError
    return given | keywords
