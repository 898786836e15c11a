"""Opens a listed file, and checks that it is still the file that was listed.

Tasks open a file at different times, each for its own range. If the file were replaced between
two of them, the job would see a mix of old and new rows. So every reader opens its files here.
A file that has only been appended to passes, and is read up to its listed size.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import FileIO
from typing import Any

from mrfast.errors import InputError
from mrfast.io.filesystems.fingerprints import local_fingerprint
from mrfast.io.filesystems.locations import STANDARD_STREAM
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile


def open_input(file: InputFile) -> AbstractContextManager[Any]:
    """Opens a file's stored bytes, unbuffered. Raises InputError if the file has changed."""
    if isinstance(file.location, Remote):
        from mrfast.io.filesystems.remote import RemoteFile

        return _checked(file, RemoteFile, _is_same_remote)
    if file.location == STANDARD_STREAM:
        if sys.stdin is None:
            raise InputError("the input '-' cannot be read, since standard input is closed")
        return nullcontext(sys.stdin.buffer)
    return _checked(file, FileIO, _is_same_local)


@contextmanager
def open_for_arrow(file: InputFile) -> Iterator[Any]:
    """Like `open_input`, but pyarrow reads a local file without calling back into Python."""
    import pyarrow

    if isinstance(file.location, Remote):
        with open_input(file) as opened:
            yield opened
        return
    # Older versions of pyarrow do not give an OSFile's descriptor, so a second one is checked. It
    # is opened last, so that a file which is replaced in between does not pass.
    with _opened(file, lambda path: pyarrow.OSFile(os.fsencode(path))) as opened, open_input(file):
        yield opened


def _opened(file: InputFile, opener: Callable[[Any], Any]) -> Any:
    try:
        return opener(file.location)
    except FileNotFoundError:
        if file.modified is None or file.size is None:
            raise
        raise _changed(file, "removed") from None


@contextmanager
def _checked(
    file: InputFile, opener: Callable[[Any], Any], is_same: Callable[[InputFile, Any], bool]
) -> Iterator[Any]:
    """Opens a file, and compares it with its listing both before and after it is read."""

    def check() -> None:
        if not (file.modified is None or file.size is None or is_same(file, stream)):
            raise _changed(file) from None

    with _opened(file, opener) as stream:
        check()
        try:
            yield stream
        except Exception:
            check()  # A change is reported in place of the reader's error, which is its effect.
            raise
        check()


def _is_same_local(file: InputFile, opened: Any) -> bool:
    now = os.fstat(opened.fileno())
    untouched = now.st_size == file.size and now.st_mtime_ns == file.modified
    if now.st_ino != file.inode:
        # Some network mounts number their files differently on each machine, or over time.
        return untouched and (not file.fingerprint or _has_same_ends(file, opened))
    return untouched or (now.st_size > (file.size or 0) and _has_same_ends(file, opened))


def _has_same_ends(file: InputFile, opened: Any) -> bool:
    return local_fingerprint(opened.fileno(), file.size or 0) == file.fingerprint


def _is_same_remote(file: InputFile, opened: Any) -> bool:
    assert file.size is not None and file.modified is not None
    try:
        size, modified = opened.version()
    except FileNotFoundError:
        return False
    if opened.size < file.size <= size and file.block_size:
        raise InputError(
            f"{file.name} is still open for writing, so its last block cannot be read; wait for "
            "its writer, or if that has died, run `hdfs debug recoverLease` on it"
        )
    if file.block_size and size == file.size:  # HDFS's times are exact.
        return bool(modified == file.modified)
    # A listing and a request for one file may round its time differently.
    if size == file.size and abs(modified - file.modified) <= 1:
        return not file.fingerprint or opened.fingerprint(size) == file.fingerprint
    return bool(size > file.size and opened.fingerprint(file.size) == file.fingerprint)


def _changed(file: InputFile, how: str = "replaced or changed") -> InputError:
    return InputError(
        f"{file.name} was {how} after the job had listed it; "
        "run the job again when nothing else is writing to its input"
    )
