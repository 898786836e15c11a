"""The sinks that write a job's result to files, or keep it for printing."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.context import task
from mrfast.io.reading.decoding import Encoding
from mrfast.io.writing.parts import PartFile, PartWriter, encode_text, folder_name
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.shuffle.group import group_bounds
from mrfast.plan.streams import Records, Stream
from mrfast.shuffle.sorting import sort_batches

Render = Callable[[Stream], Iterable[bytes | Buffer]]
"""Returns the content of a file that holds the stream's records."""


def as_text(encoding: Encoding, stream: Stream) -> Iterable[bytes | Buffer]:
    """Renders each record as a line of text."""
    return encode_text(stream.as_text(), encoding)


def as_json(stream: Stream) -> Iterable[bytes | Buffer]:
    """Renders each record as a line of JSON."""
    from mrfast.io.writing.json_lines import ENCODER, to_json

    encode = to_json if task().tuning.record_fast_paths else ENCODER.encode

    return as_text(Encoding(errors="backslashreplace"), stream.then(Transform(Verb.MAP, encode)))


def write_parts(
    render: Render, folder_of: Function | None, keep_empty: bool, writer: PartWriter, stream: Stream
) -> list[PartFile]:
    """Writes a partition as one file or, with `folder_of`, as one file in each record's folder."""
    if folder_of is None:
        part = writer.write(render(_counted(stream)))
        return [part] if keep_empty or task().metrics.records_out else []
    by_folder = stream.ranked(lambda record: folder_name(folder_of(record)))
    runs = _folder_runs(sort_batches(by_folder.batches))
    return write_folders(writer, runs, lambda batches: render(_counted(Records(batches))))


def write_folders(
    writer: PartWriter,
    runs: Iterable[tuple[tuple[str, str], Any]],
    render: Callable[[Iterable[Any]], Iterable[bytes | Buffer]],
) -> list[PartFile]:
    """Writes one file for each folder. This is the partitioned sink of Datasets and Frames.

    `runs` gives ((folder, tag for the file's name), batch). It must be sorted by folder, so that
    only one file is open at a time however many folders there are.
    """
    return [
        writer.write(render(map(itemgetter(1), run)), folder, serial, tag)
        for serial, ((folder, tag), run) in enumerate(groupby(runs, key=itemgetter(0)))
    ]


def store_rendered(render: Render, stream: Stream) -> None:
    """Stores a partition's rendered records as the task's block, for the driver to print."""
    context, pending = task(), Buffer()
    limit = min(context.tuning.segment_bytes, context.memory // 4)
    for content in render(_counted(stream)):
        context.metrics.bytes_out += len(content)
        pending.extend(content)
        if len(pending) >= limit:
            context.block.append(context.store.write(pending))
            pending = Buffer()
    if len(pending):
        context.block.append(context.store.write(pending))


def _folder_runs(batches: Iterable[Batch]) -> Iterator[tuple[tuple[str, str], Batch]]:
    for batch in batches:
        for start, stop in pairwise(group_bounds(batch.keys)):
            folder = batch.keys[start].decode("utf-8", "surrogatepass")
            yield (folder, ""), batch.slice(start, stop)


def _counted(stream: Stream) -> Stream:
    return stream.counted(partial(task().metrics.increase, "records_out"))
