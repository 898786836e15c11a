"""Protocols turn a (key, value) pair into a line of bytes, and back.

They keep no state and call only what the compiler knows, so they are compiled with the job.
"""

import ast
import json
import pickle
from typing import Any

Pair = tuple[Any, Any]


class _TwoFields:
    """The key, a tab and the value, each in the encoding of `_loads` and `_dumps`."""

    def _loads(self, field: bytes) -> Any:
        raise NotImplementedError

    def _dumps(self, item: Any) -> bytes:
        raise NotImplementedError

    def read(self, line: bytes) -> Pair:
        key, value = self._read_value(line)
        return self._loads(key), value

    def _read_value(self, line: bytes) -> Pair:
        """Like `read`, but leaves the key encoded."""
        key, value = line.split(b"\t", 1)
        return key, self._loads(value)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(key) + b"\t" + self._dumps(value)


class _OneField:
    """Only the value. The key is dropped, and read back as None."""

    def _loads(self, field: bytes) -> Any:
        raise NotImplementedError

    def _dumps(self, item: Any) -> bytes:
        raise NotImplementedError

    def read(self, line: bytes) -> Pair:
        return None, self._loads(line)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(value)


class _OptionalFields(_TwoFields):
    """A key or value that is None is left out, with its tab."""

    def _read_value(self, line: bytes) -> Pair:
        key, tab, value = line.partition(b"\t")
        return key, self._loads(value) if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        if key is None:
            return b"" if value is None else self._dumps(value)
        return self._dumps(key) if value is None else self._dumps(key) + b"\t" + self._dumps(value)


class _Json:
    def _loads(self, field: bytes) -> Any:
        return json.loads(field.decode("utf-8"))

    def _dumps(self, item: Any) -> bytes:
        return json.dumps(item).encode("utf-8")


class _Pickle:
    def _loads(self, field: bytes) -> Any:
        return pickle.loads(field.decode("unicode_escape").encode("latin-1"))

    def _dumps(self, item: Any) -> bytes:
        return pickle.dumps(item).decode("latin-1").encode("unicode_escape")


class _Repr:
    def _loads(self, field: bytes) -> Any:
        return ast.literal_eval(field.decode("utf-8"))

    def _dumps(self, item: Any) -> bytes:
        return repr(item).encode("utf-8")


class _Text:
    def _loads(self, field: bytes) -> Any:
        try:
            return field.decode("utf-8")
        except UnicodeDecodeError:
            return field.decode("latin-1")

    def _dumps(self, item: str) -> bytes:
        return item.encode("utf-8")


class _Bytes:
    def _loads(self, field: bytes) -> Any:
        return field

    def _dumps(self, item: bytes) -> bytes:
        return item


class JSONProtocol(_Json, _TwoFields):
    r"""Key and value as JSON. A tuple is read back as a list, and a dict's keys as strings.

    >>> JSONProtocol().read(JSONProtocol().write(("a", 1), {2: None}))
    (['a', 1], {'2': None})
    """


class JSONValueProtocol(_Json, _OneField):
    """The value as JSON."""


class PickleProtocol(_Pickle, _TwoFields):
    """Key and value as escaped pickles. Reading one can run code."""


class PickleValueProtocol(_Pickle, _OneField):
    """The value as an escaped pickle. Reading one can run code."""


class ReprProtocol(_Repr, _TwoFields):
    """Key and value as Python literals."""


class ReprValueProtocol(_Repr, _OneField):
    """The value as a Python literal."""


class TextProtocol(_Text, _OptionalFields):
    """Key and value as text. A line that is not UTF-8 is read as Latin-1."""

    def read(self, line: bytes) -> Pair:
        key, tab, value = self._loads(line).partition("\t")
        return key, value if tab else None


class TextValueProtocol(_Text, _OneField):
    """The value as text. A line that is not UTF-8 is read as Latin-1."""


class BytesProtocol(_Bytes, _OptionalFields):
    """Key and value as they are."""


class BytesValueProtocol(_Bytes, _OneField):
    """The value as it is."""


RawProtocol, RawValueProtocol = TextProtocol, TextValueProtocol
StandardJSONProtocol, StandardJSONValueProtocol = JSONProtocol, JSONValueProtocol


def is_pickling(read_or_write: object) -> bool:
    """Whether it is a method of one of the pickle protocols."""
    return isinstance(getattr(read_or_write, "__self__", None), _Pickle)
