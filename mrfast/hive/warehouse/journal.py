"""Makes each statement all-or-nothing, with a redo log.

A statement first writes its new files to staging folders. Then, holding the warehouse's lock, it
records the steps that put them in place, carries those out, and deletes the record. A command that
finds a record carries it out before it reads or changes anything.

    _hive.work/journal.json   the steps of a statement that has committed, but is not yet in place
               revision       changes with every commit, so that readers need no lock
               lock
               session-XXXX/  one command's staging folders and temporary tables
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

from mrfast.errors import MrfastError, OutputError, reporting_full_disk
from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.definitions import as_stored, from_stored
from mrfast.io.filesystems.locations import inside, locate, parent_of
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.writing import locks, remote_commit

T = TypeVar("T")


class Place(NamedTuple):
    """A file or a folder, named so that a command in any other folder finds it too."""

    base: str
    """An absolute path or a URI. It is empty for the warehouse, which can therefore be moved."""
    path: str = ""

    def __truediv__(self, name: str) -> "Place":
        return Place(self.base, "/".join(filter(None, [self.path, name])))


STAGING = ".mrfast-hive-"
"""Starts the name of a staging folder that is outside the warehouse."""

_WORK = Place("", "_hive.work")
_JOURNAL, _REVISION = _WORK / "journal.json", _WORK / "revision"
_SESSION = "session-"
_LONGEST_NAME = 255


class Change:
    """The steps of one statement. None takes effect until all are committed.

    They may be carried out again from the first, so none may undo what a later one does.
    """

    def __init__(self) -> None:
        self.steps: list[list[Any]] = []

    def write(self, file: Place, text: str) -> None:
        self.steps.append(["write", file, text])

    def move(self, source: Place, target: Place) -> None:
        self.steps.append(["move", target, source])

    def make_folder(self, folder: Place) -> None:
        self.steps.append(["make_folder", folder, None])

    def delete(self, file: Place, modified: int | None = None) -> None:
        """With `modified`, the file is spared if another has taken its place by then."""
        self.steps.append(["delete", file, modified])

    def delete_folder(self, folder: Place) -> None:
        self.steps.append(["delete_folder", folder, None])

    def prune(self, folder: Place) -> None:
        """Deletes a folder if it is empty."""
        self.steps.append(["prune", folder, None])


class Journal:
    """One session's access to the files of a warehouse, which other commands may be using."""

    def __init__(self, root: str) -> None:
        self._located = cache(lambda base: locate(base) if base else root)
        self.session_folder = _WORK / f"{_SESSION}{os.urandom(8).hex()}"
        self._session: ExitStack | None = None
        self._is_unfinished = False
        """Whether a committed statement may still need this session's staging folders."""

    def path(self, place: Place) -> str:
        """The local path or the `Remote` of a place."""
        base = self._located(place.base)
        return inside(base, place.path) if place.path else base

    def consistently(self, read: Callable[[], T]) -> T:
        """Calls `read`, and once more under the lock if a statement was committing meanwhile."""
        revision = files.read(self.path(_REVISION))

        def was_undisturbed() -> bool:
            is_committing = files.exists(self.path(_JOURNAL))
            return not is_committing and files.read(self.path(_REVISION)) == revision

        try:
            result = read()
            if was_undisturbed():
                return result
        except (MrfastError, OSError):
            if was_undisturbed():
                raise
        with self._turn():
            return read()

    @contextmanager
    def change(self) -> Iterator[Change]:
        """Holds the lock, and commits the steps that are added unless the block raises."""
        with self._turn():
            self._open_session()
            yield (change := Change())
            if not change.steps:
                return
            change.write(_REVISION, os.urandom(8).hex())
            for _, place, _ in change.steps:
                _check_writable(self.path(place))
            self._is_unfinished = True
            with reporting_full_disk(f"the warehouse {self.path(Place(''))}"):
                draft = self.path(self.session_folder / "steps")
                files.write(draft, as_stored({"steps": change.steps}))
                files.move(draft, self.path(_JOURNAL))
            files.sync_folder(self.path(_WORK))
            try:
                self._redo()
            except (KeyboardInterrupt, SystemExit):
                self._redo()
                raise

    @contextmanager
    def staging(self, near: Place) -> Iterator[Place]:
        """Gives a hidden folder from which files can be renamed into `near`, and removes it."""
        if self._session is None:
            with self._turn():
                self._open_session()
        name = os.urandom(8).hex()
        folder, note = self.session_folder / name, self.session_folder / f"{name}.json"
        if near.base:  # It may be on another file system. The note lets a later command find it.
            folder = near / (STAGING + name)
            files.write(self.path(note), json.dumps(folder))
        try:
            yield folder
        finally:
            if not self._is_unfinished:
                with suppress(OSError):
                    files.delete_folder(self.path(folder))

    def close(self) -> None:
        """Removes the session's temporary tables."""
        if self._session is not None:
            with self._session, suppress(OSError):
                if not self._is_unfinished:
                    self._remove_session(self.path(self.session_folder))
            self._session = None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Holds the lock, having finished the statement of any command that was killed."""
        files.make_folder(self.path(_WORK))
        with _locked(self.path(_WORK / "lock")):
            self._redo()
            yield

    def _redo(self) -> None:
        path = self.path(_JOURNAL)
        if (text := files.read(path)) is not None:
            steps = from_stored(text, path)["steps"]
            try:
                for action, place, argument in steps:
                    self._carry_out(action, self.path(Place(*place)), argument)
                for folder in {parent_of(self.path(Place(*place))) for _, place, _ in steps}:
                    files.sync_folder(folder)
            except OSError as error:
                raise OutputError(
                    f"a statement has committed, but its files cannot be put in place: {error}. "
                    f"Remove the cause, and the next command will finish it from {path}"
                ) from error
            files.delete(path)
            files.sync_folder(parent_of(path))
        self._is_unfinished = False

    def _carry_out(self, action: str, path: str, argument: Any) -> None:
        match action:
            case "write":
                files.write(path, argument)
            case "move":
                files.move(self.path(Place(*argument)), path)
            case "make_folder":
                files.make_folder(path)
            case "delete" if argument is None or argument == files.modified(path):
                files.delete(path)
            case "delete_folder":
                files.delete_folder(path)
            case "prune" if not files.names_in(path):
                files.delete_folder(path)

    def _open_session(self) -> None:
        """Creates the session's folder, and removes those of dead ones. It needs the lock."""
        if self._session is not None:
            return
        for name in files.names_in(self.path(_WORK)):
            if name.startswith(_SESSION) and _is_dead(self.path(_WORK / name / "alive")):
                with suppress(OSError, ValueError):
                    self._remove_session(self.path(_WORK / name))
        files.write(alive := self.path(self.session_folder / "alive"), "")
        self._session = ExitStack()
        if not isinstance(alive, Remote):
            locks.lock(self._session.enter_context(locks.open_lock(alive)), wait=False)

    def _remove_session(self, folder: str) -> None:
        for name in files.names_in(folder):
            if name.endswith(".json") and (note := files.read(inside(folder, name))):
                files.delete_folder(self.path(Place(*json.loads(note))))
        files.delete_folder(folder)


def _locked(path: str) -> AbstractContextManager[object]:
    if not isinstance(path, Remote):
        return locks.exclusively(path)
    files.make_folder(path)
    return remote_commit.exclusively(path)


def _is_dead(alive: str) -> bool:
    """Whether a session's file is unlocked or, where no lock can show it, very old."""
    if (modified := files.modified(alive)) is None:
        return True
    if not isinstance(alive, Remote):
        try:
            with locks.open_lock(alive) as file:
                if locks.lock(file, wait=False):
                    return True
        except OSError:
            return False
    return bool(modified) and time.time() - modified / 1e9 > locks.ABANDONED_SECONDS


def _check_writable(path: str) -> None:
    """Refuses a step that would fail, while the statement can still be given up."""
    if isinstance(path, Remote):
        return
    if max(map(len, os.fsencode(path).split(b"/"))) > _LONGEST_NAME:
        raise OutputError(f"cannot write {path!r}: a name in it is too long")
    folder = os.path.dirname(path)
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise OutputError(f"cannot write {path!r}: {folder!r} is not a folder that you may change")
