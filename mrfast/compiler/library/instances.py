"""Instances of the user's own classes: making them, and finding their methods and properties.

The class of a value is known only when the program runs. So a name is looked for in the classes
that the program makes or is likely to be given, and the code for each is put behind a test of the
value's class.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from mrfast.compiler import bindings
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.joins import join, take_edge
from mrfast.compiler.frontend.symbols import NONE, Symbol
from mrfast.compiler.instructions import Block, Constant, Register
from mrfast.compiler.machine.classes import instance_tag, named_tuple_tag, stored_instance_tag
from mrfast.compiler.members import class_attribute
from mrfast.compiler.origins import is_installed, is_ours
from mrfast.shipping import shipped_classes

_MOST_GUESSES = 32


def new_instance(
    builder: Builder, kind: type, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol | None:
    """Calls a class. Returns None if the machine cannot hold its instances."""
    if is_ours(kind) or kind.__module__.partition(".")[0] in sys.stdlib_module_names:
        return None
    tag = builder.bindings.read(bindings.result_of, Constant(kind), instance_tag).value
    start = builder.bindings.read(class_attribute, Constant(kind), "__init__")
    has_init = type(start.value) is FunctionType
    if tag is None or not (has_init or start.value is object.__init__):
        return None
    builder.add_class(kind, tag)
    made = builder.primitive("new_instance", None, Constant(tag))
    if has_init:
        result = builder.call(start, made, *arguments, **keywords)
        builder.leave_unless(builder.is_same(result, NONE))
    elif arguments or keywords:
        return None
    return made


def by_class(
    builder: Builder,
    owner: Register,
    name: str,
    classes: Sequence[type],
    if_inherited: Callable[[type], Symbol],
    otherwise: Callable[[], Symbol] | None,
) -> Symbol:
    """Emits the code for whichever class gives the owner that name.

    Without `otherwise`, a value of any other class leaves the machine.
    """
    edges = []
    for kind in classes if otherwise else classes[:-1]:
        builder.branch(builder.inherits(owner, kind, name), False, other := Block())
        edges.append(take_edge(builder, [if_inherited(kind)]))
        builder.block = other
    if not otherwise:
        builder.leave_unless(builder.inherits(owner, classes[-1], name))
    edges.append(take_edge(builder, [otherwise() if otherwise else if_inherited(classes[-1])]))
    return join(builder, edges)[0]


def tags_near(function: FunctionType) -> tuple[int, ...]:
    """The tags of the user's classes that the function's module names, or a script has sent.

    Instances of those may reach it through a shuffle or a fold's state.
    """
    named = [each for each in function.__globals__.values() if isinstance(each, type)]
    # A notebook may define a class again, and then only the latest one is likely.
    latest = {(kind.__module__, kind.__name__): kind for kind in [*shipped_classes(), *named]}
    tags = (_tag(kind) for kind in reversed(latest.values()) if _is_users(kind, function))
    return tuple(filter(None, tags))[:_MOST_GUESSES]


def _is_users(kind: type, function: FunctionType) -> bool:
    """The user's code may be installed too, so the function's own module always counts."""
    is_own = kind.__module__ == function.__module__ or not is_installed(kind)
    if kind.__module__.partition(".")[0] in sys.stdlib_module_names:
        return False
    return is_own and not any(map(is_ours, kind.__mro__))


def _tag(kind: Any) -> int | None:
    return named_tuple_tag(kind) if issubclass(kind, tuple) else stored_instance_tag(kind)
