"""What an attribute means: a constant, a field, a method or a property to inline."""

from __future__ import annotations

import io
import operator
import re
from functools import cached_property, partial
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

from mrfast.compiler import bindings, library
from mrfast.compiler.bindings import CONTAINERS, Bindings, is_immutable
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import (
    Collector,
    Method,
    Namespace,
    Partial,
    Symbol,
    TypeOf,
    Unknown,
    constant_of,
)
from mrfast.compiler.instructions import Constant, Register
from mrfast.compiler.library.instances import by_class, tags_near
from mrfast.compiler.machine.classes import CLASSES, is_shared_member, named_tuple_tag
from mrfast.compiler.members import MISSING, class_attribute
from mrfast.compiler.origins import is_ours


class Attributes(Builder):
    """The half of the translator that looks attributes up."""

    def __init__(self, bound: Bindings, set_later: frozenset[str] | None, guesses: bool) -> None:
        super().__init__(bound)
        self._guesses = guesses
        self._guessed_in: set[tuple[int, int]] = set()
        self._set_later = set_later
        """For `explain`: the attributes that a Job's init method assigns, if it has one."""
        self._calls: list[CodeType] = []

    def attribute(self, owner: Symbol, name: str) -> Symbol:
        if isinstance(owner, Unknown):
            return owner
        if isinstance(owner, Namespace):
            if name not in owner.attributes:
                raise self.refuse(f"uses the attribute {name} of a digest")
            return owner.attributes[name]
        if isinstance(owner, Register) and (classes := self._classes_defining(name)):
            return self._attribute_of_instance(owner, name, classes)
        if isinstance(owner, Constant) and not _is_data(owner.value, name):
            if name in (self._set_later or ()):
                return Unknown()
            found = self._attribute_of_object(owner, name)
            if not isinstance(found, Constant) or found.value is not MISSING:
                return found
            if self._set_later is not None:
                return Unknown()
            raise self.refuse(f"reads the attribute {name}, which is not set")
        if isinstance(owner, TypeOf) and name == "__name__":
            return self.python(lambda instance: type(instance).__name__, owner.instance)
        if isinstance(owner, Collector) or constant_of(owner, re.Pattern):
            return Method(owner, name)
        if name in library.METHOD_NAMES:
            if isinstance(operand := self.operand(owner), Register):
                return self.looked_up(operand, name)
            if hasattr(operand.value, name):
                return Method(owner, name)
        if name in ("__contains__", "__getitem__"):
            return Partial(Constant(getattr(operator, name)), [owner])
        return self.field(owner, name)

    def guess_classes(self, function: Constant) -> None:
        """Adds the classes whose instances the function is likely to be given."""
        place = self.bindings.transform, id(function.value.__globals__)
        if not self._guesses or is_ours(function.value) or place in self._guessed_in:
            return
        self._guessed_in.add(place)
        for tag in self.bindings.read(bindings.result_of, function, tags_near).value:
            if CLASSES[tag] not in self.classes:
                self.classes[CLASSES[tag]] = tag
                self.guessed.add(CLASSES[tag])

    def _attribute_of_instance(self, owner: Register, name: str, classes: list[type]) -> Symbol:
        members = [class_attribute(kind, name) for kind in classes]
        if any(type(member) in (FunctionType, staticmethod, classmethod) for member in members):
            return self.looked_up(owner, name)
        # A pattern or a table is of use only as a constant, which a choice of two would not be.
        is_choice = all(type(member) is property or is_immutable(member) for member in members)
        own = partial(self._class_member, instance=owner, name=name)
        otherwise = partial(self.field, owner, name) if is_choice else None
        return by_class(self, owner, name, classes, own, otherwise)

    def _attribute_of_object(self, owner: Constant, name: str) -> Symbol:
        value = owner.value
        if isinstance(value, ModuleType):
            return self.bindings.read(bindings.own_attribute, owner, name)
        if isinstance(value, type):
            return self._attribute_of_class(owner, name)
        if isinstance(value, io.IOBase) and name in ("write", "flush"):
            return Partial(Constant(print), [])
        member = class_attribute(type(value), name)
        if isinstance(member, property | cached_property) and is_ours(type(value)):
            return self.bindings.read(bindings.any_attribute, owner, name)  # A broadcast's value.
        if type(class_attribute(type(value), "__getattribute__")) is FunctionType:
            raise self.refuse(f"reads {name} through __getattribute__")
        if isinstance(member, MemberDescriptorType):
            return self.bindings.read(bindings.any_attribute, owner, name)
        if not hasattr(type(member), "__set__"):
            own = self.bindings.read(bindings.own_attribute, owner, name)
            if own.value is not MISSING:
                return own
        return self._class_member(type(value), owner, name)

    def _attribute_of_class(self, kind: Constant, name: str) -> Symbol:
        if name == "_make" and is_named_tuple(kind.value):
            return Partial(Constant(_call_with_star), [kind])
        if (
            type(kind.value) is not type
            and not is_ours(kind.value)
            and hasattr(type(kind.value), name)
        ):
            raise self.refuse(f"reads {name} from a metaclass")
        member = class_attribute(kind.value, name)
        if hasattr(member, "__get__") and type(member).__module__ != "builtins":
            raise self.refuse(f"reads {name}, which is a {type(member).__name__}")
        return (
            self.bindings.read(bindings.any_attribute, kind, name)
            if member is not MISSING
            else Constant(MISSING)
        )

    def _class_member(self, of_class: type, instance: Symbol, name: str) -> Symbol:
        kind = Constant(of_class)
        member = self.bindings.read(class_attribute, kind, name)
        if type(member.value) is FunctionType:
            return Partial(member, [instance])
        if type(member.value) is property:
            return self.call(self.bindings.read(bindings.any_attribute, member, "fget"), instance)
        if type(member.value) in (staticmethod, classmethod):
            return self._attribute_of_class(kind, name)
        if hasattr(type(member.value), "__get__"):
            raise self.refuse(f"uses {kind.value.__name__}.{name}")
        return member

    def _classes_defining(self, name: str) -> list[type]:
        """Leaves out one whose own code is asking, as when a property `year` reads a date's."""

        def is_asking(kind: type) -> bool:
            member = class_attribute(kind, name)
            return getattr(getattr(member, "fget", member), "__code__", None) in self._calls

        return [kind for kind in self.classes_with(name) if not is_asking(kind)]


def _call_with_star(function: Any, arguments: Any) -> Any:
    return function(*arguments)


def _is_data(value: object, name: str) -> bool:
    """Whether the machine can read this attribute of the value by itself."""
    if isinstance(value, tuple):
        return named_tuple_tag(type(value)) is not None and not is_shared_member(type(value), name)
    return type(value) in (*CONTAINERS, re.Pattern) or is_immutable(value)


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and bool(named_tuple_tag(kind))
