"""What a compiled program has read from outside its functions: globals, cells and attributes.

Each task unpickles its own functions. To use a program that an earlier task compiled, it reads
the same things again, and checks that they have the same fingerprints.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    ModuleType,
    NoneType,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

from mrfast.compiler.instructions import Constant
from mrfast.compiler.members import MISSING, class_attribute
from mrfast.compiler.origins import is_ours

Reader = Callable[[Any, Any], Any]

CONTAINERS = (list, tuple, dict, set, frozenset, Counter)

_SCALARS = frozenset(
    [NoneType, bool, int, float, str, bytes, date, datetime, timedelta, timezone, range]
)
# A Decimal is not fixed, since what is computed from it depends on the decimal context.
_IMMUTABLE = _SCALARS | {Decimal}
_BY_IDENTITY = (type, ModuleType, MethodDescriptorType, WrapperDescriptorType, re.RegexFlag)
_LONGEST_FIXED_TUPLE = 64


class Binding(NamedTuple):
    read: Reader
    owner: int | None
    """The binding that it is read from; None if `key` is the value itself."""
    key: Any
    fingerprint: object
    transform: int


class Variable(NamedTuple):
    """A global, cell or attribute, and what it held when a program was loaded."""

    read: Reader
    owner: object
    key: Any
    value: object


def are_unchanged(variables: Sequence[Variable]) -> bool:
    """Whether the interpreter, which runs any record that leaves, has assigned none of them."""
    return all(read(owner, key) is value for read, owner, key, value in variables)


def is_users_data(owner: object, value: object) -> bool:
    """Whether it is neither code, nor a constant of the standard library or the engine."""
    if value is MISSING or callable(value) or isinstance(value, ModuleType):
        return False
    is_standard = isinstance(owner, ModuleType) and owner.__name__ in sys.stdlib_module_names
    return not is_standard and not is_ours(owner)


class Bindings:
    def __init__(self, roots: Sequence[object]) -> None:
        self.entries: list[Binding] = []
        self.values: list[Any] = [roots]
        self.roots = Constant(roots, 0, is_fixed=False)
        self.transform = 0
        self._seen: dict[tuple[Any, ...], Constant] = {}

    def read(self, read: Reader, owner: Constant, key: Any) -> Constant:
        """`read(owner, key)`, as a constant. A reader gives MISSING for what is not there."""
        if owner.binding is None:
            owner = self._add(_itself, None, owner.value, owner.value)
        place = read, owner.binding, key, self.transform
        if place not in self._seen:
            self._seen[place] = self._add(read, owner.binding, key, read(owner.value, key))
        return self._seen[place]

    def _add(self, read: Reader, owner: int | None, key: Any, value: object) -> Constant:
        self.entries.append(Binding(read, owner, key, fingerprint(value), self.transform))
        self.values.append(value)
        return Constant(value, len(self.entries), is_fixed(value))


def read_again(entries: Sequence[Binding], roots: Sequence[object]) -> list[Any] | None:
    """The values for other functions, or None if the program does not hold for those."""
    values: list[Any] = [roots]
    for read, owner, key, expected, _ in entries:
        values.append(read(None if owner is None else values[owner], key))
        if fingerprint(values[-1]) != expected:
            return None
    return values


def is_immutable(value: object) -> bool:
    """Whether it is a scalar, or a tuple or frozenset of such."""
    if type(value) in _IMMUTABLE:
        return True
    return isinstance(value, tuple | frozenset) and are_immutable(value)


def are_immutable(items: Any) -> bool:
    return _IMMUTABLE.issuperset(map(type, items)) or all(map(is_immutable, items))


def is_fixed(value: object) -> bool:
    """Whether its fingerprint says all there is to know about it."""
    if type(value) is tuple:
        return len(value) <= _LONGEST_FIXED_TUPLE and all(map(is_fixed, value))
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | type | None)
    return (
        value is MISSING
        or type(value) in _SCALARS
        or isinstance(value, (*_BY_IDENTITY, re.Pattern, CodeType, UnionType, slice))
    )


def fingerprint(value: object) -> object:
    """Equal for two values only if the compiler would treat them alike."""
    kind = type(value)
    if kind is FunctionType:
        assert isinstance(value, FunctionType)
        return value.__code__, value.__globals__.get("__name__")
    if not is_fixed(value):
        return kind
    if isinstance(value, tuple):
        return tuple(map(fingerprint, value))
    # 0.0 equals -0.0, and a time equals the same instant in another zone.
    return kind, repr(value) if kind in (float, datetime, timezone, range, slice) else value


# Readers


def global_name(function: FunctionType, name: str) -> object:
    builtins = getattr(function, "__builtins__", {})
    return function.__globals__.get(name, builtins.get(name, MISSING))


def cell_content(function: FunctionType, index: int) -> object:
    try:
        return (function.__closure__ or ())[index].cell_contents
    except ValueError:
        return MISSING


def own_attribute(owner: object, name: str) -> object:
    """What the object's own dict holds. No code of the user's is run."""
    return getattr(owner, "__dict__", {}).get(name, MISSING)


def any_attribute(owner: object, name: str) -> object:
    """For owners whose attributes run no code of the user's."""
    return getattr(owner, name, MISSING)


def item(owner: Any, key: Any) -> object:
    try:
        return owner[key]
    except LookupError:
        return MISSING


def result_of(owner: object, function: Callable[[Any], object]) -> object:
    return function(owner)


def _itself(owner: None, value: object) -> object:
    return value


VARIABLE_READERS = (global_name, cell_content, own_attribute, any_attribute, class_attribute)
