"""Commits an output where a folder cannot be renamed, as on an object store.

    NAME/_mrfast-XXXX/             what one run's tasks write; readers skip it
        /_mrfast-XXXX/parts.json   the staged file of each part, written as the commit begins
        /_mrfast-XXXX.claim        says that this run is committing
        /_INCOMPLETE               stands in for _SUCCESS while the parts are moved into NAME

At every moment the old output is whole, or all of the new parts exist: the old one is not touched
until they are all staged, and a commit that fails leaves its staging. _SUCCESS is written last.

The first line of _INCOMPLETE is JSON, and the old _SUCCESS follows it. A commit that replaces
partitions lists them there, and the next must replace them too. An append gives the files that it
adds, as {"version": 2, "added": [...]}, and the next commit deletes them.
"""

import json
import os
import posixpath
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

from mrfast.errors import OutputError
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.writing.locks import ABANDONED_SECONDS, heartbeat
from mrfast.io.writing.partition_folders import partition_of, respelled
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.remote_folder import RemoteFolder
from mrfast.io.writing.replacing import (
    INCOMPLETE,
    SUCCESS,
    Content,
    Extras,
    Overwrite,
    Replacement,
    rules_for,
)
from mrfast.io.writing.table_updates import TableUpdate

CLAIM_SECONDS = 600.0
"""A claim that has not been renewed for this long belongs to a dead run."""
COMMIT_PATIENCE = 300.0
"""For how many seconds a request of the commit is retried, since the job's work is at stake."""
BRIEF_PATIENCE = 20.0
"""The same for the requests that come before the job, and for those that tidy up after it."""

_CLAIM_TRIES = 8
_CLAIM_PAUSE = 0.05
_MANIFEST = "parts.json"
_PRIVATE = re.compile(r"_mrfast-[0-9a-f]{16}(?=/|\.claim$)")


class _Unfinished(NamedTuple):
    """What _INCOMPLETE says about a commit that did not finish."""

    success: bytes
    torn: set[str] | None
    """The partitions that may be half replaced. None if the record is damaged."""
    added: Collection[str] = ()
    """The files that an unfinished append may have added."""


class RemoteOutput:
    """Commits a remote output. It is a context manager with the interface of `LocalOutput`."""

    def __init__(self, folder: Remote, overwrite: Overwrite | Replacement) -> None:
        self.name = folder
        self._staging = f"_mrfast-{os.urandom(8).hex()}"
        self.attempts_folder = folder / self._staging
        self._claim = f"{self._staging}.claim"
        self._patiently = RemoteFolder(folder, COMMIT_PATIENCE)
        self._briefly = RemoteFolder(folder, BRIEF_PATIENCE)
        self._replacement = rules_for(str(folder), overwrite)
        self._keeps_staging = False

    def __enter__(self) -> "RemoteOutput":
        try:
            if self._briefly.is_file():
                self._replacement.check(None)
            files = self._briefly.files()
            self._existing(files)
            if SUCCESS in files or INCOMPLETE not in files:  # A half-committed output needs them.
                self._sweep(files)
            try:
                self._briefly.make_folder(self._staging)
                # Fail now, and not after the job, if the bucket or a permission is missing.
                self._briefly.write(f"{self._staging}/begun")
            except BaseException:  # This includes Ctrl-C.
                self.__exit__()
                raise
        except OSError as error:
            raise OutputError(f"cannot write {self.name!r}: {error}") from error
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._keeps_staging:
            with suppress(OSError):
                self._briefly.delete_folder(self._staging)

    def commit(self, parts: Iterable[PartFile], extras: Extras) -> None:
        """Moves the staged parts into place, and replaces the old output."""
        staged = {name: f"{self._staging}/{posixpath.basename(path)}" for path, name in parts}
        self._commit_in_place(staged, extras)

    def _commit_in_place(self, staged: dict[str, str], extras: Extras) -> None:
        """Commits the parts, given each one's name and its staged file within the output."""
        try:
            with self._claimed() as files:
                self._replace(files, staged, extras)
                self._tidy(files)
        except OSError as error:
            self._keeps_staging = True
            raise OutputError(
                f"cannot write {self.name!r}: {error}. The parts that are not in place yet are "
                f"kept in {self.attempts_folder!r}; run the job again with overwrite or append"
            ) from error

    def _replace(self, files: Mapping[str, Any], staged: dict[str, str], extras: Extras) -> None:
        """Makes every check that could refuse the commit, and only then changes the folder."""
        folder, rules = self._patiently, self._replacement
        existing = self._existing(files)
        unfinished = (
            self._unfinished() if existing & {SUCCESS, INCOMPLETE} == {INCOMPLETE} else None
        )
        undone = existing.intersection(unfinished.added if unfinished else ())
        existing -= undone
        staged = rules.named(existing, staged)
        kept = rules.kept(existing, staged)
        if lost := [name for name, source in staged.items() if source not in files]:
            raise OutputError(
                f"cannot write {self.name!r}: {lost[0]} has vanished from it; "
                "the workers and the driver must see the same files"
            )
        old_success = self._old_success(existing, kept, unfinished) if kept else b""
        extra_files = rules.extra_files(extras, old_success, staged, kept)
        erased = existing.difference(kept, staged, [SUCCESS, INCOMPLETE])
        emptied = [path for path in erased if "/" in path]
        touched: object = sorted(set(map(partition_of, [*staged, *emptied])))
        if isinstance(rules, TableUpdate) and rules.append:
            touched = {"version": 2, "added": sorted(staged)}

        self._keeps_staging = True
        folder.for_each(folder.delete, undone)  # while _INCOMPLETE still names them
        folder.write(f"{self._staging}/{_MANIFEST}", lambda: [json.dumps(staged).encode()])
        self._put(INCOMPLETE, lambda: [json.dumps(touched).encode(), b"\n", old_success])
        if SUCCESS in existing:
            folder.delete(SUCCESS)
        folder.for_each(folder.make_folder, set(map(posixpath.dirname, staged)) - {""})
        folder.for_each(
            lambda name: folder.place(staged[name], files[staged[name]].size, name), staged
        )
        folder.for_each(folder.delete, erased)
        for name, content in extra_files.items():
            self._put(name, content)
        self._keeps_staging = False

    def _put(self, name: str, content: Content) -> None:
        """Writes one of the output's extra files, so that it appears whole."""
        self._patiently.write(name, content)

    def _tidy(self, files: Mapping[str, Any]) -> None:
        """Removes the leftovers of this and of failed commits, ignoring errors."""
        with suppress(OSError):
            self._briefly.delete(INCOMPLETE)
            for staging, name in map(posixpath.split, files):
                if name == _MANIFEST and is_private(f"{staging}/"):
                    self._briefly.delete_folder(staging)

    def _existing(self, files: Iterable[str]) -> set[str]:
        """Returns the files of the existing output. Raises unless they may be replaced."""
        if existing := {name for name in files if not is_private(name)}:
            self._replacement.check(sorted(existing))
        return existing

    def _unfinished(self) -> _Unfinished:
        """Reads _INCOMPLETE."""
        first_line, _, success = self._patiently.read(INCOMPLETE).partition(b"\n")
        with suppress(ValueError, TypeError, KeyError):
            if not isinstance(record := json.loads(first_line), dict):
                return _Unfinished(success, set(map(respelled, record)))
            if record["version"] == 2:
                return _Unfinished(success, set(), set(record["added"]))
        return _Unfinished(success, None)

    def _old_success(
        self, existing: set[str], kept: list[str], unfinished: _Unfinished | None
    ) -> bytes:
        """Returns the old _SUCCESS. Raises if a failed commit left a kept partition incomplete."""
        if unfinished is None:
            return self._patiently.read(SUCCESS) if SUCCESS in existing else b""
        if unfinished.torn is None:
            raise OutputError(
                f"an earlier run stopped while it replaced partitions of {self.name!r}, and "
                f"{INCOMPLETE} is too damaged to say which; write them all again"
            )
        if torn := unfinished.torn.intersection(map(partition_of, kept)):
            raise OutputError(
                f"an earlier run stopped while it replaced {min(torn)!r} in {self.name!r}; "
                "write that partition again, or delete it"
            )
        return unfinished.success

    @contextmanager
    def _claimed(self) -> Iterator[dict[str, Any]]:
        """Holds the exclusive right to commit, and gives a fresh listing of the folder.

        Of two runs that each write a claim and then list, at least one sees the other. The one
        with the later name withdraws its claim until the other has finished.
        """
        folder, withdrawn = self._patiently, False
        try:
            for attempt in range(_CLAIM_TRIES):
                time.sleep(_CLAIM_PAUSE * (2**attempt - 1))
                if withdrawn and self._rivals(folder.files()):
                    continue
                folder.write(self._claim)
                if not (rivals := self._rivals(files := folder.files())):
                    if self._claim not in files:  # It went with an output that was replaced.
                        rivals = [self._claim]
                        continue
                    with heartbeat(lambda: self._briefly.write(self._claim), CLAIM_SECONDS / 10):
                        yield files
                    return
                if withdrawn := min(rivals) < self._claim:
                    folder.delete(self._claim)
        finally:
            with suppress(OSError):
                self._briefly.delete(self._claim)
        raise OutputError(
            f"another run is committing {self.name!r}; if it has died, "
            f"wait {CLAIM_SECONDS / 60:.0f} minutes or delete {rivals[0]} there"
        )

    def _rivals(self, files: Mapping[str, Any]) -> list[str]:
        """Returns the live claims of other runs."""
        return [
            name
            for name, info in files.items()
            if name != self._claim and "/" not in name and is_private(name)
            if _age(info) < CLAIM_SECONDS
        ]

    def _sweep(self, files: Mapping[str, Any]) -> None:
        """Removes the staged files of runs that are too old to be alive."""
        private = {name: run[0] for name in files if (run := _PRIVATE.match(name))}
        alive = {run for name, run in private.items() if _age(files[name]) < ABANDONED_SECONDS}
        with suppress(OSError):
            dead = [name for name, run in private.items() if run not in alive]
            self._briefly.for_each(self._briefly.delete, dead)


def exclusively(folder: Remote) -> AbstractContextManager[object]:
    """Holds the right to commit to a folder, which serves as a lock where there is no `flock`."""
    return RemoteOutput(folder, True)._claimed()


def is_private(name: str) -> bool:
    """Whether a file in an output is some run's staged part or claim."""
    return _PRIVATE.match(name) is not None


def _age(info: Any) -> float:
    """Returns a file's age in seconds, or 0 if the file system gives no times."""
    return 0 if info.mtime_ns is None else float(time.time() - info.mtime_ns / 1e9)
