"""Nodes that bring records in: from files, and from the driver's own collections."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from mrfast import shipping
from mrfast.context import KB, MB, task
from mrfast.io.reading import splits
from mrfast.io.reading.listing import InputFile, list_files
from mrfast.io.reading.records import Format, Split, read_split
from mrfast.io.reading.splits import InputSource, Piece, Share, Spooled
from mrfast.io.reading.spool import Spool, SpoolChunk
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import encode_values
from mrfast.kernels.shuffle.rows import pack, unpack
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node, even_ranges
from mrfast.plan.streams import Bytes, Numbers, PathsAndStrings, Records, Stream, Strings, Text

TASKS_PER_WORKER = 4
"""Enough to even out uneven tasks, and to lose little when one has to be run again."""

_CHUNK_BYTES = 256 * KB
_SAMPLE_WINDOW = 2 * KB
# Spooled data travels with its task and is held whole, so those tasks are kept small.
_LARGEST_SPOOLED_TASK = 8 * MB


def task_count(runner: Runner, nbytes: int, largest: int | None = None) -> int:
    """Returns how many tasks should share so much data: a multiple of the workers, or a few."""
    tuning, workers = runner.tuning, runner.workers
    largest = min(largest or tuning.largest_task_bytes, tuning.largest_task_bytes)
    rounds = max(TASKS_PER_WORKER, -(-nbytes // (largest * workers)))
    return max(1, min(rounds * workers, nbytes // min(largest, tuning.smallest_task_bytes)))


class ReadFiles(Node):
    """Reads records of text or bytes from files, which are listed anew for each job."""

    def __init__(
        self,
        label: str,
        names: tuple[str, ...],
        format: Format,
        with_path: bool = False,
        partitions: int | None = None,
    ) -> None:
        self.label = describe_read(label, names)
        self.stream_type = PathsAndStrings if with_path else _stream_type_of(format)
        self._names, self._format, self._partitions = names, format, partitions
        self._source = partial(_read_part, _read_with_paths if with_path else _read, format)
        self._spooled: dict[InputFile, list[Spooled]] = {}

    def input_names(self) -> Iterable[str]:
        return self._names

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        files = list_files(self._names)
        sources: list[InputSource] = []
        for file in files:
            sources += self._spool(file, runner.temp_dir) if file.size is None else [file]
        nbytes = sum(weights := list(map(splits.weight, sources)))
        largest = _LARGEST_SPOOLED_TASK if self._spooled else None
        opening_cost = 0 if self._partitions else splits.OPENING_COST
        tasks = self._partitions or task_count(
            runner, nbytes + opening_cost * len(sources), largest
        )
        parts = splits.share_out(sources, weights, self._format, tasks, opening_cost)
        seekable = all(map(self._format.can_split, files))
        sample_part = partial(splits.windows, width=_SAMPLE_WINDOW) if seekable else None
        flow = Flow.reading(self._source, parts, self.stream_type, nbytes, self.label)
        return replace(flow, sample_part=sample_part)

    def _spool(self, file: InputFile, temp_dir: str) -> list[Spooled]:
        """Copies a pipe to a temporary file, since a pipe can be read only once."""
        if file not in self._spooled:
            spool = Spool(temp_dir)
            columns = read_split(Split(file), self._format, _CHUNK_BYTES)
            self._spooled[file] = [Spooled(file.name, spool.add(c.buffer)) for c in columns]
        return self._spooled[file]


class ChunkRange(NamedTuple):
    """The input of one task of a Parallelize: `size` records of the chunks, after `skip`."""

    chunks: list[SpoolChunk]
    skip: int
    size: int


class Parallelize(Node):
    """Gives the records of an iterable. They are copied when the node is built."""

    label = "parallelize"

    def __init__(self, records: Iterable[Any], partitions: int | None, temp_dir: str) -> None:
        self.partitions = partitions
        self.range = records if isinstance(records, range) else None
        self._chunks: list[SpoolChunk] = []
        if self.range is not None:
            self.stream_type = Numbers
            return
        self.stream_type = Records
        self._classes: set[type] = set()
        self._starts = [0]
        spool = Spool(temp_dir)
        with shipping.recording(self._classes):
            for batch in Records.from_values(encode_values(records, _CHUNK_BYTES)).batches:
                self._chunks.append(spool.add(pack(batch)))
                self._starts.append(self._starts[-1] + len(batch))

    def columns(self) -> Iterator[Column]:
        """Yields its encoded records. A range has none."""
        return (_unpacked(chunk).values for chunk in self._chunks)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        if (numbers := self.range) is not None:
            nbytes = 8 * len(numbers)
            parts = [numbers[a:b] for a, b in self._ranges(runner, len(numbers), nbytes, None)]
            return Flow.reading(_read_range, parts, self.stream_type, nbytes, self.label)
        nbytes = sum(chunk.size for chunk in self._chunks)
        ranges = self._ranges(runner, self._starts[-1], nbytes, _LARGEST_SPOOLED_TASK)
        slices = [self._slice(start, stop) for start, stop in ranges]
        source = partial(_read_slice, self._classes)
        return Flow.reading(source, slices, self.stream_type, nbytes, self.label)

    def _ranges(
        self, runner: Runner, count: int, nbytes: int, largest: int | None
    ) -> Iterator[tuple[int, int]]:
        # A few records may each be a lot of work, so even those are spread out.
        tasks = max(task_count(runner, nbytes, largest), TASKS_PER_WORKER * runner.workers)
        return even_ranges(count, self.partitions or max(1, min(count, tasks)))

    def _slice(self, start: int, stop: int) -> ChunkRange:
        if start == stop:
            return ChunkRange([], 0, 0)
        first, last = bisect_right(self._starts, start) - 1, bisect_right(self._starts, stop - 1)
        return ChunkRange(self._chunks[first:last], start - self._starts[first], stop - start)


def describe_read(reader: str, names: Sequence[str]) -> str:
    """Returns the label of a node that reads these paths."""
    return f"{reader}({', '.join(names[:3])}{', ...' if len(names) > 3 else ''})"


def pieces_in(part: object) -> Iterator[Piece]:
    """Yields what a task reads of files. Unions and the like nest that in lists and tuples."""
    if isinstance(part, Piece | InputFile):
        yield Split(part) if isinstance(part, InputFile) else part
    elif isinstance(part, list | tuple):
        for item in part.pieces() if isinstance(part, Share) else part:
            yield from pieces_in(item)


def describe_part(part: object) -> str:
    """Names the files that a task reads, for an error message. Returns "" if it reads none."""
    names = [
        p.name if isinstance(p, Spooled) or p.is_whole else f"{p.name} bytes {p.start}-{p.stop}"
        for p in islice(pieces_in(part), 3)
    ]
    return ", ".join(names) + (", ..." if len(names) == 3 else "")


def _stream_type_of(format: Format) -> type[Strings]:
    return Bytes if format.encoding is None else Text


def read_columns(format: Format, piece: Piece) -> Iterator[Column]:
    """Yields the records of one piece of input, a batch at a time, and counts them as read."""
    context = task()
    context.file = piece.name
    columns: Iterable[Column]
    if isinstance(piece, Spooled):
        columns = format.framing.split(Buffer(bytes(piece.chunk)), True)[:1]
    else:
        columns = read_split(piece, format, context.batch_bytes)
    for column in columns:
        context.metrics.records_in += len(column)
        context.metrics.bytes_in += len(column.buffer)
        yield column


def _read_part(
    read: Callable[[Format, Iterable[Piece]], Stream], format: Format, part: Share | list[Split]
) -> Stream:
    return read(format, part.pieces() if isinstance(part, Share) else part)


def _read(format: Format, pieces: Iterable[Piece]) -> Strings:
    columns = (column for piece in pieces for column in read_columns(format, piece))
    return _stream_type_of(format)(columns)


def _read_with_paths(format: Format, pieces: Iterable[Piece]) -> Stream:
    return PathsAndStrings((piece.name, _read(format, [piece])) for piece in pieces)


def _read_range(numbers: range) -> Stream:
    task().metrics.records_in += len(numbers)
    return Numbers(numbers)


def _unpacked(chunk: SpoolChunk) -> Batch:
    rows = Buffer(bytes(chunk))
    return unpack(rows, [(0, len(rows))])


def _read_slice(classes: set[type], part: ChunkRange) -> Stream:
    """Reads a ChunkRange. `classes` is passed only so that they are sent along with the stage."""

    def batches() -> Iterator[Batch]:
        metrics, start, left = task().metrics, part.skip, part.size
        for chunk in part.chunks:
            batch = _unpacked(chunk).slice(start, start + left)
            start, left = 0, left - len(batch)
            metrics.records_in += len(batch)
            metrics.bytes_in += batch.nbytes
            yield batch

    return Records(batches())
