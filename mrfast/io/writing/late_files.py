"""Saves what other tools change in a local output while it is being swapped for a new one.

They take no lock, so a file can arrive after the commit's last look. It then lies in the old
folder, which is about to be deleted. So the commit first lists every file that it knows of:

    STAGING/swap.json    {"version": 1, "output": NAME, "old": [...], "new": [...]}

Each entry is a file's path, size and time. Only those are deleted. Any other file is moved into
the new output, as if it had arrived just after the swap. If the run is killed, the next does that.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from mrfast.io.writing.local_folders import make_writable
from mrfast.io.writing.replacing import MARKERS

_RECORD = "swap.json"
_STEM = re.compile(r"\.*[^.]*")

FileVersion = tuple[str, int, int]


def versions(folder: str, names: Iterable[str]) -> list[FileVersion]:
    """Identifies files in a way that their links and copies share."""
    statuses = ((name, os.lstat(os.path.join(folder, name))) for name in names)
    return [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]


def record(staging: str, output: str, old: list[FileVersion], new: list[FileVersion]) -> None:
    """Notes the files of both folders, before they are swapped."""
    content = {"version": 1, "output": os.path.basename(output), "old": old, "new": new}
    with open(os.path.join(staging, _RECORD), "w") as file:
        file.write(json.dumps(content))


def repeat_deletions(old: str, output: str, kept: Iterable[str]) -> None:
    """Deletes the kept files that another tool had deleted or renamed in the old folder."""
    for name in kept:
        if not os.path.lexists(os.path.join(old, name)):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(output, name))


def rescue(staging: str) -> None:
    """Empties the folders that a swap has left in `staging`, keeping the files that came late."""
    try:
        with open(os.path.join(staging, _RECORD)) as file:
            noted = json.load(file)
    except (FileNotFoundError, ValueError):  # The swap was not begun.
        return
    name, parent = os.path.basename(noted["output"]), os.path.dirname(staging)
    if os.path.isdir(output := os.path.join(parent, name)):
        old, new = (set(map(tuple, noted[side])) for side in ("old", "new"))
        late = (entry for entry in os.listdir(staging) if entry.startswith("late"))
        for folder in ("new", f"old/{name}", *late):
            if os.path.isdir(retired := os.path.join(staging, folder)):
                _Rescue(retired, output, old, new).empty("")


class _Rescue:
    """Empties one retired folder."""

    def __init__(
        self, retired: str, output: str, old: set[FileVersion], new: set[FileVersion]
    ) -> None:
        self._retired, self._output, self._old, self._new = retired, output, old, new

    def empty(self, relative: str) -> None:
        """Removes a subfolder. A tool that has it as its working folder may still be writing."""
        make_writable(folder := os.path.join(self._retired, relative))
        seen: set[str] = set()
        while True:
            fresh = [entry for entry in os.scandir(folder) if entry.name not in seen]
            for entry in fresh:
                seen.add(entry.name)
                settle = self.empty if entry.is_dir(follow_symlinks=False) else self._settle
                with suppress(FileNotFoundError):
                    settle(os.path.join(relative, entry.name))
            try:
                return os.rmdir(folder)
            except OSError:
                if not fresh:  # What is left is known, and may not be deleted.
                    return None

    def _settle(self, name: str) -> None:
        source, target = os.path.join(self._retired, name), os.path.join(self._output, name)
        (version,) = versions(self._retired, [name])
        is_known = version in self._old or version in self._new or name in MARKERS
        if not is_known and os.path.lexists(target):
            if os.path.samestat(os.lstat(source), os.lstat(target)):
                is_known = True  # It is a kept file that has grown.
            elif not self._old.issuperset(versions(self._output, [name])):
                # Only the link to an earlier version may be replaced. Here, both files are new.
                folder, base = os.path.split(target)
                mark = os.urandom(4).hex()
                target = os.path.join(folder, _STEM.sub(rf"\g<0>-{mark}", base, count=1))
        if is_known:
            with suppress(PermissionError):
                os.unlink(source)
        else:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.rename(source, target)
