"""Commits an output where a folder cannot be renamed, as on an object store.

    NAME/_mrfast-XXXX/        what one run's tasks write; readers skip it
        /_mrfast-XXXX.claim   says that this run is committing
        /_INCOMPLETE          stands in for _SUCCESS while the winning parts are moved into NAME

An old output is not touched until the new parts are all whole. _SUCCESS is written last.
"""

import json
import os
import posixpath
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

from mrfast.context import GB
from mrfast.errors import OutputError
from mrfast.io import remote
from mrfast.io.locations import REQUEST_BYTES, Remote
from mrfast.io.replacing import INCOMPLETE, SUCCESS, Overwrite, Replacement, success_content
from mrfast.io.writing import PartFile

CLAIM_SECONDS = 600
"""A claim that has not been renewed for so long is a dead run's."""
ABANDONED_SECONDS = 7 * 24 * 3600
LARGEST_COPY = 5 * GB
"""S3 copies no more than this in one request."""

_CLAIM_TRIES = 8
_CLAIM_PAUSE = 0.05
_REQUESTS_AT_ONCE = 16
_PRIVATE = re.compile(r"_mrfast-[0-9a-f]{16}")
_WITHOUT_FOLDERS = ("s3", "gcs")


class RemoteOutput:
    """A context manager, as `Output` is."""

    def __init__(self, folder: Remote, overwrite: Overwrite) -> None:
        self.name = folder
        self.attempts_folder = folder / f"_mrfast-{os.urandom(8).hex()}"
        self._claim = posixpath.basename(self.attempts_folder) + ".claim"
        self._filesystem = folder.filesystem
        self._replacement = Replacement(str(folder), overwrite)

    def refuse_overlap(self, inputs: Iterable[str]) -> None:
        for name in inputs:
            if isinstance(name, Remote) and self._shares_file_system(name):
                shorter, longer = sorted([f"{name.path}/", f"{self.name.path}/"], key=len)
                if longer.startswith(shorter):
                    raise OutputError(f"the output {self.name!r} overlaps the input {name!r}")

    def __enter__(self) -> "RemoteOutput":
        with self._reporting():
            if remote.status(self.name).is_file:
                self._replacement.check(None)
            files = remote.files_under(self.name)
            self._existing(files)
            self._sweep(files)
            try:
                self._make_folder(self.attempts_folder)
                # A missing bucket or right shows now, and not when the work is done.
                self._put(self.attempts_folder / "begun")
            except BaseException:  # Ctrl-C among them
                self.__exit__()
                raise
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self._filesystem.delete_dir(self.attempts_folder.path)

    def commit(
        self, parts: Iterable[PartFile], extras: Mapping[str, bytes], note: object = None
    ) -> None:
        staged = {name: posixpath.basename(path) for path, name in parts}
        with self._reporting(), self._claimed() as files:
            existing = self._existing(files)
            kept = self._replacement.kept(existing, staged)
            attempts = remote.files_under(self.attempts_folder)
            if lost := [name for name, attempt in staged.items() if attempt not in attempts]:
                raise OutputError(
                    f"cannot write {self.name!r}: {lost[0]} has vanished from it; "
                    "the workers and the driver must see the same files"
                )
            folders = sorted(set(map(posixpath.dirname, staged)))
            old_note = self._old_note(existing, kept) if kept else b""
            success = success_content(old_note, note, staged, kept)  # May refuse, so comes first.
            self._put(self.name / INCOMPLETE, json.dumps(folders).encode() + b"\n" + old_note)
            if SUCCESS in existing:
                self._delete(SUCCESS)
            for folder in folders:
                self._make_folder(self.name / folder)
            self._for_each(lambda name: self._move(attempts[staged[name]], name), staged)
            self._for_each(self._delete, existing.difference(kept, staged, [SUCCESS, INCOMPLETE]))
            for name, content in extras.items():
                self._put(self.name / name, content)
            self._put(self.name / SUCCESS, success)
            self._delete(INCOMPLETE)

    def _existing(self, files: Iterable[str]) -> set[str]:
        if existing := {name for name in files if not _PRIVATE.match(name)}:
            self._replacement.check(sorted(existing))
        return existing

    def _old_note(self, existing: set[str], kept: list[str]) -> bytes:
        """Refuses to keep, and so to pass off as whole, what an earlier commit left half done."""
        if SUCCESS in existing:
            return remote.content(self.name / SUCCESS)
        touched, _, note = remote.content(self.name / INCOMPLETE).partition(b"\n")
        try:
            torn = set(json.loads(touched)).intersection(map(posixpath.dirname, kept))
        except (ValueError, TypeError):
            raise OutputError(
                f"an earlier run stopped while it replaced partitions of {self.name!r}, and "
                f"{INCOMPLETE} is too damaged to say which; write them all again"
            ) from None
        if torn:
            raise OutputError(
                f"an earlier run stopped while it replaced {min(torn)!r} in {self.name!r}; "
                "write that partition again, or delete it"
            )
        return note

    @contextmanager
    def _claimed(self) -> Iterator[dict[str, Any]]:
        """Of two runs that each write a claim and then list, at least one sees the other.

        The one with the later name withdraws its claim until the other has finished.
        """
        withdrawn = False
        try:
            for attempt in range(_CLAIM_TRIES):
                time.sleep(_CLAIM_PAUSE * (2**attempt - 1))
                if withdrawn and self._rivals(remote.files_under(self.name)):
                    continue
                self._put(self.name / self._claim)
                if not (rivals := self._rivals(files := remote.files_under(self.name))):
                    yield files
                    return
                if withdrawn := min(rivals) < self._claim:
                    self._delete(self._claim)
        finally:
            with suppress(OSError):
                self._delete(self._claim)
        raise OutputError(
            f"another run is committing {self.name!r}; if it has died, "
            f"wait {CLAIM_SECONDS // 60} minutes or delete {rivals[0]} there"
        )

    def _rivals(self, files: Mapping[str, Any]) -> list[str]:
        return [
            name
            for name, info in files.items()
            if name != self._claim and _PRIVATE.fullmatch(name.removesuffix(".claim"))
            if _age(info) < CLAIM_SECONDS
        ]

    def _for_each(self, request: Callable[[str], None], names: Iterable[str]) -> None:
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            requests = [pool.submit(request, name) for name in names]
            while wait(requests, timeout=CLAIM_SECONDS / 4).not_done:
                self._put(self.name / self._claim)
            for finished in requests:
                finished.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _move(self, attempt: Any, name: str) -> None:
        target = (self.name / name).path
        if self._filesystem.type_name != "s3":
            self._filesystem.move(attempt.path, target)
        elif attempt.size <= LARGEST_COPY:
            self._filesystem.copy_file(attempt.path, target)  # The staging is deleted in bulk.
        else:
            with (
                self._filesystem.open_input_file(attempt.path) as source,
                self._filesystem.open_output_stream(target, compression=None) as copy,
            ):
                shutil.copyfileobj(source, copy, REQUEST_BYTES)

    def _sweep(self, files: Mapping[str, Any]) -> None:
        """Clears what runs that were killed left behind, once they cannot still be running."""
        private = {name: run[0] for name in files if (run := _PRIVATE.match(name))}
        alive = {run for name, run in private.items() if _age(files[name]) < ABANDONED_SECONDS}
        for name in (name for name, run in private.items() if run not in alive):
            with suppress(OSError):
                self._delete(name)

    def _put(self, place: Remote, content: bytes = b"") -> None:
        with self._filesystem.open_output_stream(place.path, compression=None) as file:
            file.write(content)

    def _delete(self, name: str) -> None:
        self._filesystem.delete_file((self.name / name).path)

    def _make_folder(self, folder: Remote) -> None:
        if self._filesystem.type_name not in _WITHOUT_FOLDERS:
            self._filesystem.create_dir(folder.path)

    def _shares_file_system(self, other: Remote) -> bool:
        kind = self._filesystem.type_name
        if kind in _WITHOUT_FOLDERS:  # Other options or keys may well reach the same bucket.
            return bool(other.filesystem.type_name == kind)
        return bool(self._filesystem.equals(other.filesystem))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(f"cannot write {self.name!r}: {error}") from error


def _age(info: Any) -> float:
    """In seconds. A file system that gives no times has only young files."""
    return 0 if info.mtime_ns is None else float(time.time() - info.mtime_ns / 1e9)
