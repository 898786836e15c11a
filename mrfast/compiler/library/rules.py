"""The table of rules, by the qualified name of the function that each stands for.

Functions are looked up by name, so that none of their modules has to be imported in advance.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import Lazy, Symbol
from mrfast.compiler.instructions import Register
from mrfast.compiler.origins import qualified_name
from mrfast.compiler.primitives import PRIMITIVES

Rule = Callable[..., Symbol]
"""Takes the builder, the function that was called, and the call's arguments as symbols."""

F = TypeVar("F", bound=Callable[..., Any])

_RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def rule_for(function: object) -> Rule | None:
    return _RULES.get(qualified_name(function) or "")


def native(name: str, primitive: str | None = None, least: int = 1, most: int = 0) -> None:
    """Registers a function that a primitive stands for, given so many positional arguments."""
    primitive = primitive or name
    counts = range(least, (most or PRIMITIVES[primitive][0]) + 1)

    def call(builder: Builder, function: Any, /, *arguments: Symbol, **keywords: Symbol) -> Symbol:
        if keywords or len(arguments) not in counts:
            return in_python(builder, function, *arguments, **keywords)
        return builder.primitive(primitive, function, *arguments)

    rule(name)(call)


def in_python(builder: Builder, function: Any, /, *arguments: Symbol, **keywords: Symbol) -> Symbol:
    """The rule for a function that changes nothing, and that has no native code."""
    return builder.python(function, *arguments, **keywords)


def on_all_items(
    builder: Builder, function: Any, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    """As `in_python`, for a function that reads its first argument to the end."""
    if not arguments or not isinstance(arguments[0], Lazy):
        return builder.python(function, *arguments, **keywords)
    with builder.keeping_context():
        # The generator now runs first, so only the interpreter knows which of the two would fail.
        builder.handler = None
        items = builder.collected(arguments[0])
        return builder.python(function, items, *arguments[1:], **keywords)


def worked_out_now(
    builder: Builder, function: Any, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    """As `in_python`, but the result is a constant if all the arguments are."""
    count = len(arguments)

    def call(*values: Any) -> Any:
        return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

    folded = builder.folded(call, [*arguments, *keywords.values()])
    return folded or builder.python(function, *arguments, **keywords)


def inlined(name: str, replacement: Callable[..., Any]) -> None:
    """Registers a function of the prelude that does the same, and is compiled in its place."""
    rule(name)(partial(_inline, replacement))


def _inline(
    replacement: Any, builder: Builder, function: Any, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    return builder.apply(replacement, *arguments, **keywords)


def to_interpreter(builder: Builder, function: Any, /, *_: Symbol, **__: Symbol) -> Symbol:
    """The rule for a function, such as print, that acts on the world but changes no value.

    A record that reaches the call goes to the interpreter. The others stay compiled.
    """
    name = qualified_name(function) or getattr(function, "__qualname__", "a function")
    builder.leave(f"calls {name}")
    return Register()
