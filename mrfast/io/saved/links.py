"""Rewrites the names of classes in encoded records, between this process's and a file's.

In the engine, a script's class has a token that holds for one driver, and one of mrfast's own is
named by its module. In a saved part, both are numbered in the order in which they appear.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from mrfast import shipping
from mrfast.installation import is_engine_module
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.saved_rows import relinked
from mrfast.kernels.objects.values import decode_value, encode_value

_REFERENCE = encode_value(int)[:1]
_PERSISTENT_ID = "saved class "


class PartSaving:
    """Converts the records of one part for its file, and lists the classes that it numbers."""

    def __init__(self, known: Sequence[Any] = ()) -> None:
        self.has_code = False
        """Whether a record holds bytecode, which only this version of Python can run."""
        self._numbers = {kind: number for number, kind in enumerate(known)}
        self._references = _Computed(self._reference)

    @property
    def classes(self) -> list[Any]:
        return list(self._numbers)

    def __call__(self, values: Column) -> Column:
        return relinked(values, self._references, self._repickled)

    def number_of(self, item: Any) -> int | None:
        """Returns the number of a class or function that has no lasting name."""
        self.has_code |= item is CodeType
        is_ours = isinstance(item, type | FunctionType) and is_engine_module(item.__module__ or "")
        if is_ours or (isinstance(item, type) and shipping.class_token(item)):
            return self._numbers.setdefault(item, len(self._numbers))
        return None

    def _reference(self, name: bytes) -> bytes:
        number = self.number_of(decode_value(_REFERENCE + name))
        return _REFERENCE + (name if number is None else encode_value(number))

    def _repickled(self, content: bytes) -> bytes:
        self.has_code |= b"cloudpickle" in content and b"CodeType" in content
        if b"mrfast" not in content:  # A token is an argument of one of our functions.
            return content
        _LinkPickler(stream := io.BytesIO(), self).dump(pickle.loads(content))
        return stream.getvalue()


class PartLoading:
    """Converts the records of one saved part for the engine, given the classes that it numbers."""

    def __init__(self, classes: Sequence[Any]) -> None:
        self._classes = classes
        self._references = _Computed(self._reference)

    def __call__(self, values: Column) -> Column:
        return relinked(values, self._references, self._repickled) if self._classes else values

    def _reference(self, name: bytes) -> bytes:
        number = decode_value(name)
        return encode_value(self._classes[number]) if type(number) is int else _REFERENCE + name

    def _repickled(self, content: bytes) -> bytes:
        if _PERSISTENT_ID.encode() not in content:
            return content
        return shipping.pickle_value(_LinkUnpickler(content, self._classes).load())


class _Computed(dict[bytes, bytes]):
    def __init__(self, compute: Callable[[bytes], bytes]) -> None:
        self._compute = compute

    def __missing__(self, key: bytes) -> bytes:
        return self.setdefault(key, self._compute(key))


class _LinkPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, saving: PartSaving) -> None:
        super().__init__(stream, protocol=5)
        self._saving = saving

    def persistent_id(self, item: object) -> str | None:
        number = self._saving.number_of(item)
        return None if number is None else f"{_PERSISTENT_ID}{number}"


class _LinkUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, classes: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(content))
        self._classes = classes

    def persistent_load(self, name: str) -> Any:
        return self._classes[int(name.removeprefix(_PERSISTENT_ID))]
