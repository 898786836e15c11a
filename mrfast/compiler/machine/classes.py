"""The classes whose instances the machine can hold, and the number, or tag, that each has there.

They are named tuples and plain classes, such as dataclasses. The machine knows only their fields.
Their methods and properties are inlined by the translator.
"""

import re
from collections import Counter, namedtuple
from datetime import date, datetime, timedelta
from functools import lru_cache
from types import MemberDescriptorType
from typing import Any

from mrfast.compiler.members import class_attribute
from mrfast.kernels.objects.instances import pickles_as_fields

# It can be read but not made, so a record that passes one on leaves the machine.
_ISO_DATE = type(date.min.isocalendar())

CLASSES: list[Any] = [tuple, _ISO_DATE]
"""By tag."""
TUPLE_TAGS: dict[type, int] = {tuple: 0, _ISO_DATE: 1}
_INSTANCE_TAGS: dict[type, int] = {}
_MOST_CLASSES = 1 << 16

_TUPLE_MEMBERS = frozenset(
    [*vars(namedtuple("Example", ())), "__annotations__", "__orig_bases__", "__firstlineno__",
     "__static_attributes__", "__annotate_func__", "__annotations_cache__", "__slotnames__",
     "__classdictcell__"]
)  # fmt: skip
DECIMAL_METHODS = frozenset(
    """adjusted as_tuple copy_abs copy_negate is_finite is_infinite is_nan is_signed is_zero
    normalize quantize scaleb to_integral to_integral_value""".split()
)
# The machine has Python call a method of such a name, trusting that it changes nothing.
BUILT_IN_METHODS = DECIMAL_METHODS.union(
    name
    for kind in (str, bytes, int, float, list, set, Counter, datetime, timedelta, re.Match)
    for name in dir(kind)
)
# These take part in what the machine does to an instance by itself.
_HOOKS = frozenset("__new__ __del__ __getattribute__ __bool__ __len__".split())


def named_tuple_tag(kind: Any) -> int | None:
    """The tag of a named tuple's class. None if it is not one, or changes how tuples behave."""
    if kind in TUPLE_TAGS:
        return TUPLE_TAGS[kind]
    if kind.__bases__ != (tuple,) or not hasattr(kind, "_fields"):
        return None
    for name in vars(kind).keys() - _TUPLE_MEMBERS - set(kind._fields):
        is_method = not isinstance(vars(kind)[name], property)
        if name.startswith("__") or (is_method and name in BUILT_IN_METHODS):
            return None
    return admit_named_tuple(kind)


def admit_named_tuple(kind: type) -> int | None:
    """Gives a tag to a class that is known to behave as a named tuple."""
    return _tag(kind, TUPLE_TAGS)


def tuple_fields(kind: Any) -> tuple[str, ...]:
    return ("year", "week", "weekday") if kind is _ISO_DATE else tuple(kind._fields)


def instance_tag(kind: type) -> int | None:
    """The tag of a class whose instances are nothing but their fields, or None."""
    # A base that is written in C has a `__new__` of its own.
    if type(kind) is not type or kind is object or not _HOOKS.isdisjoint(_names_in(kind)):
        return None
    return _tag(kind, _INSTANCE_TAGS)


@lru_cache(maxsize=256)
def stored_instance_tag(kind: type) -> int | None:
    """As `instance_tag`, if the value codec writes an instance as its class and its `__dict__`."""
    return instance_tag(kind) if pickles_as_fields(kind) else None


def is_field(kind: type, name: str) -> bool:
    """Whether an instance can have the attribute, and getting or setting it runs no code."""
    member = class_attribute(kind, name)
    if isinstance(member, MemberDescriptorType):
        return True
    is_descriptor = hasattr(type(member), "__get__") or hasattr(type(member), "__set__")
    return not is_descriptor and kind.__dictoffset__ != 0


def is_shared_member(kind: type, name: str) -> bool:
    """Whether the user's class defines the name for all its instances, and not as a field."""
    fields = getattr(kind, "_fields" if issubclass(kind, tuple) else "__dataclass_fields__", ())
    if name in fields or (issubclass(kind, tuple) and name in {*_TUPLE_MEMBERS, *dir(tuple)}):
        return False
    members = (vars(base)[name] for base in kind.__mro__[:-1] if name in vars(base))
    return any(not isinstance(member, MemberDescriptorType) for member in members)


def _names_in(kind: type) -> set[str]:
    return {name for base in kind.__mro__[:-1] for name in vars(base)}


def _tag(kind: type, tags: dict[type, int]) -> int | None:
    if kind not in tags and len(CLASSES) < _MOST_CLASSES:
        tags[kind] = len(CLASSES)
        CLASSES.append(kind)
    return tags.get(kind)
