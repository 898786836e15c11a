"""The forms in which one partition's records pass from step to step inside a task.

Any stream can be iterated as Python objects, or converted to any other form. A conversion runs in
the compiler's machine if it can, and some streams have a quicker one of their own. A stream is
read once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any, ClassVar

from mrfast.compiler import column_kernels, folds, outputs, rows, running, sinks
from mrfast.compiler.transforms import Ending, Function, Shape, Transform, Verb
from mrfast.context import task
from mrfast.kernels import steps
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects import pairs
from mrfast.kernels.objects.keys import keys_as_strings, strings_as_keys
from mrfast.kernels.objects.values import decode_values, encode_value, values_as_strings
from mrfast.kernels.text.render import render_pairs

# For more winners than this, the machine drops too few records to pay.
_MOST_PICKED = 1000


class Stream:
    """The records of one partition, with the conversions that operators and sinks ask for."""

    is_objects: ClassVar[bool] = True
    """Whether compiled code can only take its records as Python objects."""
    are_pairs: ClassVar[bool] = False
    is_table: ClassVar[bool] = False
    """Whether it holds a Frame's rows, which no sink passes to user code."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def rows(self) -> Iterable[rows.Rows]:
        """Returns its batches as input for compiled code. It has none if it `is_objects`."""
        raise NotImplementedError

    def source(self) -> running.Source:
        return running.Source(self, None if self.is_objects else self.rows(), self.are_pairs)

    def then(self, transform: Transform) -> Stream:
        return Chain(self, [transform])

    def run(self, output: outputs.Output) -> Iterable[Any]:
        return running.run_chain(self.source(), (), output)

    @classmethod
    def chained(cls, streams: Iterable[Any]) -> Stream:
        """Returns the records of several streams of this type, one stream after another."""
        return Concatenated(streams)

    @classmethod
    def stored_type(cls) -> type[Encoded]:
        """Returns the type of stream that `encoded` gives."""
        return Records

    def encoded(self) -> Encoded:
        return Records(self.run(outputs.as_values(task().batch_bytes)))

    def count(self) -> int:
        return sum(self.run(outputs.as_counts()))

    def counted(self, report: Callable[[int], None]) -> Stream:
        """Returns the same records, and calls `report` with the length of each batch read."""
        return Chain(self, [], report)

    def as_pairs(self) -> Pairs:
        return Pairs(self.run(outputs.as_pairs(task().batch_bytes)))

    def paired_with(self, value: object) -> Pairs:
        """Encodes each record as a key with this value."""
        return Pairs(self.run(outputs.as_keys(value, task().batch_bytes)))

    def ranked(self, rank: Function | None, descending: bool = False) -> Records:
        """Encodes the records under keys that sort them by `rank(record)`."""
        return Records(self.run(outputs.ranked(rank, descending, task().batch_bytes)))

    def as_text(self) -> Iterable[Buffer]:
        """Renders the records as lines of UTF-8."""
        return self.run(outputs.as_text(task().batch_bytes))

    def as_bytes(self, terminator: bytes) -> Iterable[Buffer]:
        return self.run(outputs.as_bytes(terminator, task().batch_bytes))

    def folded(self, create: Function | None, add: Function) -> list[Any]:
        """Folds the records. Returns a list of the one state, or an empty list."""
        output, sink = folds.as_one_state(create, add)
        steps.count(self.run(output))
        return sink.result()

    def picked(self, pick: Function, key: Function | None, limit: int, greatest: bool) -> list[Any]:
        """Returns `pick(records)`, which are the `limit` greatest or least records by `key`."""
        if limit > _MOST_PICKED:
            return list(pick(self))
        sink = sinks.PickSink(pick, key, limit, greatest)
        output = outputs.Output(Ending(Shape.RANKED, (key,)), lambda: sink, sink.pick_from)
        steps.count(self.run(output))
        return sink.result()


class Objects(Stream):
    """Any iterable of Python objects."""

    def __init__(self, records: Iterable[Any]) -> None:
        self._records = records

    def __iter__(self) -> Iterator[Any]:
        return iter(self._records)


class Chain(Stream):
    """A stream and the transforms that it is yet to go through.

    Nothing runs until it is known what form the records must take, so that one program can go all
    the way from the source's bytes to that form.
    """

    def __init__(
        self,
        stream: Stream,
        transforms: Sequence[Transform],
        report: Callable[[int], None] | None = None,
    ) -> None:
        self._stream, self._transforms, self._report = stream, transforms, report

    def __iter__(self) -> Iterator[Any]:
        return iter(self.run(None))

    def then(self, transform: Transform) -> Stream:
        return Chain(self._stream, [*self._transforms, transform], self._report)

    def counted(self, report: Callable[[int], None]) -> Stream:
        return Chain(self._stream, self._transforms, report)

    def run(self, output: outputs.Output | None) -> Iterable[Any]:
        return running.run_chain(self._stream.source(), self._transforms, output, self._report)

    def as_pairs(self) -> Pairs:
        stream, transforms = self._stream, self._transforms
        if not (isinstance(stream, Strings) and len(transforms) == 1 and task().tuning.compile):
            return super().as_pairs()
        constant = column_kernels.constant_paired(transforms[0], stream.kind)
        return stream.paired_with(constant.value) if constant else super().as_pairs()


class Concatenated(Stream):
    """Several streams, each opened when the one before it is finished."""

    def __init__(self, streams: Iterable[Stream]) -> None:
        self._streams = streams

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._streams)

    def then(self, transform: Transform) -> Stream:
        if transform.verb is Verb.MAP_PARTITIONS or transform.obstacle:
            return super().then(transform)
        return Concatenated(stream.then(transform) for stream in self._streams)

    def counted(self, report: Callable[[int], None]) -> Stream:
        return Concatenated(stream.counted(report) for stream in self._streams)

    def run(self, output: outputs.Output) -> Iterable[Any]:
        return chain.from_iterable(stream.run(output) for stream in self._streams)

    def count(self) -> int:
        return sum(stream.count() for stream in self._streams)

    def as_pairs(self) -> Pairs:
        return Pairs(batch for stream in self._streams for batch in stream.as_pairs().batches)


class Numbers(Stream):
    """The integers of a range."""

    is_objects = False

    def __init__(self, numbers: range) -> None:
        self._numbers = numbers

    def __iter__(self) -> Iterator[Any]:
        return iter(self._numbers)

    def rows(self) -> Iterable[rows.Rows]:
        size = task().batch_bytes // 8 + 1
        for start in range(0, len(self._numbers), size):
            numbers = self._numbers[start : start + size]
            if max(abs(numbers[0]), abs(numbers[-1]), abs(numbers.step)) >> 63:
                yield rows.ObjectRows(iter(numbers), size)
            else:
                yield rows.RangeRows(numbers)


class Strings(Stream):
    """Columns cut from a file's bytes. In each, the rows lie in order in the buffer."""

    is_objects = False
    is_text: ClassVar[bool]
    kind: ClassVar[type]

    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = columns

    @classmethod
    def chained(cls, streams: Iterable[Any]) -> Stream:
        return cls(chain.from_iterable(stream.columns for stream in streams))

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(steps.decode_strings(c, self.is_text) for c in self.columns)

    def rows(self) -> Iterable[rows.Rows]:
        return (rows.StringRows(column, self.is_text) for column in self.columns)

    def then(self, transform: Transform) -> Stream:
        kernel = task().tuning.compile and column_kernels.column_kernel(transform, self.kind)
        if not kernel:
            return super().then(transform)
        report = partial(task().metrics.increase, "native_records")
        result = type(self)(filter(len, map(kernel.run, reporting(self.columns, report))))
        return result if kernel.is_enough else Chain(result, [transform])

    def count(self) -> int:
        return sum(map(len, self.columns))

    def counted(self, report: Callable[[int], None]) -> Stream:
        return type(self)(reporting(self.columns, report))

    def paired_with(self, value: object) -> Pairs:
        def batches() -> Iterator[Batch]:
            encoded, values = encode_value(value), Column()
            for column in self.columns:
                if len(values) < len(column):
                    values = Column.repeat(encoded, len(column) * 9 // 8)
                yield Batch(strings_as_keys(column, self.is_text), values.slice(0, len(column)))

        return Pairs(batches()) if task().tuning.record_fast_paths else super().paired_with(value)


class Text(Strings):
    """Lines or words in UTF-8. Their buffers hold nothing else but the white space between them."""

    is_text, kind = True, str

    def as_text(self) -> Iterator[Buffer]:
        return (column.joined(b"\n") for column in self.columns)


class Bytes(Strings):
    """Records of bytes."""

    is_text, kind = False, bytes

    def as_bytes(self, terminator: bytes) -> Iterator[Buffer]:
        return (column.joined(terminator) for column in self.columns)


class PathsAndStrings(Stream):
    """Pairs of a file's path and one of its lines or records."""

    is_objects, are_pairs = False, True

    def __init__(self, files: Iterable[tuple[str, Strings]]) -> None:
        self._files = files

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(zip(repeat(path), strings) for path, strings in self._files)

    def rows(self) -> Iterable[rows.Rows]:
        for path, strings in self._files:
            for column in strings.columns:
                yield rows.StringRows(column, strings.is_text, str(path))


class Groups(Stream):
    """Pairs of a key and its Values. A group that spans batches comes alone, in a list."""

    is_objects, are_pairs = False, True

    def __init__(self, batches: Iterable[Iterable[tuple[Any, Any]]]) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.batches)

    def rows(self) -> Iterable[rows.Rows]:
        for batch in self.batches:
            if isinstance(batch, pairs.GroupBatch):
                yield rows.GroupRows(batch)
            else:
                yield rows.ObjectRows(iter(batch), 1, are_pairs=True)


class Encoded(Stream):
    """Batches of encoded keys and values, as the shuffle takes and gives them."""

    has_keys: ClassVar[bool]
    has_values: ClassVar[bool]

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.batches = batches

    @classmethod
    def chained(cls, streams: Iterable[Any]) -> Stream:
        return cls(chain.from_iterable(stream.batches for stream in streams))

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        raise NotImplementedError

    @staticmethod
    def strings(batch: Batch, text: bool) -> Column | None:
        """Returns the records' bytes if all are str (with `text`) or all bytes, else None."""
        return None

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self.decode, self.batches))

    def rows(self) -> Iterable[rows.Rows]:
        return (rows.EncodedRows(batch, self.has_keys, self.has_values) for batch in self._pieces())

    @classmethod
    def stored_type(cls) -> type[Encoded]:
        return cls

    def encoded(self) -> Encoded:
        return self

    def count(self) -> int:
        return sum(map(len, self.batches))

    def counted(self, report: Callable[[int], None]) -> Stream:
        return type(self)(reporting(self.batches, report))

    def as_text(self) -> Iterator[Buffer]:
        return self._rendered(self._lines, Stream.as_text)

    def as_bytes(self, terminator: bytes) -> Iterator[Buffer]:
        copied = partial(self._joined, text=False, terminator=terminator)
        return self._rendered(copied, partial(Stream.as_bytes, terminator=terminator))

    def _lines(self, batch: Batch) -> Buffer | None:
        """Returns the batch as lines of text, or None if its records would have to be decoded."""
        return self._joined(batch, text=True, terminator=b"\n")

    def _joined(self, batch: Batch, text: bool, terminator: bytes) -> Buffer | None:
        strings = self.strings(batch, text)
        return None if strings is None else strings.joined(terminator)

    def _rendered(self, copied: Function, render: Function) -> Iterator[Buffer]:
        """Yields `copied(batch)` until that gives None, and leaves the rest to `render`."""
        pieces, may_copy = self._pieces(), task().tuning.record_fast_paths
        for batch in pieces:
            if not may_copy or (content := copied(batch)) is None:
                yield from render(type(self)(chain([batch], pieces)))
            else:
                yield content

    def _pieces(self) -> Iterator[Batch]:
        nbytes = task().batch_bytes
        return (piece for batch in self.batches for piece in batch.pieces(nbytes))


class Pairs(Encoded):
    """Each row is a (key, value) record."""

    is_objects, are_pairs, has_keys, has_values = False, True, True, True
    decode = staticmethod(pairs.decode_pairs)

    def as_pairs(self) -> Pairs:
        return self

    def _lines(self, batch: Batch) -> Buffer | None:
        texts = Keys.strings(batch, text=True)
        return None if texts is None else render_pairs(texts, batch.values)


class Keys(Encoded):
    """Each row's key is a record."""

    is_objects, has_keys, has_values = False, True, False
    decode = staticmethod(pairs.decode_keys)

    @staticmethod
    def strings(batch: Batch, text: bool) -> Column | None:
        return None if pairs.has_original_keys(batch.values) else keys_as_strings(batch.keys, text)


class Records(Encoded):
    """Each row's value is a record. Its key, if it has one, only decides its order."""

    is_objects, has_keys, has_values = False, False, True

    @classmethod
    def from_values(cls, columns: Iterable[Column]) -> Records:
        return cls(Batch(Column.repeat(b"", len(values)), values) for values in columns)

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        return decode_values(batch.values)

    @staticmethod
    def strings(batch: Batch, text: bool) -> Column | None:
        return values_as_strings(batch.values, text)


def reporting(
    batches: Iterable[Any], report: Callable[[int], None], rows_in: Callable[[Any], int] = len
) -> Iterator[Any]:
    """Passes the batches on, and calls `report` with the number of rows in each."""
    for batch in batches:
        report(rows_in(batch))
        yield batch
