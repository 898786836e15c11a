"""The forms in which one partition's records pass from step to step inside a task.

Any stream can be iterated as Python objects and, by that route, give any other form. The native
ones override the conversions that they can make without touching an object. A stream is read once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, ClassVar

from mrfast.context import task
from mrfast.kernels import steps
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects import pairs
from mrfast.kernels.objects.keys import keys_as_strings, strings_as_keys
from mrfast.kernels.objects.values import (
    decode_values,
    encode_value,
    encode_values,
    strings_as_values,
    values_as_strings,
)
from mrfast.kernels.text import render

Function = Callable[..., Any]


class Stream:
    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    @classmethod
    def stored_type(cls) -> type[Encoded]:
        """The form that `encoded` returns."""
        return Records

    def encoded(self) -> Encoded:
        return Records.from_values(encode_values(self, task().batch_bytes))

    def count(self) -> int:
        return steps.count(self)

    def as_pairs(self) -> Pairs:
        return Pairs(pairs.encode_pairs(self, task().batch_bytes))

    def paired_with(self, value: object) -> Pairs:
        """Each record as a key, with the same value."""
        return Pairs(pairs.encode_keys(self, value, task().batch_bytes))

    def ranked(self, rank: Function | None, descending: bool = False) -> Records:
        """The records, under keys that sort them by `rank(record)`."""
        return Records(pairs.encode_ranked(self, rank, descending, task().batch_bytes))

    def as_text(self) -> Iterator[Buffer]:
        """Lines of UTF-8."""
        return render.render_text(self, task().batch_bytes)

    def as_bytes(self, terminator: bytes) -> Iterator[Buffer]:
        return render.render_bytes(self, terminator, task().batch_bytes)


class Objects(Stream):
    def __init__(self, records: Iterable[Any]) -> None:
        self._records = records

    def __iter__(self) -> Iterator[Any]:
        return iter(self._records)


class Strings(Stream):
    """Columns cut from a file's bytes. In each, the rows lie in order in the buffer."""

    is_text: ClassVar[bool]

    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = columns

    @staticmethod
    def side_by_side(rows: Column) -> Column:
        """A copy that lies as if it had been cut from a file."""
        return rows.wrapped(b"", b"\n").substrings(0, -1)

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(steps.decode_strings(c, self.is_text) for c in self.columns)

    def encoded(self) -> Encoded:
        return Records.from_values(strings_as_values(c, self.is_text) for c in self.columns)

    def count(self) -> int:
        return sum(map(len, self.columns))

    def paired_with(self, value: object) -> Pairs:
        def batches() -> Iterator[Batch]:
            encoded, values = encode_value(value), Column()
            for column in self.columns:
                if len(values) < len(column):
                    values = Column.repeat(encoded, len(column) * 9 // 8)
                yield Batch(strings_as_keys(column, self.is_text), values.slice(0, len(column)))

        return Pairs(batches())


class Text(Strings):
    """Lines or words in UTF-8. Their buffers hold nothing else but the white space between them."""

    is_text = True

    def as_text(self) -> Iterator[Buffer]:
        return (column.joined(b"\n") for column in self.columns)


class Bytes(Strings):
    is_text = False

    def as_bytes(self, terminator: bytes) -> Iterator[Buffer]:
        return (column.joined(terminator) for column in self.columns)


class Encoded(Stream):
    """Batches, as the shuffle takes and gives them. Subclasses say what a row stands for."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.batches = batches

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        raise NotImplementedError

    @staticmethod
    def strings(batch: Batch, text: bool) -> Column | None:
        """The records' own bytes, if they are all str (with `text`) or all bytes."""
        return None

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self.decode, self.batches))

    @classmethod
    def stored_type(cls) -> type[Encoded]:
        return cls

    def encoded(self) -> Encoded:
        return self

    def count(self) -> int:
        return sum(map(len, self.batches))

    def as_text(self) -> Iterator[Buffer]:
        for batch in self._pieces():
            if (lines := self._native_text(batch)) is not None:
                yield lines
            else:
                yield from Objects(self.decode(batch)).as_text()

    def as_bytes(self, terminator: bytes) -> Iterator[Buffer]:
        for batch in self._pieces():
            if (rows := self.strings(batch, text=False)) is not None:
                yield rows.joined(terminator)
            else:
                yield from Objects(self.decode(batch)).as_bytes(terminator)

    def _native_text(self, batch: Batch) -> Buffer | None:
        rows = self.strings(batch, text=True)
        return None if rows is None else rows.joined(b"\n")

    def _pieces(self) -> Iterator[Batch]:
        nbytes = task().batch_bytes
        return (piece for batch in self.batches for piece in batch.pieces(nbytes))


class Pairs(Encoded):
    """A row is a (key, value) tuple."""

    decode = staticmethod(pairs.decode_pairs)

    def as_pairs(self) -> Pairs:
        return self

    def _native_text(self, batch: Batch) -> Buffer | None:
        keys = Keys.strings(batch, text=True)
        return None if keys is None else render.render_pairs(keys, batch.values)


class Keys(Encoded):
    """A row is its key."""

    decode = staticmethod(pairs.decode_keys)

    @staticmethod
    def strings(batch: Batch, text: bool) -> Column | None:
        return None if pairs.has_original_keys(batch.values) else keys_as_strings(batch.keys, text)


class Records(Encoded):
    """A row is its value. Its key, if it has one, only places it."""

    @classmethod
    def from_values(cls, columns: Iterable[Column]) -> Records:
        return cls(Batch(Column.repeat(b"", len(values)), values) for values in columns)

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        return decode_values(batch.values)

    @staticmethod
    def strings(batch: Batch, text: bool) -> Column | None:
        return values_as_strings(batch.values, text)
