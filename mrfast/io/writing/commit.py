"""Makes an output folder appear whole or not at all.

A run works in a hidden staging folder beside the output, and holds a lock on it while it lives:

    .NAME.mrfast-XXXX/lock
                      attempts/   what tasks write
                      new/        the winning parts; renamed to NAME to commit
                      old/        the output being replaced, where paths cannot be swapped
                      late*/      what another tool has put in its place just then
                      swap.json   the files that may be deleted afterwards (see `late_files`)
    .NAME.mrfast-lock             held while a run starts or commits, so that runs take turns

Files that are kept are hard-linked into new/. A commit that only adds one file or one folder
renames that into the output instead, and touches nothing else.
"""

import errno
import filecmp
import glob
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from mrfast.errors import OutputError, reporting_output_errors
from mrfast.io.filesystems.locations import folders_above, locate
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.writing import late_files, local_folders, locks
from mrfast.io.writing.local_folders import copy_access, sync
from mrfast.io.writing.locks import ABANDONED_SECONDS
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.replacing import (
    SUCCESS,
    Extras,
    Overwrite,
    Replacement,
    access_models,
    rules_for,
)
from mrfast.kernels.memory.system import exchange

if TYPE_CHECKING:
    from mrfast.io.writing.remote_commit import RemoteOutput


def open_output(
    path: str, overwrite: Overwrite | Replacement, portable: bool
) -> "LocalOutput | RemoteOutput":
    """Returns the committer for a local or remote output folder."""
    if not isinstance(path := locate(path), Remote):
        return LocalOutput(path, overwrite, portable)
    from mrfast.io.writing.hdfs_commit import HdfsOutput
    from mrfast.io.writing.remote_commit import RemoteOutput

    return (HdfsOutput if path.is_hdfs else RemoteOutput)(path, overwrite)


class LocalOutput:
    """Commits a local output. Leaving this context manager removes whatever is uncommitted."""

    def __init__(
        self, path: str, overwrite: Overwrite | Replacement, portable: bool = False
    ) -> None:
        if not path:
            raise OutputError("the output path is empty")
        self.name = path
        self._path = os.path.realpath(path)
        self._replacement = rules_for(path, overwrite)
        self._portable = portable
        self._parent, name = os.path.split(self._path)
        # Truncated so that the name stays legal. Outputs that then share a prefix take turns.
        self._prefix = os.path.join(self._parent, f".{name[:48]}.mrfast-")
        self._staging = self._prefix + os.urandom(8).hex()
        self.attempts_folder = os.path.join(self._staging, "attempts")
        self._open_lock = ExitStack()

    def __enter__(self) -> "LocalOutput":
        try:
            with reporting_output_errors(self.name):
                self._refuse_mount_points()
                os.makedirs(self._parent, exist_ok=True)
                with self._turn():
                    self._sweep()
                    self._existing()
                    self._open_staging()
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

    def commit(self, parts: Iterable[PartFile], extras: Extras) -> None:
        """Builds the new output in the staging folder, and puts it in place of the old."""
        new = os.path.join(self._staging, "new")
        rules = self._replacement
        with reporting_output_errors(self.name), self._turn():
            existing = self._existing()
            staged = rules.named(existing, {name: private_path for private_path, name in parts})
            kept = rules.kept(existing, staged)
            old_success = self._success() if kept and SUCCESS in existing else b""
            extra_files = rules.extra_files(extras, old_success, staged, kept)
            only_adds = kept and {*existing, *extra_files} == {*kept, SUCCESS}
            entry = self._single_new_entry(staged) if only_adds else None
            linked = [] if entry else kept
            old_files = [] if entry else late_files.versions(self._path, existing)
            folders = sorted({"", *self._folders_for(staged, linked)})
            for folder in folders:
                os.mkdir(os.path.join(new, folder))
            for name, private_path in staged.items():
                os.rename(private_path, os.path.join(new, name))
            for name in linked:
                local_folders.link_or_copy(os.path.join(self._path, name), os.path.join(new, name))
            for name, content in extra_files.items():
                with open(os.path.join(new, name), "wb") as file:
                    file.writelines(content())
            self._keep_access(new, existing, [*staged, *extra_files], folders)
            for name in [*extra_files, *folders]:
                # An empty file needs no sync of its own: syncing its folder records it.
                if name not in extra_files or os.path.getsize(os.path.join(new, name)):
                    sync(os.path.join(new, name))
            if entry:
                self._add(new, entry)
                return
            if kept and self._existing() != existing:  # Other tools do not take our lock.
                raise OutputError(
                    f"another program changed {self.name!r} during the commit, so nothing is "
                    "written; run the job again"
                )
            if rules.overwrite and os.path.lexists(self._path):
                new_files = late_files.versions(new, [*staged, *extra_files, *linked])
                late_files.record(self._staging, self._path, old_files, new_files)
                late_files.repeat_deletions(self._swap(new), self._path, linked)
            else:
                os.rename(new, self._path)
            sync(self._parent)
            self._discard(self._staging)  # Within our turn, since it may add to the output.

    def _single_new_entry(self, parts: Iterable[str]) -> str | None:
        """Returns the one new file or folder that holds all the parts, if there is such a one."""
        entries = set()
        for name in parts:
            paths = sorted([*folders_above(name), name], key=len)
            entries.add(next(p for p in paths if not os.path.lexists(os.path.join(self._path, p))))
        if len(entries) != 1:
            return None
        changed = self._path, os.path.dirname(os.path.join(self._path, entry := entries.pop()))
        return entry if all(os.access(folder, os.W_OK) for folder in changed) else None

    def _folders_for(self, parts: Iterable[str], linked: list[str]) -> Iterator[str]:
        """Yields the folders of the new output. Hive leaves empty ones, which are partitions."""
        for name in (*parts, *linked):
            yield from folders_above(name)
        for folder in local_folders.empty_folders_below(self._path) if linked else ():
            yield from (folder, *folders_above(folder))

    def _add(self, new: str, entry: str) -> None:
        """Moves one entry of `new` into the output. A note may safely come before its partition."""
        old, success = os.path.join(self._path, SUCCESS), os.path.join(new, SUCCESS)
        if not (os.path.exists(old) and filecmp.cmp(old, success, shallow=False)):
            os.rename(success, old)
            sync(self._path)
        os.rename(os.path.join(new, entry), target := os.path.join(self._path, entry))
        sync(os.path.dirname(target))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Holds the output's lock. Concurrent commits would drop each other's partitions."""
        with locks.exclusively(self._prefix + "lock"):
            for staging in self._stagings():
                if not self._restore(staging):
                    raise OutputError(
                        f"an earlier run stopped while it replaced {self.name!r}, and another "
                        f"program has written there since; the old output is in {staging!r}: "
                        "take what you need from it, and delete it"
                    )
            yield

    def _refuse_mount_points(self) -> None:
        point = local_folders.mount_point_in(self._path) if os.path.isdir(self._path) else None
        if point == self._path:
            raise OutputError(
                f"the output {self.name!r} is a mount point, which cannot be replaced in one step; "
                f"write to a folder in it, such as {os.path.join(self.name, 'result')!r}"
            )
        if point and self._replacement.overwrite:
            raise OutputError(
                f"{self.name!r} holds the mount point {point!r}, so it is not replaced"
            )

    def _existing(self) -> list[str]:
        """Lists the files of the existing output. Raises unless they may be replaced."""
        if not os.path.lexists(self._path):
            return []
        if not self._replacement.overwrite or not os.path.isdir(self._path):
            self._replacement.check(None)
        files = dict(sorted(local_folders.entries_below(self._path)))
        self._replacement.check(files)
        for name, regular in files.items():
            if not regular:  # Jobs write no links.
                raise self._replacement.foreign(name)
        return list(files)

    def _success(self) -> bytes:
        with open(os.path.join(self._path, SUCCESS), "rb") as file:
            return file.read()

    def _open_staging(self) -> None:
        os.mkdir(self._staging)
        if os.path.isdir(self._path):  # A private output's new parts are private from the start.
            copy_access(self._path, self._staging)
            local_folders.make_writable(self._staging)
        file = self._open_lock.enter_context(locks.open_lock(os.path.join(self._staging, "lock")))
        locks.lock(file, wait=False)
        os.mkdir(self.attempts_folder)

    def _keep_access(
        self, new: str, existing: list[str], written: list[str], folders: list[str]
    ) -> None:
        """Gives folders their old permissions, and files those of the parts that they replace."""
        for name, model in access_models(existing, written, folders).items():
            if os.path.exists(old := os.path.join(self._path, model)):
                copy_access(old, os.path.join(new, name))

    def _swap(self, new: str) -> str:
        """Puts `new` in the output's place, atomically if possible. Returns where the old is."""
        if not self._portable and exchange(os.fsencode(new), os.fsencode(self._path)):
            return new
        old = os.path.join(self._staging, "old", os.path.basename(self._path))
        os.mkdir(os.path.dirname(old))
        os.rename(self._path, old)
        while True:
            try:
                os.rename(new, self._path)
                return old
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            # Another tool has made the folder anew between the two renames.
            os.rename(self._path, os.path.join(self._staging, f"late{os.urandom(4).hex()}"))

    def _leave(self) -> None:
        if self._restore(self._staging):
            self._discard(self._staging)
        self._open_lock.close()

    def _discard(self, staging: str) -> None:
        """Removes a staging folder, unless it has another tool's file that cannot be moved yet."""
        with suppress(OSError):
            late_files.rescue(staging)
            local_folders.remove_tree(staging)

    def _stagings(self) -> list[str]:
        return glob.glob(glob.escape(self._prefix) + "[0-9a-f]" * 16)

    def _restore(self, staging: str) -> bool:
        """Puts back the old output of a run that stopped between the two renames of its commit.

        Returns False if something else has taken its place.
        """
        old = os.path.join(staging, "old")
        with suppress(FileNotFoundError):
            for name in os.listdir(old) if os.path.isdir(os.path.join(staging, "new")) else ():
                home = os.path.join(self._parent, name)
                if os.path.lexists(home) and (not os.path.isdir(home) or os.listdir(home)):
                    return False
                os.rename(os.path.join(old, name), home)
        return True

    def _sweep(self) -> None:
        """Removes the staging folders of killed runs: those that are unlocked or very old."""
        for staging in self._stagings():
            with suppress(OSError), locks.open_lock(os.path.join(staging, "lock")) as file:
                age = time.time() - os.stat(staging).st_mtime
                if locks.lock(file, wait=False) or age > ABANDONED_SECONDS:
                    self._discard(staging)
