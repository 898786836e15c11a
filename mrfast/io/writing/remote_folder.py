"""The requests that a commit makes of a remote folder. Each is safe to repeat, and is retried."""

import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

from mrfast.context import GB
from mrfast.io.filesystems import remote
from mrfast.io.filesystems.backoff import with_backoff
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.filesystems.remote_path import FileStatus, Remote
from mrfast.io.writing.replacing import Content

T = TypeVar("T")

LARGEST_COPY = 5 * GB
"""S3 copies no more than this in one request."""

_TIMED_OUT = re.compile(r"curlCode: 28|Timeout was reached")


class RemoteFolder:
    """A remote folder whose requests are retried for `patience` seconds. Names are relative."""

    def __init__(self, folder: Remote, patience: float) -> None:
        self._folder, self._filesystem, self._patience = folder, folder.filesystem, patience
        self._cancelled = threading.Event()

    def is_file(self) -> bool:
        """Whether the folder's own path is in fact a file."""
        found = self._retried(lambda: remote.status(self._folder))
        return bool(found and found.is_file)

    def status(self, name: str) -> FileStatus | None:
        """Returns the status of a file or subfolder, if it exists."""
        return self._retried(lambda: remote.status(self._folder / name))

    def names(self) -> list[str]:
        """Returns the names of the folder's direct children."""
        return self._retried(lambda: remote.names_in(self._folder))

    def files(self, below: str = "") -> dict[str, FileStatus]:
        """Returns every file of the folder, or of a subfolder, by its path from there."""
        return self._retried(lambda: remote.files_under(self._folder / below))

    def read(self, name: str) -> bytes:
        """Returns a file's content."""

        def get() -> bytes:
            with self._filesystem.open_input_stream(self._path(name), compression=None) as file:
                return bytes(file.read())

        return self._retried(get)

    def write(self, name: str, content: Content = tuple) -> None:
        """Creates or replaces a file, which is empty by default."""

        def put() -> None:
            with self._filesystem.open_output_stream(self._path(name), compression=None) as file:
                for piece in content():
                    file.write(piece)

        self._retried(put)

    def delete(self, name: str) -> None:
        """Deletes a file, if it exists."""
        with suppress(FileNotFoundError):
            self._retried(lambda: self._filesystem.delete_file(self._path(name)))

    def make_folder(self, name: str) -> None:
        """Creates a subfolder, on file systems that have real folders."""
        if not remote.is_object_store(self._folder):
            self._retried(lambda: self._filesystem.create_dir(self._path(name)))

    def delete_folder(self, name: str) -> None:
        """Deletes a subfolder and its content, if it exists."""
        with suppress(FileNotFoundError):
            self._retried(lambda: self._filesystem.delete_dir(self._path(name)))

    def place(self, source: str, size: int, target: str) -> None:
        """Moves a file, or copies it where the store has no move. The source may remain."""
        method, copy = self._move, self._copy
        if self._filesystem.type_name == "s3":  # Its move is a copy and a delete.
            method = copy if size <= LARGEST_COPY else self._stream
        tried = False

        def attempt() -> None:
            nonlocal method, tried
            if tried and method == self._move and not remote.exists(self._folder / source):
                return  # The move was made, and only its answer was lost.
            tried = True
            try:
                method(self._path(source), self._path(target))
            except OSError as error:
                # A server-side copy can outlast the client's timeout. Retry by streaming.
                if method == copy and _TIMED_OUT.search(str(error)):
                    method = self._stream
                raise

        self._retried(attempt)

    def rename(self, source: str, target: str) -> None:
        """Renames a file or folder on HDFS. Raises FileExistsError if the target exists."""
        tried = False

        def attempt() -> None:
            nonlocal tried
            if not tried or remote.exists(self._folder / source):  # An answer can be lost.
                tried = True
                self._filesystem.move(self._path(source), self._path(target), replace=False)

        self._retried(attempt)

    def copy_access(self, model: str, name: str) -> None:
        """Gives a file or folder on HDFS the permissions of another, if that exists."""
        with suppress(FileNotFoundError):
            self._retried(lambda: self._filesystem.copy_access(self._path(model), self._path(name)))

    def for_each(self, request: Callable[[str], None], names: Iterable[str]) -> None:
        """Calls `request` for each name in parallel. The first lasting error cancels the rest."""
        pool = ThreadPoolExecutor(remote.REQUESTS_AT_ONCE)
        try:
            requests = [pool.submit(request, name) for name in names]
            for finished in wait(requests, return_when=FIRST_EXCEPTION).done:
                finished.result()
        finally:
            self._cancelled.set()
            pool.shutdown(cancel_futures=True)
            self._cancelled.clear()

    def _move(self, source: str, target: str) -> None:
        try:
            self._filesystem.move(source, target)
        except NotImplementedError:  # as on Azure without a hierarchical namespace
            self._copy(source, target)

    def _copy(self, source: str, target: str) -> None:
        self._filesystem.copy_file(source, target)

    def _stream(self, source: str, target: str) -> None:
        with (
            self._filesystem.open_input_file(source) as original,
            self._filesystem.open_output_stream(target, compression=None) as copy,
        ):
            while piece := original.read(REQUEST_BYTES):
                copy.write(piece)
                copy.flush()  # Uploads under way would otherwise pile up in memory.

    def _path(self, name: str) -> str:
        return (self._folder / name).path

    def _retried(self, request: Callable[[], T]) -> T:
        def unless_cancelled() -> T:
            if self._cancelled.is_set():
                raise CancelledError
            return request()

        return with_backoff(unless_cancelled, self._patience)
