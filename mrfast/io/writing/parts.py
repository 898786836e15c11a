"""Writes one task's part files, under names that no other attempt uses."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, NamedTuple, cast

from mrfast.context import MB, task
from mrfast.errors import OutputError, reporting_full_disk
from mrfast.io.compressed_streams import PieceWriter
from mrfast.io.compression import CODECS
from mrfast.io.filesystems.backoff import with_backoff
from mrfast.io.filesystems.locations import inside
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.decoding import Encoding
from mrfast.io.writing.partition_folders import escaped_name
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.memory.system import start_writeback
from mrfast.kernels.text.scan import is_utf8
from mrfast.shuffle.scratch import ScratchFile

UPLOAD_PATIENCE = 240.0
"""For how many seconds each later attempt at a task keeps trying to upload a part to HDFS."""

_WRITEBACK_EVERY = 2 * MB
# Readers skip names that start with . or _, and % starts an escape.
_UNSAFE_IN_NAME = re.compile(r"^[._]|[%/\\\x00-\x1f\x7f]")


class PartFile(NamedTuple):
    """A finished part: where its task wrote it, and its name once it is committed."""

    private_path: str
    name: str
    """Relative to the output folder."""


@dataclass(frozen=True)
class PartWriter:
    """Writes part files into an output's staging folder."""

    output: str
    attempts_folder: str
    compression: str | None
    extension: str = ""

    def write(
        self, contents: Iterable[bytes | Buffer], folder: str = "", serial: int = 0, tag: str = ""
    ) -> PartFile:
        """Writes and syncs the running task's part of `folder`. A `tag` follows its number."""
        context = task()
        codec = CODECS[self.compression] if self.compression else None
        digits = max(5, len(str(context.task_count - 1)))
        extension = self.extension + (codec.extensions[0] if codec else "")
        name = f"part-{context.index:0{digits}}{tag}{extension}"
        path = inside(self.attempts_folder, f"{context.index}.{context.attempt}.{serial}")
        create = _creating
        if isinstance(path, Remote):
            create = _uploading_from_disk if path.is_hdfs and context.attempt else _uploading
        with (
            reporting_full_disk(f"the output folder {self.output}"),
            create(path) as (file, write_back),
            codec.writer(file) if codec and codec.writer else nullcontext(file) as stream,
        ):
            unsynced = 0
            for content in contents:
                unsynced += stream.write(memoryview(content))
                if unsynced >= _WRITEBACK_EVERY:
                    write_back()
                    unsynced = 0
        return PartFile(str(path), os.path.join(folder, name))


@contextmanager
def _creating(path: str, /) -> Iterator[tuple[BinaryIO, Callable[[], object]]]:
    """Creates a local part. Gives the file, and a function that starts writing it to disk."""
    with open(path, "xb") as file:
        yield file, partial(start_writeback, file.fileno())
        file.flush()
        os.fsync(file.fileno())
        task().metrics.bytes_out += file.tell()


@contextmanager
def _uploading(place: Any) -> Iterator[tuple[BinaryIO, Callable[[], object]]]:
    """Creates a remote part. Gives the file, and a function that waits for pending uploads."""
    from mrfast.io.filesystems.remote import patiently

    create = partial(place.filesystem.open_output_stream, place.path, compression=None)
    with patiently(create) as stream:
        # Flushing waits for the uploads under way, which would otherwise pile up in memory.
        yield cast(BinaryIO, PieceWriter(stream.write)), stream.flush
        task().metrics.bytes_out += stream.tell()


@contextmanager
def _uploading_from_disk(place: Any) -> Iterator[tuple[BinaryIO, Callable[[], object]]]:
    """Like `_uploading`, but keeps the part on local disk, so that its upload can be repeated.

    A NameNode goes on placing blocks on a dead DataNode for ten minutes, and hdfs-native cannot
    ask for another. A task's later attempts must therefore outlast that, without redoing its work.
    """
    kept = ScratchFile()

    def keep(data: bytes) -> None:
        for start in range(0, len(data), MB):
            kept.write(Batch(Column([data[start : start + MB]]), Column([b""])))

    yield cast(BinaryIO, PieceWriter(keep)), lambda: None

    def upload() -> int:
        with place.filesystem.open_output_stream(place.path) as stream:
            return sum(stream.write(data) for batch in kept for data in batch.keys.to_list())

    task().metrics.bytes_out += with_backoff(upload, UPLOAD_PATIENCE)


def folder_name(label: object) -> str:
    """Returns the folder for a user's label. Labels cannot collide or lead out of the output.

    It shares its escaping with `partition_folders`, but not its set of characters. There, Hive
    decides what is escaped. Here the label is the whole name, so `a=b` stays as the user wrote it.
    """
    return escaped_name(str(label), _UNSAFE_IN_NAME) or "%empty"


def encode_text(texts: Iterable[Buffer], encoding: Encoding) -> Iterator[bytes | Buffer]:
    """Converts the kernels' UTF-8, which may hold lone surrogates, to the output's encoding."""
    encoder = codecs.getincrementalencoder(encoding.name)(encoding.errors)
    for text in texts:
        if encoding.name == "utf-8" and is_utf8(text):
            yield text
            continue
        try:
            yield encoder.encode(str(text, "utf-8", "surrogatepass"))
        except UnicodeEncodeError as error:
            raise OutputError(
                f"{error.object[error.start]!r} cannot be written as {encoding.name}; "
                "choose another encoding= or errors="
            ) from None
