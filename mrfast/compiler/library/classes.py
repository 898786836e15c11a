"""The builtins that ask about a value's class: isinstance, type, getattr and hasattr."""

from collections.abc import Sequence
from types import UnionType
from typing import Any, get_args

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import Symbol, TypeOf, constant_of
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library.rules import rule
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives.control import KINDS


@rule("isinstance")
def _is_instance(builder: Builder, _: Any, value: Symbol, classes: Symbol, /) -> Symbol:
    known = constant_of(classes, type, tuple, UnionType)
    listed = known if isinstance(known, tuple) else get_args(known) or (known,)
    if not all(map(_is_standard, listed)):
        raise builder.refuse("calls isinstance with a class that the machine does not know")

    def reference(found: object, *_: object) -> bool:
        return isinstance(found, listed)

    if any(issubclass(each, tuple | dict) and each not in KINDS for each in listed):
        return builder.python(reference, value)
    kinds = sum(1 << kind for each, kind in KINDS.items() if issubclass(each, listed))
    return builder.primitive("isinstance", reference, value, Constant(kinds))


def _is_standard(kind: object) -> bool:
    """Whether it is a class whose instance check runs no code of the user's."""
    return type(kind) is type or (
        isinstance(kind, type) and kind.__module__ in ("collections.abc", "numbers")
    )


@rule("type")
def _type(builder: Builder, _: Any, instance: Symbol, /) -> Symbol:
    if constant_of(instance, type(None), int, float, str) is not MISSING:
        return Constant(type(constant_of(instance, object)))
    return TypeOf(builder.operand(instance))


def has_type(builder: Builder, asked: TypeOf, classes: Sequence[Symbol]) -> Symbol:
    """Whether the type is exactly one of the classes."""
    match classes:
        case [TypeOf() as other]:
            return builder.python(lambda a, b: type(a) is type(b), asked.instance, other.instance)
    listed = [constant_of(each, type) for each in classes]
    if any(type(each) is not type for each in listed):
        raise builder.refuse("compares a type with something that is not a class known in advance")

    def reference(found: object, *_: object) -> bool:
        return type(found) in listed

    # A tuple may be a named one and a dict may be a Counter, which the value's kind does not say.
    if any(issubclass(each, tuple | dict) for each in listed):
        return builder.python(reference, asked.instance)
    kinds = sum(1 << kind for each, kind in KINDS.items() if each in listed)
    return builder.primitive("isinstance", reference, asked.instance, Constant(kinds))


@rule("getattr")
def _get_attribute(builder: Builder, _: Any, owner: Symbol, name: Symbol, /) -> Symbol:
    if (known := constant_of(name, str)) is MISSING or "." in known:
        raise builder.refuse("reads an attribute whose name is not known in advance")
    return builder.attribute(owner, known)


@rule("hasattr")
def _has_attribute(builder: Builder, function: Any, owner: Symbol, name: Symbol, /) -> Symbol:
    return builder.python(function, owner, name)
