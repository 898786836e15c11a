"""Commits an output on HDFS by renaming a folder, which is atomic there.

    .NAME.mrfast-XXXX/           what one run's tasks write
                      new/       the winning parts; renamed to NAME to commit
                      old/NAME   the output being replaced, since HDFS cannot swap two folders

HDFS has no hard links, so a commit that keeps part of a table cannot build a new folder. It moves
its parts into the table, as `RemoteOutput` does. So does one that may not rename the output.
"""

import posixpath
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from mrfast.errors import OutputError, reporting_output_errors
from mrfast.io.filesystems.backoff import is_transient
from mrfast.io.filesystems.locations import folders_above
from mrfast.io.filesystems.remote_path import FileStatus, Remote
from mrfast.io.writing import remote_commit
from mrfast.io.writing.locks import ABANDONED_SECONDS
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.remote_commit import RemoteOutput, is_private
from mrfast.io.writing.remote_folder import RemoteFolder
from mrfast.io.writing.replacing import Content, Extras, Overwrite, Replacement, access_models
from mrfast.io.writing.table_updates import TableUpdate

_RENAME_TRIES = 8


class HdfsOutput(RemoteOutput):
    """Commits an output on HDFS. Its names for files are relative to the output's parent."""

    def __init__(self, folder: Remote, overwrite: Overwrite | Replacement) -> None:
        normal = Remote(folder, folder.connection, posixpath.normpath(f"/{folder.path.strip('/')}"))
        if not normal.path:
            raise OutputError(f"the output {folder!r} is the root of its file system")
        super().__init__(normal, overwrite)
        rules = self._replacement
        self._keeps_files = isinstance(rules, TableUpdate) or rules.overwrite == "partitions"
        self._parent = RemoteFolder(normal.parent, remote_commit.COMMIT_PATIENCE)
        self._parent_briefly = RemoteFolder(normal.parent, remote_commit.BRIEF_PATIENCE)
        self._output = posixpath.basename(normal.path)
        prefix = f".{self._output[:48]}.mrfast-"  # Truncated so that the name stays legal.
        self._any_staging = re.compile(re.escape(prefix) + "[0-9a-f]{16}")
        self._beside = prefix + self._staging[-16:]
        self._inside = f"{self._output}/{self._staging}"
        self._is_beside = False

    def __enter__(self) -> "HdfsOutput":
        parent = self._parent_briefly
        with reporting_output_errors(self.name):
            self._recover(parent)
            if (found := parent.status(self._output)) and not self._replacement.overwrite:
                self._replacement.check(None)
            try:
                if found:
                    self._stage_in_output()
                else:
                    self._is_beside = True
                    parent.make_folder(self._beside)
            except BaseException:  # This includes Ctrl-C.
                self.__exit__()
                raise
        if self._is_beside:
            self.attempts_folder = self.name.parent / self._beside
        return self

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        with suppress(OSError):
            if not self._keeps_staging and self._restore(self._parent_briefly, self._beside):
                self._parent_briefly.delete_folder(self._beside)

    def commit(self, parts: Iterable[PartFile], extras: Extras) -> None:
        """Renames a folder of the parts to the output, or else moves them into it."""
        if not self._is_beside:
            return super().commit(parts, extras)
        with reporting_output_errors(self.name):
            staged = {name: posixpath.basename(path) for path, name in parts}
            names, extra_names = self._assemble(staged, extras)
            if self._publish(names, extra_names):
                return None
            self._parent.rename(self._beside, self._inside)
        self.attempts_folder = self.name / self._staging
        return self._commit_in_place({n: f"{self._staging}/new/{n}" for n in names}, extras)

    def _stage_in_output(self) -> None:
        """Stages in the existing output, and moves out if the whole of it is to be replaced.

        That move fails if the parent is read-only, or if the output is an encryption zone or a
        ViewFs mount point. Such an output must stay the folder that it is.
        """
        super().__enter__()
        if not self._keeps_files:
            self._parent_briefly.copy_access(self._output, self._inside)  # It may be private.
            self._is_beside = _renamed(self._parent_briefly, self._inside, self._beside)

    def _assemble(self, staged: dict[str, str], extras: Extras) -> tuple[list[str], list[str]]:
        """Builds the output in new/. Returns the names of its parts, and of its other files."""
        parent, rules, new = self._parent, self._replacement, f"{self._beside}/new"
        staged = rules.named([], staged)
        extra_files = rules.extra_files(extras, b"", staged, rules.kept([], staged))
        folders = {posixpath.dirname(f"{new}/{name}") for name in [*staged, *extra_files]}
        parent.for_each(parent.make_folder, folders)
        parent.for_each(
            lambda name: parent.rename(f"{self._beside}/{staged[name]}", f"{new}/{name}"), staged
        )
        for name, content in extra_files.items():
            parent.write(f"{new}/{name}", content)
        return list(staged), list(extra_files)

    def _publish(self, parts: list[str], extra_files: list[str]) -> bool:
        """Renames new/ to the output. Returns False if the parts must be moved into it instead."""
        for _ in range(_RENAME_TRIES):
            self._recover(self._parent)
            with suppress(FileExistsError):
                self._parent.rename(f"{self._beside}/new", self._output)
                return True
            if not self._replacement.overwrite or self._patiently.is_file():
                self._replacement.check(None)
            if self._keeps_files:  # Another run has created the table meanwhile.
                return False
            # These errors mean that another run has just renamed the output. Then we look again.
            with suppress(FileNotFoundError, FileExistsError), self._claimed() as files:
                return self._swap(files, parts, extra_files)
        raise OutputError(f"cannot write {self.name!r}: other programs keep changing it")

    def _swap(self, files: Mapping[str, FileStatus], parts: list[str], extra: list[str]) -> bool:
        """Replaces the output, whose `files` were just listed. False if it may not be renamed."""
        parent, new, old = self._parent, f"{self._beside}/new", f"{self._beside}/old"
        existing = self._existing(files)
        self._replacement.kept(existing, parts)
        folders = {"", *(folder for name in parts for folder in folders_above(name))}
        models = access_models(existing, [*parts, *extra], folders)
        parent.for_each(
            lambda name: parent.copy_access(f"{self._output}/{models[name]}", f"{new}/{name}"),
            models,
        )
        parent.delete_folder(old)  # An earlier try may have moved an older output there.
        parent.make_folder(old)
        if not _renamed(parent, self._output, moved := f"{old}/{self._output}"):
            return False
        # Other tools make no claim, so one may have added a file since the listing.
        if _versions(parent.files(moved)) != _versions(files):
            self._restore(parent, self._beside)
            raise FileExistsError(self.name)
        parent.rename(new, self._output)
        return True

    def _put(self, name: str, content: Content) -> None:
        """A file on HDFS can be read while it is written, so it is written aside and renamed."""
        self._patiently.write(aside := f"{self._staging}/{name}", content)
        self._patiently.place(aside, 0, name)

    def _recover(self, parent: RemoteFolder) -> None:
        """Undoes what killed runs have half done, and removes their staging once it is old."""
        with suppress(PermissionError):
            for staging in filter(self._any_staging.fullmatch, parent.names()):
                if self._restore(parent, staging) and staging != self._beside:
                    touched = (found := parent.status(staging)) and found.mtime_ns
                    if touched and time.time() - touched / 1e9 > ABANDONED_SECONDS:
                        parent.delete_folder(staging)

    def _restore(self, parent: RemoteFolder, staging: str) -> bool:
        """Puts back the old output of a run that is between its two renames.

        That is safe even if the run is alive: its second rename then fails, and it starts over.
        Returns False if the staging folder still has an output that was never replaced.
        """
        old = f"{staging}/old/{self._output}"
        if parent.status(old) and parent.status(f"{staging}/new"):
            try:
                with suppress(FileNotFoundError):  # Another run has put it back.
                    parent.rename(old, self._output)
            except FileExistsError:
                return False
        return True


def _renamed(parent: RemoteFolder, source: str, target: str) -> bool:
    """Renames a folder. Returns False if the NameNode does not allow that."""
    try:
        parent.rename(source, target)
    except OSError as error:
        if is_transient(error) or isinstance(error, FileNotFoundError):
            raise
        return False
    return True


def _versions(files: Mapping[str, FileStatus]) -> dict[str, tuple[int | None, int | None]]:
    return {name: (at.size, at.mtime_ns) for name, at in files.items() if not is_private(name)}
