"""Decides what a commit may delete, on any file system, from the names of the files alone."""

import json
import posixpath
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from mrfast.errors import OutputError
from mrfast.io.locations import is_hidden

SUCCESS = "_SUCCESS"
INCOMPLETE = "_INCOMPLETE"
"""Stands in for _SUCCESS on an object store while parts are being moved into place."""

Overwrite = bool | Literal["partitions"]


def check_overwrite(overwrite: object, partitioned: bool) -> None:
    if not isinstance(overwrite, bool) and overwrite != "partitions":
        raise TypeError(f"overwrite must be True, False or 'partitions', not {overwrite!r}")
    if overwrite == "partitions" and not partitioned:
        raise ValueError("overwrite='partitions' needs partition_by")


@dataclass(frozen=True)
class Replacement:
    """Paths are relative to the output folder."""

    output: str
    overwrite: Overwrite

    def check(self, existing: Collection[str] | None) -> None:
        """For an output that exists: the files in it, or None if it is not a folder."""
        if not self.overwrite:
            raise OutputError(
                f"the output {self.output!r} already exists; "
                "overwrite=True (--overwrite) replaces it"
            )
        if existing is None:
            raise OutputError(
                f"{self.output!r} is not a job's output folder, so it is not replaced"
            )
        marked = SUCCESS in existing or INCOMPLETE in existing
        for path in existing:
            if not (marked and _is_written_by_jobs(posixpath.basename(path))):
                raise OutputError(
                    f"{self.output!r} holds {path!r}, which is not a job's output, "
                    "so it is not replaced"
                )

    def kept(self, existing: Collection[str], parts: Collection[str]) -> list[str]:
        """The files that outlive a commit of these parts: those of the folders it leaves alone."""
        written = set(map(posixpath.dirname, parts))
        held = {posixpath.dirname(path) for path in existing if not is_hidden(path)}
        others = held - written
        if self.overwrite != "partitions":
            if lost := sorted(others - {""}):
                more = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
                raise OutputError(
                    f"overwrite=True would erase {lost[0]!r}{more} from {self.output!r}, which "
                    "this job does not write; overwrite='partitions' keeps other partitions, "
                    "or delete the output first"
                )
            return []
        layouts = set(map(_columns_of, written))
        for folder in sorted(others) if layouts else ():
            if not folder or _columns_of(folder) not in layouts:
                raise OutputError(
                    f"{self.output!r} is not partitioned as this job's output is: it holds "
                    f"{folder or 'parts outside any folder'!r}, and the job writes {min(written)!r}"
                )
        return [
            path
            for path in existing
            if posixpath.dirname(path) in others and path not in (SUCCESS, INCOMPLETE)
        ]


def success_content(old: bytes, note: Any, parts: Collection[str], kept: Collection[str]) -> bytes:
    """Each folder of an output keeps the note of the job that wrote it. Text jobs leave none."""
    surviving = set(map(posixpath.dirname, kept))
    try:
        notes = [(n, [f for f in folders if f in surviving]) for n, folders in parse_notes(old)]
    except (ValueError, TypeError):
        raise OutputError(
            f"the output's {SUCCESS} is damaged, so nothing is replaced; restore it, or empty it "
            f"to have the types of kept partitions such as {min(surviving)!r} inferred"
        ) from None
    written = sorted(set(map(posixpath.dirname, parts)))
    alike = [folder for earlier, folders in notes if earlier == note for folder in folders]
    notes = [(earlier, folders) for earlier, folders in notes if folders and earlier != note]
    if note is not None and (alike or written or not notes):
        notes.append((note, sorted(alike + written)))
    return json.dumps({"mrfast": notes}).encode() if notes else b""


def parse_notes(success: bytes) -> list[tuple[Any, list[str]]]:
    """Other engines write nothing in _SUCCESS, or JSON of their own."""
    return list(json.loads(success)["mrfast"]) if success.startswith(b'{"mrfast":') else []


def _columns_of(folder: str) -> tuple[str, ...]:
    return tuple(name.partition("=")[0] if "=" in name else "" for name in folder.split("/"))


def _is_written_by_jobs(name: str) -> bool:
    checksum = name.startswith(".") and name.endswith(".crc")
    return checksum or name.startswith(("part-", SUCCESS, INCOMPLETE, "_SKIPPED", ".DS_Store"))
