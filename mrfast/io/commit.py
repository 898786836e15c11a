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
from typing import TYPE_CHECKING, BinaryIO

from mrfast.errors import OutputError, reporting_full_disk
from mrfast.io.locations import Remote, is_local, locate
from mrfast.io.replacing import SUCCESS, Overwrite, Replacement, success_content
from mrfast.io.writing import PartFile
from mrfast.kernels.system import exchange

if TYPE_CHECKING:
    from mrfast.io.remote_commit import RemoteOutput


def open_output(path: str, overwrite: Overwrite, portable: bool) -> "Output | RemoteOutput":
    if not isinstance(path := locate(path), Remote):
        return Output(path, overwrite, portable)
    from mrfast.io.remote_commit import RemoteOutput

    return RemoteOutput(path, overwrite)


class Output:
    """A context manager. Whatever has not been committed is removed on leaving it."""

    def __init__(self, path: str, overwrite: Overwrite, portable: bool = False) -> None:
        if not path:
            raise OutputError("the output path is empty")
        self.name = path
        self._path = os.path.realpath(path)
        self._replacement = Replacement(path, overwrite)
        self._portable = portable
        parent, name = os.path.split(self._path)
        self._parent = parent
        # Truncated so that the name stays legal; runs that then share a prefix share only sweeps.
        self._prefix = os.path.join(parent, f".{name[:48]}.mrfast-")
        self._staging = ""
        self._lock: BinaryIO | None = None

    def refuse_overlap(self, inputs: Iterable[str]) -> None:
        for name in filter(is_local, inputs):
            path = os.path.realpath(name)
            if os.path.commonpath([path, self._path]) in (path, self._path):
                raise OutputError(f"the output {self.name!r} overlaps the input {name!r}")

    def __enter__(self) -> "Output":
        try:
            with self._reporting():
                os.makedirs(self._parent, exist_ok=True)
                self._sweep()
                self._existing()
                while not self._open_staging():
                    pass
            return self
        except BaseException:  # Ctrl-C can come between any two steps.
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self._leave()
        except (KeyboardInterrupt, SystemExit):
            self._leave()
            raise

    def commit(
        self, parts: Iterable[PartFile], extras: Mapping[str, bytes], note: object = None
    ) -> None:
        """`extras` are small files to put beside the parts, by name. _SUCCESS keeps `note`."""
        new = os.path.join(self._staging, "new")
        staged = {name: private_path for private_path, name in parts}
        with self._reporting(), self._taking_turns():
            kept = self._replacement.kept(self._existing(), staged)
            folders = {"", *(above for name in (*staged, *kept) for above in _folders_above(name))}
            for folder in sorted(folders):
                os.mkdir(os.path.join(new, folder))
            for name, private_path in staged.items():
                os.rename(private_path, os.path.join(new, name))
            for name in kept:
                _link(os.path.join(self._path, name), os.path.join(new, name))
            success = success_content(self._success() if kept else b"", note, staged, kept)
            for name, content in {**extras, SUCCESS: success}.items():
                with open(os.path.join(new, name), "wb") as file:
                    file.write(content)
            for name in [*extras, *folders, *([SUCCESS] if success else [])]:
                _sync(os.path.join(new, name))
            self._publish(new)
            _sync(self._parent)

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        """Two runs that kept what they saw at the same moment would drop each other's parts."""
        fd = os.open(self._parent, os.O_RDONLY)
        try:
            if self._replacement.overwrite:
                fcntl.flock(fd, fcntl.LOCK_EX)
            yield
        finally:
            os.close(fd)

    def _leave(self) -> None:
        if self._staging:
            self._clear(self._staging)
        if self._lock:
            self._lock.close()

    def _success(self) -> bytes:
        with open(os.path.join(self._path, SUCCESS), "rb") as file:
            return file.read()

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
        if self._replacement.overwrite and os.path.lexists(self._path):
            if not self._portable and exchange(os.fsencode(new), os.fsencode(self._path)):
                return
            os.mkdir(old := os.path.join(self._staging, "old"))
            os.rename(self._path, os.path.join(old, os.path.basename(self._path)))
        try:
            os.rename(new, self._path)
        except OSError:
            self._existing()  # Another run may just have won.
            raise

    def _existing(self) -> list[str]:
        """The files of the present output, if they may be replaced."""
        if not os.path.lexists(self._path):
            return []
        if not self._replacement.overwrite or not os.path.isdir(self._path):
            self._replacement.check(None)
        files = sorted(_files_in(self._path))
        self._replacement.check(files)
        return files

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


def _files_in(folder: str) -> Iterator[str]:
    """Links count as files."""
    with os.scandir(folder) as entries:
        for entry in list(entries):
            if entry.is_dir(follow_symlinks=False):
                yield from (f"{entry.name}/{name}" for name in _files_in(entry.path))
            else:
                yield entry.name


def _folders_above(name: str) -> Iterator[str]:
    while name := os.path.dirname(name):
        yield name


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links, or lets one link another's file.
        shutil.copy2(source, target)
        _sync(target)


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
