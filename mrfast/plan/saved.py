"""The sink that saves a partition, and the node that loads saved partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from mrfast.context import KB, task
from mrfast.errors import InputError
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.saved import classes, links
from mrfast.io.saved.blocks import BlockWriter, read_blocks
from mrfast.io.saved.manifest import PYTHON, SavedFolder, SavedPart
from mrfast.io.writing.parts import PartFile, PartWriter
from mrfast.kernels.memory.column import Column
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.streams import Records, Stream


class RowFormat(NamedTuple):
    """How a stream becomes the rows of a saved part, and the reverse."""

    name: str
    stream_type: type[Stream]
    to_rows: Callable[[Stream, links.PartSaving], Iterable[Column]]
    from_rows: Callable[[Iterable[Column], links.PartLoading], Stream]


class Written(NamedTuple):
    """What a task has saved."""

    file: PartFile
    size: int
    checksum: str
    classes: list[Any]
    has_code: bool


def save_part(rows: RowFormat, writer: PartWriter, stream: Stream) -> Written:
    """Writes one partition."""
    blocks, saving = BlockWriter(), links.PartSaving()
    file = writer.write(blocks.contents(rows.to_rows(stream, saving)))
    return Written(file, blocks.size, blocks.checksum, saving.classes, saving.has_code)


class Load(Node):
    """Reads a saved folder, with one partition for each of its parts."""

    def __init__(self, path: str, rows: RowFormat) -> None:
        self.path, self.rows, self.stream_type = path, rows, rows.stream_type
        self.label = f"load({path})"
        self.folder: SavedFolder
        self.classes: list[Any]

    def input_names(self) -> Iterable[str]:
        return (self.path,)

    def prepare(self) -> None:
        self.folder = SavedFolder.open(self.path)
        if self.folder.manifest.rows != self.rows.name:
            raise InputError(f"{self.path!r} is the checkpoint of a Frame, and not a Dataset")
        if (python := self.folder.manifest.python) not in (None, PYTHON):
            raise InputError(
                f"the records in {self.path!r} hold code; load them with Python {python}"
            )
        self.classes = classes.find(self.folder.manifest, self.path)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return self._flow(read_part)

    def _flow(self, read: Callable[[InputFile, SavedPart], Iterable[Column]]) -> Flow:
        manifest, files = self.folder
        source = partial(_load_part, read, self.rows, self.classes)
        inputs = zip(files, manifest.parts, strict=True)
        nbytes = sum(part.size for part in manifest.parts)
        return Flow.reading(source, inputs, self.stream_type, nbytes, self.label)


def read_part(file: InputFile, part: SavedPart) -> Iterator[Column]:
    """Yields the rows of a saved part, and counts their bytes as read."""
    context = task()
    context.file = file.name
    read_ahead = REQUEST_BYTES if isinstance(file.location, Remote) else 4 * KB
    for rows in read_blocks(file, part.checksum, read_ahead):
        context.metrics.bytes_in += len(rows.buffer)
        yield rows


def _load_part(
    read: Callable[[InputFile, SavedPart], Iterable[Column]],
    rows: RowFormat,
    all_classes: Sequence[Any],
    input: tuple[InputFile, SavedPart],
) -> Stream:
    loading = links.PartLoading([all_classes[number] for number in input[1].classes])
    stream = rows.from_rows(read(*input), loading)
    return stream.counted(partial(task().metrics.increase, "records_in"))


def _to_values(stream: Stream, saving: links.PartSaving) -> Iterator[Column]:
    # Keys have an encoding of their own, which is the shuffle's business.
    encoded = stream.encoded() if stream.stored_type() is Records else Stream.encoded(stream)
    context = task()
    for batch in cast(Records, encoded).batches:
        context.metrics.records_out += len(batch)
        yield from (saving(piece.values) for piece in batch.pieces(context.batch_bytes))


def _from_values(columns: Iterable[Column], loading: links.PartLoading) -> Stream:
    return Records.from_values(map(loading, columns))


VALUES = RowFormat("values", Records, _to_values, _from_values)
"""Each row is a record of a Dataset."""
