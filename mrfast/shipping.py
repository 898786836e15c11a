"""Sends functions, classes and broadcast values to workers.

A class defined in a script or a notebook travels by value, which is far too bulky to repeat in
every record. So it travels once, in the parcel of each stage, and records refer to it by a token.
"""

from __future__ import annotations

import io
import itertools
import marshal
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import EnumType
from functools import lru_cache
from types import CodeType, MemberDescriptorType
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle

from mrfast.errors import MrfastError, ShippingError, abbreviate, name_of
from mrfast.worker_caches import FunctionPickler

T = TypeVar("T")

_broadcast_numbers = itertools.count(1)
# From 256 on, tokens encode to one width, so the size of a record does not depend on which it has.
_token_numbers = itertools.count(256)
_tokens: WeakKeyDictionary[type, int] = WeakKeyDictionary()
_names: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_namesakes: Counter[str] = Counter()
_classes: WeakValueDictionary[int, type] = WeakValueDictionary()
_recorded: ContextVar[set[type] | None] = ContextVar("mrfast_classes", default=None)
_broadcasts: WeakValueDictionary[int, Broadcast[Any]] = WeakValueDictionary()


class Parcel(NamedTuple):
    data: bytes
    classes: frozenset[type]
    broadcasts: frozenset[Broadcast[Any]]


class Broadcast(Generic[T]):
    """Read-only side data that reaches each worker once. Functions read its `value`."""

    def __init__(self, number: int, parcel: Parcel) -> None:
        self.number = number
        self.parcel = parcel
        self._loaded: list[T] = []
        _broadcasts[number] = self

    @classmethod
    def of(cls, number: int, data: bytes) -> Broadcast[Any]:
        """A worker's copy."""
        return cls(number, Parcel(data, frozenset(), frozenset()))

    @property
    def value(self) -> T:
        if not self._loaded:
            self._loaded.append(unpack(self.parcel.data))
        return self._loaded[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _broadcast_numbered, (self.number,)


def broadcast(value: T) -> Broadcast[T]:
    """Wraps side data, such as a lookup table, so that it is sent once to each worker."""
    shared = Broadcast[T](next(_broadcast_numbers), pack(value, what="the broadcast value"))
    shared._loaded.append(value)
    return shared


def pack(content: object, classes: Iterable[type] = (), what: str | None = None) -> Parcel:
    """Pickles by value whatever a worker cannot import. `classes` are sent along."""
    stream = io.BytesIO()
    pickler = _ParcelPickler(stream, classes)
    try:
        pickler.dump(content)
        pickler.dump([(kind, _register(kind), _names[kind]) for kind in list(pickler.classes)])
    except Exception as error:
        raise ShippingError(
            f"{what or name_of(content)} cannot be sent to the workers: {error}; "
            "create that object inside the function instead"
        ) from error
    return Parcel(stream.getvalue(), frozenset(pickler.classes), frozenset(pickler.broadcasts))


def unpack(data: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    content = unpickler.load()
    for kind, token, name in unpickler.load():
        _tokens[kind], _classes[token], _names[kind] = token, kind, name
    return content


def pickle_value(value: object) -> bytes:
    """Pickles a record, naming the classes that have travelled in a parcel by their tokens."""
    stream = io.BytesIO()
    try:
        _ValuePickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise TypeError(f"cannot pickle the value {abbreviate(value)}: {error}") from None
    return stream.getvalue()


def class_token(kind: type) -> int:
    """A class's token, or 0 if it has none. One that workers can import never has."""
    if (recorded := _recorded.get()) is None:
        return _tokens.get(kind, 0)
    if kind not in _tokens and _is_importable(kind):
        return 0
    recorded.add(kind)
    return _register(kind)


def class_name(kind: type) -> str:
    """A name for the class that all processes agree on, and that no other class has.

    Unlike a token, it does not depend on which unrelated classes were sent earlier.
    """
    return _names[kind] if class_token(kind) else _plain_name(kind)


@contextmanager
def recording(classes: set[type]) -> Iterator[None]:
    """For the driver: gives tokens to the classes of the values it pickles, and notes them."""
    previous = _recorded.set(classes)
    try:
        yield
    finally:
        _recorded.reset(previous)


@lru_cache(maxsize=256)
def _is_importable(kind: type) -> bool:
    return cloudpickle.Pickler(io.BytesIO()).reducer_override(kind) is NotImplemented


def _register(kind: type) -> int:
    if kind not in _tokens:
        name = _plain_name(kind)
        _namesakes[name] += 1
        _names[kind] = f"{name} {_namesakes[name]}"
        _tokens[kind] = next(_token_numbers)
        _classes[_tokens[kind]] = kind
    return _tokens[kind]


def _plain_name(kind: type) -> str:
    # cloudpickle does not keep the function that a local class was defined in.
    return f"{kind.__module__}.{kind.__qualname__.rpartition('<locals>.')[2]}"


def shipped_classes() -> list[type]:
    """The classes that have travelled by value, oldest first."""
    return [kind for _, kind in sorted(_classes.items())]


def class_numbered(token: int) -> type:
    return _classes[token]


def _broadcast_numbered(number: int) -> Broadcast[Any]:
    if number not in _broadcasts:
        raise MrfastError("a broadcast value can be used by a function, but cannot be a record")
    return _broadcasts[number]


class _ParcelPickler(FunctionPickler):
    def __init__(self, stream: io.BytesIO, classes: Iterable[type]) -> None:
        super().__init__(stream)
        self.classes = set(classes)
        self.broadcasts: set[Broadcast[Any]] = set()

    def reducer_override(self, item: object) -> object:
        if isinstance(item, CodeType):
            # cloudpickle drops the file's name, without which a traceback shows no source.
            return marshal.loads, (marshal.dumps(item),)
        reduced = super().reducer_override(item)
        if isinstance(item, type) and reduced is not NotImplemented:
            _register(item)  # Now, so that namesakes are numbered in the order they are met.
            self.classes.add(item)
            _keep_slots(item, reduced)
        elif isinstance(item, Broadcast):
            self.broadcasts |= {item, *item.parcel.broadcasts}
            self.classes |= item.parcel.classes
        return reduced


def _keep_slots(kind: type, reduced: Any) -> None:
    """Has cloudpickle give a class its `__slots__` as it is made, and not afterwards.

    Otherwise a worker's instances would have a `__dict__`, which the driver's cannot take.
    """
    if "__slots__" not in vars(kind) or len(reduced) == 2 or isinstance(kind, EnumType):
        return
    (_, _, bases, namespace, *_), (members, _) = reduced[1:3]
    if NamedTuple not in bases:  # That adds them itself.
        namespace["__slots__"] = vars(kind)["__slots__"]
        for name in [name for name in members if isinstance(members[name], MemberDescriptorType)]:
            del members[name]


class _ValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: object) -> object:
        if item is class_numbered:
            return NotImplemented
        if not isinstance(item, type):
            return super().reducer_override(item)
        if item not in _tokens and super().reducer_override(item) is NotImplemented:
            return NotImplemented
        if token := class_token(item):
            return class_numbered, (token,)
        return super().reducer_override(item)
