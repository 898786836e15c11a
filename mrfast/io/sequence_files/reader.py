"""Reads the records of one byte range of a SequenceFile."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from mrfast.context import task
from mrfast.io.compression import CODECS
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Split
from mrfast.io.reading.synced import open_synced
from mrfast.io.sequence_files import layout, writables
from mrfast.io.sequence_files.header import Header, parse_header
from mrfast.io.sequence_files.writables import strings_as_values
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column, ColumnBuilder
from mrfast.kernels.objects.keys import strings_as_keys
from mrfast.kernels.objects.pairs import encode_pairs
from mrfast.kernels.text.scan import is_utf8

T = TypeVar("T")

STRINGS = ("Text", "BytesWritable")

Convert = Callable[[Header, Batch], Iterator[T]]
"""Takes a batch of serialized keys and values. It raises ValueError for what it cannot read."""


def data_files(files: Sequence[InputFile]) -> list[InputFile]:
    """Leaves out the indexes of MapFiles, which are folders with the records in `data`."""
    folders = {posixpath.dirname(f.name) for f in files if posixpath.basename(f.name) == "data"}
    indexes = {posixpath.join(folder, name) for folder in folders for name in ("index", "bloom")}
    return [file for file in files if file.name not in indexes]


def read_split(split: Split, convert: Convert[T]) -> Iterator[T]:
    """Reads, in a task, the records that follow the sync marks in a split."""
    context = task()
    context.file = split.name
    if not split.file.size:
        return
    with open_synced(split.file, parse_header) as file:
        header = file.header
        for runs in file.runs(split, header.mark, context.batch_bytes):
            context.metrics.bytes_in += len(runs.buffer)
            for whole in _serialized(header, runs, context.batch_bytes):
                for batch in whole.pieces(4 * context.batch_bytes):
                    context.metrics.records_in += len(batch)
                    yield from convert(header, batch)


def as_pairs(errors: str, header: Header, batch: Batch) -> Iterator[Batch]:
    """Encodes standard Writables as the shuffle's keys and values."""
    key, value = standard_class(header.key_class), standard_class(header.value_class)
    in_kernels = task().tuning.record_fast_paths
    if key in STRINGS and in_kernels:
        keys = strings_as_keys(strings(batch.keys, key, errors), key == "Text")
    elif key in writables.INTEGERS and in_kernels:
        keys = writables.integers_as_keys(batch.keys, key)
    elif key == "NullWritable" and not batch.keys.nbytes:
        keys = batch.keys
    elif key == "MapWritable":
        raise ValueError("its keys are maps, and a dict cannot be a key")
    else:  # A key such as True or 1.0 also adds to the encoding of its value.
        objects = writables.as_objects(batch.keys, key, errors)
        pairs = zip(objects, writables.as_objects(batch.values, value, errors), strict=True)
        yield from encode_pairs(pairs, task().batch_bytes)
        return
    if value in STRINGS:
        yield Batch(keys, strings_as_values(strings(batch.values, value, errors), value == "Text"))
    else:
        yield Batch(keys, writables.as_values(batch.values, value, errors))


def as_raw_pairs(header: Header, batch: Batch) -> Iterator[Batch]:
    """Encodes the serialized bytes of any classes as the shuffle's keys and values."""
    yield Batch(strings_as_keys(batch.keys, False), strings_as_values(batch.values, False))


def standard_class(name: str) -> str:
    """Returns a Writable's name without its package. Raises unless it is a standard one."""
    if (simple := name.removeprefix(writables.PACKAGE)) == name or simple not in writables.CLASSES:
        raise ValueError(
            f"it holds the class {name}, which is not a standard Writable; "
            "read_sequence_file(raw=True) gives its serialized bytes"
        )
    return simple


def strings(rows: Column, name: str, errors: str) -> Column:
    """The content of each BytesWritable, or of each Text as valid UTF-8."""
    contents = writables.contents(rows, name)
    if name != "Text" or is_utf8(contents.joined(b"\n")):
        return contents
    texts = (str(row, "utf-8", errors) for row in contents.to_list())
    return Column(text.encode("utf-8", "surrogatepass") for text in texts)


def _serialized(header: Header, runs: Column, nbytes: int) -> Iterator[Batch]:
    if header.compression is None:
        yield Batch(*layout.split_records(runs))
        return
    decompress = CODECS[header.compression].decompress
    if not header.by_block:
        keys, compressed = layout.split_records(runs)
        values, first = ColumnBuilder(), 0
        for stop, value in enumerate(compressed.to_list(), 1):
            values.add(decompress(value))
            if stop == len(keys) or values.footprint >= nbytes:
                yield Batch(keys.slice(first, stop), values.finish())
                first = stop
        return
    for row in range(len(runs)):
        if runs.slice(row, row + 1).nbytes:  # Nothing stands before the first block's mark.
            count, sections = layout.split_block(runs, row)
            key_sizes, key_data, value_sizes, value_data = map(Buffer, map(decompress, sections))
            keys = layout.split_by_sizes(key_sizes, key_data)
            block = Batch(keys, layout.split_by_sizes(value_sizes, value_data))
            if not count == len(block.keys) == len(block.values):
                raise EOFError("a block does not have the number of records that it states")
            yield block
