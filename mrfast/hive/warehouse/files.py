"""Operations on local or remote files. Each that changes something is safe to repeat."""

import errno
import os
import pickle
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

from mrfast.io.filesystems import remote
from mrfast.io.filesystems.locations import REQUEST_BYTES, inside, parent_of
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.writing import local_folders
from mrfast.io.writing.remote_commit import COMMIT_PATIENCE
from mrfast.io.writing.remote_folder import RemoteFolder
from mrfast.kernels.memory.system import start_writeback


def exists(path: str) -> bool:
    """Whether there is a file or a folder."""
    return (
        remote.patiently(remote.exists, path) if isinstance(path, Remote) else os.path.lexists(path)
    )


def names_in(folder: str) -> list[str]:
    """The names in a folder, in order. A missing folder has none."""
    if isinstance(folder, Remote):
        return sorted(remote.patiently(remote.names_in, folder))
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def files_below(folder: str) -> list[str]:
    """The relative paths of a folder's files, in order. A link counts as a file."""
    if isinstance(folder, Remote):
        return sorted(remote.patiently(remote.files_under, folder))
    return sorted(dict(local_folders.entries_below(folder))) if os.path.isdir(folder) else []


def modified(path: str) -> int | None:
    """When a file was last written, in nanoseconds. None if there is none."""
    if isinstance(path, Remote):
        status = remote.patiently(remote.status, path)
        return status.mtime_ns or 0 if status and status.is_file else None
    return os.lstat(path).st_mtime_ns if os.path.lexists(path) else None


def read(path: str) -> bytes | None:
    """The content of a small file, or None if there is no such file."""
    with suppress(FileNotFoundError):
        if isinstance(path, Remote):
            return _folder_of(path).read(posixpath.basename(path.path)) if exists(path) else None
        with open(path, "rb") as file:
            return file.read()
    return None


def write(path: str, text: str) -> None:
    """Creates or replaces a small file, which is never seen half written."""
    if isinstance(path, Remote) and remote.is_object_store(path):
        _folder_of(path).write(posixpath.basename(path.path), lambda: [text.encode()])
        return
    with _creating(draft := _draft_of(path)) as file:
        file.write(text.encode())
    move(draft, path)


def copy(source: InputFile, target: str) -> None:
    """Copies a file, which stays as private as it was. It must still be as it was listed."""
    is_regular = source.size is not None and not isinstance(source.location, Remote)
    mode = os.stat(source.location).st_mode & 0o666 | 0o600 if is_regular else 0o666
    piece = memoryview(bytearray(min(source.size or REQUEST_BYTES, REQUEST_BYTES)))
    with open_input(source) as original, _creating(target, mode) as file:
        while size := original.readinto(piece):
            if isinstance(target, Remote):
                file.write(bytes(piece[:size]))
                file.flush()  # Uploads under way would otherwise pile up in memory.
            else:
                file.write(piece[:size])
                start_writeback(file.fileno())


def move(source: str, target: str) -> None:
    """Moves a file or a folder, unless it has gone. A file replaces any at `target`."""
    if not exists(source):
        return
    make_folder(parent_of(target))
    if not (isinstance(source, Remote) or isinstance(target, Remote)):
        try:
            os.rename(source, target)
            return
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
    if (size := _size(source)) is None:
        for name in files_below(source):
            move(inside(source, name), inside(target, name))
        delete_folder(source)
        return
    if isinstance(source, Remote) and isinstance(target, Remote) and _share_store(source, target):
        root = RemoteFolder(Remote("", source.connection, ""), COMMIT_PATIENCE)
        root.place(source.path, size, target.path)
    else:
        copy(InputFile(source, source, size), draft := _draft_of(target))
        move(draft, target)
    delete(source)


def delete(path: str) -> None:
    """Deletes a file, if there is one."""
    if isinstance(path, Remote):
        _folder_of(path).delete(posixpath.basename(path.path))
    elif os.path.lexists(path):
        os.unlink(path)


def delete_folder(path: str) -> None:
    """Deletes a folder and all in it. No link is followed."""
    if isinstance(path, Remote):
        _folder_of(path).delete_folder(posixpath.basename(path.path))
    elif os.path.islink(path):
        os.unlink(path)
    else:
        local_folders.remove_tree(path)


def make_folder(path: str) -> None:
    """Creates a folder and those above it, on file systems that have folders."""
    if isinstance(path, Remote):
        _folder_of(path).make_folder(posixpath.basename(path.path))
    else:
        os.makedirs(path, exist_ok=True)


def sync_folder(path: str) -> None:
    """Flushes a local folder's list of names to the disk."""
    if not isinstance(path, Remote) and os.path.isdir(path):
        local_folders.sync(path)


def _size(path: str) -> int | None:
    """A file's size, or None for a folder."""
    if not isinstance(path, Remote):
        return None if os.path.isdir(path) else os.path.getsize(path)
    status = remote.patiently(remote.status, path)
    return status.size if status and status.is_file else None


def _share_store(first: Remote, second: Remote) -> bool:
    return pickle.dumps(first.connection) == pickle.dumps(second.connection)


def _folder_of(path: Remote) -> RemoteFolder:
    return RemoteFolder(path.parent, COMMIT_PATIENCE)


def _draft_of(path: str) -> str:
    return inside(parent_of(path), f".{posixpath.basename(path)[:200]}.draft")


@contextmanager
def _creating(path: str, mode: int = 0o666) -> Iterator[IO[bytes]]:
    make_folder(parent_of(path))
    if isinstance(path, Remote):
        with path.filesystem.open_output_stream(path.path, compression=None) as stream:
            yield stream
        return
    with open(path, "wb", opener=partial(os.open, mode=mode)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
