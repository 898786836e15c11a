"""What the tasks of a job's last stage do with their records, when those go to files."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter

from mrfast.compiler.transforms import Transform, Verb
from mrfast.context import task
from mrfast.io.reading.decoding import Encoding
from mrfast.io.writing.parts import PartFile, PartWriter, encode_text, folder_name
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.shuffle.group import group_bounds
from mrfast.plan.streams import Function, Records, Stream
from mrfast.shuffle.sorting import sort_batches

Render = Callable[[Stream], Iterable[bytes | Buffer]]
"""Gives the content of a file that holds the stream's records."""


def as_text(encoding: Encoding, stream: Stream) -> Iterable[bytes | Buffer]:
    return encode_text(stream.as_text(), encoding)


def as_bytes(delimiter: bytes, stream: Stream) -> Iterable[bytes | Buffer]:
    return stream.as_bytes(delimiter)


def as_json(stream: Stream) -> Iterable[bytes | Buffer]:
    from mrfast.io.writing.json_lines import to_json

    return as_text(Encoding(errors="backslashreplace"), stream.then(Transform(Verb.MAP, to_json)))


def write_parts(
    render: Render, folder_of: Function | None, keep_empty: bool, writer: PartWriter, stream: Stream
) -> list[PartFile]:
    if folder_of is None:
        part = writer.write(render(_counted(stream)))
        return [part] if keep_empty or task().metrics.records_out else []
    # Sorted by folder, so that one file is open at a time however many folders there are.
    by_folder = stream.ranked(lambda record: folder_name(folder_of(record)))
    runs = groupby(_folder_runs(sort_batches(by_folder.batches)), key=itemgetter(0))
    return [
        writer.write(render(_counted(Records(batch for _, batch in run))), folder, serial)
        for serial, (folder, run) in enumerate(runs)
    ]


def store_rendered(render: Render, stream: Stream) -> None:
    """Keeps a file's content as the task's block, for the driver to print."""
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


def _folder_runs(batches: Iterable[Batch]) -> Iterator[tuple[str, Batch]]:
    for batch in batches:
        for start, stop in pairwise(group_bounds(batch.keys)):
            yield batch.keys[start].decode("utf-8", "surrogatepass"), batch.slice(start, stop)


def _counted(stream: Stream) -> Stream:
    return stream.counted(partial(task().metrics.increase, "records_out"))
