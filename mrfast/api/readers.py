"""The functions that make a Dataset, from files or from an iterable."""

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, TypeVar, overload

from mrfast.api.arguments import delimiter_bytes, optional_partition_count
from mrfast.api.dataset import Dataset
from mrfast.context import running_task
from mrfast.io.filesystems.locations import PathLike, Paths, as_names, locate
from mrfast.io.filesystems.remote_path import FileSystem
from mrfast.io.reading.decoding import Encoding
from mrfast.io.reading.framing import Delimited, Fixed, Framing, Lines, Whole
from mrfast.io.reading.records import Format
from mrfast.kernels.memory.column import RECORD_LIMIT
from mrfast.plan.sources import Parallelize, ReadFiles
from mrfast.runtime import machine
from mrfast.runtime.engine import current_engine

T = TypeVar("T")


@overload
def read_text(
    path: Paths,
    *,
    with_path: Literal[False] = False,
    encoding: str = ...,
    errors: str = ...,
    partitions: int | None = None,
    filesystem: FileSystem = None,
) -> Dataset[str]: ...


@overload
def read_text(
    path: Paths,
    *,
    with_path: Literal[True],
    encoding: str = ...,
    errors: str = ...,
    partitions: int | None = None,
    filesystem: FileSystem = None,
) -> Dataset[tuple[str, str]]: ...


def read_text(
    path: Paths,
    *,
    with_path: bool = False,
    encoding: str = "utf-8",
    errors: str = "strict",
    partitions: int | None = None,
    filesystem: FileSystem = None,
) -> Dataset[Any]:
    """Reads the lines of files, folders or globs. `with_path` gives (path, line) pairs.

    "-" is standard input. Compressed files are recognized by their extension, such as .gz. LF,
    CRLF and CR end a line, and a byte order mark is dropped. `partitions` is met as far as the
    files can be split. Paths may be URIs, or lie in a pyarrow or fsspec `filesystem`.
    """
    format = Format(Lines(), Encoding.checked(encoding, errors))
    return _read("read_text", as_names(path, filesystem), format, with_path, partitions)


def read_files(
    path: Paths,
    *,
    encoding: str | None = "utf-8",
    errors: str = "strict",
    partitions: int | None = None,
    filesystem: FileSystem = None,
) -> Dataset[tuple[str, Any]]:
    """Reads each file whole, as (path, content). The content is bytes if `encoding` is None."""
    format = Format(Whole(), None if encoding is None else Encoding.checked(encoding, errors))
    return _read("read_files", as_names(path, filesystem), format, True, partitions)


def read_bytes(
    path: Paths,
    delimiter: bytes = b"\n",
    record_size: int | None = None,
    *,
    partitions: int | None = None,
    filesystem: FileSystem = None,
) -> Dataset[bytes]:
    """Reads records of bytes: those that `delimiter` ends, or those of `record_size` bytes."""
    framing: Framing
    if record_size is not None:
        if not 0 < operator.index(record_size) <= RECORD_LIMIT:
            raise ValueError(f"record_size must be from 1 byte to 1 GiB, not {record_size}")
        framing = Fixed(record_size)
    elif delimiter_bytes(delimiter):
        framing = Delimited(bytes(delimiter))
    else:
        raise ValueError("delimiter cannot be empty; for records without one, give record_size")
    return _read("read_bytes", as_names(path, filesystem), Format(framing), False, partitions)


def read_sequence_file(
    path: Paths,
    *,
    errors: str = "strict",
    raw: bool = False,
    partitions: int | None = None,
    filesystem: FileSystem = None,
) -> Dataset[tuple[Any, Any]]:
    """Reads the (key, value) pairs in Hadoop's SequenceFiles, however they are compressed.

    The standard Writables become str, bytes, int, float, bool, None or dict. `errors` is for a
    Text that is not UTF-8. With `raw`, keys and values of any class are their serialized bytes.
    """
    from mrfast.io.sequence_files import reader
    from mrfast.plan.sequence_files import ReadSequenceFiles

    decoding = partial(reader.as_pairs, Encoding.checked("utf-8", errors).errors)
    names, count = as_names(path, filesystem), optional_partition_count(partitions)
    return Dataset(ReadSequenceFiles(names, reader.as_raw_pairs if raw else decoding, count))


def load(path: PathLike, *, filesystem: FileSystem = None) -> Dataset[Any]:
    """Reads the records that `Dataset.save` wrote, in the same partitions.

    Like unpickling, loading can run any code. Load only folders that you trust.
    """
    from mrfast.plan.saved import VALUES, Load

    return Dataset(Load(locate(path, filesystem), VALUES))


def parallelize(records: Iterable[T], partitions: int | None = None) -> Dataset[T]:
    """Makes a Dataset from a copy of the records of any iterable. They need not fit in memory.

    >>> parallelize(word.upper() for word in ["a", "b"]).collect()
    ['A', 'B']
    """
    count = optional_partition_count(partitions)
    # A worker gets here when it imports a module that makes a Dataset at its top level.
    temp_dir = machine.temp_dir() if running_task() else current_engine().temp_dir
    return Dataset(Parallelize(records, count, temp_dir))


def _read(
    label: str, names: tuple[str, ...], format: Format, with_path: bool, partitions: int | None
) -> Dataset[Any]:
    count = optional_partition_count(partitions)
    return Dataset(ReadFiles(label, names, format, with_path, count))
