"""Makes an output folder appear whole or not at all.

A run works in a hidden staging folder beside the output, and holds a lock on it while it lives:

    .NAME.mrfast-XXXX/lock
                      attempts/   what tasks write
                      new/        the winning parts; renamed to NAME to commit
                      old/        the output being replaced, where paths cannot be swapped
"""

import fcntl
import glob
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from mrfast.errors import OutputError, reporting_full_disk
from mrfast.io.writing import PartFile
from mrfast.kernels.system import exchange

SUCCESS = "_SUCCESS"


class Output:
    """A context manager. Whatever has not been committed is removed on leaving it."""

    def __init__(self, path: str, overwrite: bool, portable: bool = False) -> None:
        if not path:
            raise OutputError("the output path is empty")
        self.name = path
        self._path = os.path.realpath(path)
        self._overwrite = overwrite
        self._portable = portable
        parent, name = os.path.split(self._path)
        self._parent = parent
        # Truncated so that the name stays legal; runs that then share a prefix share only sweeps.
        self._prefix = os.path.join(parent, f".{name[:48]}.mrfast-")

    def refuse_overlap(self, inputs: Iterable[str]) -> None:
        for name in inputs:
            path = os.path.realpath(name)
            if os.path.commonpath([path, self._path]) in (path, self._path):
                raise OutputError(f"the output {self.name!r} overlaps the input {name!r}")

    def __enter__(self) -> "Output":
        with self._reporting():
            os.makedirs(self._parent, exist_ok=True)
            self._sweep()
            self._check_replaceable()
            while not self._open_staging():
                pass
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._clear(self._staging)

    def commit(self, parts: Iterable[PartFile], extras: Mapping[str, bytes]) -> None:
        """`extras` are small files to put beside the parts, by name."""
        new = os.path.join(self._staging, "new")
        with self._reporting():
            os.mkdir(new)
            folders = {new}
            for private_path, name in parts:
                path = os.path.join(new, name)
                if (folder := os.path.dirname(path)) not in folders:
                    os.mkdir(folder)
                    folders.add(folder)
                os.rename(private_path, path)
            for name, content in {**extras, SUCCESS: b""}.items():
                with open(os.path.join(new, name), "wb") as file:
                    file.write(content)
            for path in [*(os.path.join(new, name) for name in extras), *folders]:
                _sync(path)
            self._publish(new)
            _sync(self._parent)

    def _open_staging(self) -> bool:
        """Fails if another run's sweep takes the new folder in the moment before it is locked."""
        self._staging = self._prefix + os.urandom(8).hex()
        self.attempts_folder = os.path.join(self._staging, "attempts")
        os.mkdir(self._staging)
        try:
            self._lock = _lock(self._staging)
        except (FileNotFoundError, BlockingIOError):
            return False
        os.mkdir(self.attempts_folder)
        return True

    def _publish(self, new: str) -> None:
        self._check_replaceable()
        if self._overwrite and os.path.lexists(self._path):
            if not self._portable and exchange(os.fsencode(new), os.fsencode(self._path)):
                return
            os.mkdir(old := os.path.join(self._staging, "old"))
            os.rename(self._path, os.path.join(old, os.path.basename(self._path)))
        try:
            os.rename(new, self._path)
        except OSError:
            self._check_replaceable()  # Another run may just have won.
            raise

    def _check_replaceable(self) -> None:
        if not os.path.lexists(self._path):
            return
        if not self._overwrite:
            raise OutputError(
                f"the output {self.name!r} already exists; overwrite=True (--overwrite) replaces it"
            )
        if not os.path.isdir(self._path):
            raise OutputError(f"{self.name!r} is not a job's output folder, so it is not replaced")
        if stranger := _first_stranger(self._path):
            raise OutputError(
                f"{self.name!r} holds {stranger!r}, which is not a job's output, "
                "so it is not replaced"
            )

    def _sweep(self) -> None:
        """Clears the staging of runs that were killed."""
        for staging in glob.glob(glob.escape(self._prefix) + "[0-9a-f]" * 16):
            with suppress(OSError), _lock(staging):
                self._clear(staging)

    def _clear(self, staging: str) -> None:
        old = os.path.join(staging, "old")
        for name in os.listdir(old) if os.path.isdir(old) else ():
            if not os.path.lexists(home := os.path.join(self._parent, name)):
                # The run stopped between its two renames.
                os.rename(os.path.join(old, name), home)
        shutil.rmtree(staging, ignore_errors=True)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with reporting_full_disk(f"the output folder {self.name}"):
                yield
        except OSError as error:
            raise OutputError(f"cannot write {self.name!r}: {error.strerror}") from error


def _first_stranger(output: str) -> str | None:
    """A file that a job would not have written. Without _SUCCESS, every file is one."""
    complete = os.path.exists(os.path.join(output, SUCCESS))
    for folder, _, names in os.walk(output):
        for name in names:
            ours = name.startswith(("part-", "_SUCCESS", "_SKIPPED", ".DS_Store"))
            if not (complete and (ours or (name.startswith(".") and name.endswith(".crc")))):
                return os.path.relpath(os.path.join(folder, name), output)
    return None


def _lock(staging: str) -> BinaryIO:
    """The lock lasts until the file is closed, or its process dies."""
    path = os.path.join(staging, "lock")
    with ExitStack() as on_failure:
        file = on_failure.enter_context(open(path, "wb"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(path)  # Whoever held it before may have cleared the folder.
        on_failure.pop_all()
    return file


def _sync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
