"""Decides what a commit may delete and what it keeps, on any file system.

A folder may be replaced only if it is what a job leaves: `_SUCCESS` at the top, and otherwise only
files with exactly the names that mrfast gives. Paths here are relative to the output folder.
"""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from mrfast.errors import OutputError
from mrfast.io.filesystems.locations import is_hidden
from mrfast.io.writing.partition_folders import partition_of, respelled

SUCCESS = "_SUCCESS"
INCOMPLETE = "_INCOMPLETE"
"""Stands in for _SUCCESS on an object store while parts are being moved into place."""
SKIPPED = "_SKIPPED.jsonl"
NO_ROWS = {format: f"part-00000-no-rows.{format}" for format in ("parquet", "orc")}
"""By format: the part that holds a partitioned output's schema until it has a partition."""

PART = re.compile(
    r"part-(?P<number>[0-9]{5,})(-empty[01]+|-no-rows)?"
    r"(?P<extension>(\.parquet|\.orc|\.csv|\.jsonl)?(\.gz|\.bz2|\.zst|\.deflate|\.snappy|\.lz4)?)"
)
"""The whole name of any part that mrfast writes."""

MARKERS = (SUCCESS, INCOMPLETE, SKIPPED)

Overwrite = bool | Literal["partitions"]
Content = Callable[[], Iterable[bytes]]
"""A function that gives a file's bytes in pieces. It can be called again for a retry."""


class OutputExistsError(OutputError):
    """The output exists, and the job was not told to overwrite it."""


def check_overwrite(overwrite: object, partitioned: bool) -> None:
    """Validates a writer's `overwrite=`."""
    if not isinstance(overwrite, bool) and overwrite != "partitions":
        raise TypeError(f"overwrite must be True, False or 'partitions', not {overwrite!r}")
    if overwrite == "partitions" and not partitioned:
        raise ValueError("overwrite='partitions' needs partition_by")


@dataclass(frozen=True)
class Replacement:
    """The rules for writing to an output that exists."""

    output: str
    overwrite: Overwrite

    def check(self, existing: Collection[str] | None) -> None:
        """Raises unless the output may be replaced. `existing` is None if it is not a folder."""
        if not self.overwrite:
            raise OutputExistsError(
                f"the output {self.output!r} already exists; "
                "overwrite=True (--overwrite) replaces it"
            )
        if existing is None:
            raise OutputError(
                f"{self.output!r} is not a job's output folder, so it is not replaced"
            )
        marked = SUCCESS in existing or INCOMPLETE in existing
        for path in existing:
            if not (marked and has_our_name(path)):
                raise self.foreign(path)
        if self.overwrite != "partitions":
            self.check_erasable(existing, torn=SUCCESS not in existing)

    def named(self, existing: Collection[str], parts: dict[str, str]) -> dict[str, str]:
        """Given where each new part is staged, returns the same under the parts' final names."""
        return parts

    def extra_files(
        self, extras: "Extras", old_success: bytes, parts: Collection[str], kept: Collection[str]
    ) -> dict[str, Content]:
        """Returns the content of each file that is written besides the parts."""
        return extras.files(old_success, parts, kept)

    def kept(self, existing: Collection[str], parts: Collection[str]) -> list[str]:
        """Returns the existing files to keep: those of partitions that the job does not write."""
        written = set(map(partition_of, parts))
        held = {partition_of(path) for path in existing if holds_rows(path)}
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
        for partition in sorted(others) if layouts else ():
            if not partition or _columns_of(partition) not in layouts:
                raise OutputError(
                    f"{self.output!r} is not partitioned as this job's output is: it holds "
                    f"{partition or 'parts outside any folder'!r}, "
                    f"and the job writes {min(written)!r}"
                )
        kept = {path for path in existing if partition_of(path) in others}.difference(MARKERS)
        self.check_erasable(sorted(set(existing) - kept), torn=SUCCESS not in existing)
        return sorted(kept)

    def foreign(self, path: str) -> OutputError:
        """Returns the error for a file that mrfast did not write."""
        return OutputError(
            f"{self.output!r} holds {path!r}, which is not a job's output as mrfast writes it, "
            "so nothing is replaced; move that away, or delete the output first"
        )

    def check_erasable(self, files: Collection[str], torn: bool) -> None:
        """Raises if the files have mrfast's names, but cannot all come from one job.

        A job names all the parts of a partition alike. A `torn` (half-committed) output mixes two.
        """
        styles: dict[str, tuple[int, str]] = {}
        for path in files:
            folder, name = posixpath.split(path)
            if folder and name in MARKERS:
                raise OutputError(
                    f"{self.output!r} holds {folder!r}, which is another job's output, so nothing "
                    "is replaced; move that away, or delete it first"
                )
            if not torn and (part := PART.fullmatch(name)):
                style = len(part["number"]), part["extension"]
                if styles.setdefault(partition_of(path), style) != style:
                    raise self.foreign(path)


def rules_for(output: str, overwrite: Overwrite | Replacement) -> Replacement:
    """Returns the rules that a writer has made, or else those for its `overwrite=`."""
    return overwrite if isinstance(overwrite, Replacement) else Replacement(output, overwrite)


@dataclass(frozen=True)
class Extras:
    """What a commit writes besides the parts."""

    skipped: Content | None = None
    """The content of _SKIPPED.jsonl, if any record was skipped."""
    metadata: Any = None
    """What _SUCCESS is to say about the parts, as JSON values."""
    no_rows: tuple[str, bytes] | None = None
    """A name from NO_ROWS and its content, for an output that would otherwise have no part."""

    def files(
        self, old_success: bytes, parts: Collection[str], kept: Collection[str]
    ) -> dict[str, Content]:
        """Returns the content of each extra file by name, with _SUCCESS last."""
        success = _success(old_success, self.metadata, parts, kept)
        files = {SKIPPED: self.skipped} if self.skipped else {}
        if self.no_rows and not (parts or kept):
            name, content = self.no_rows
            files[name] = lambda: [content]
        return {**files, SUCCESS: lambda: [success]}


def _success(old: bytes, metadata: Any, parts: Collection[str], kept: Collection[str]) -> bytes:
    """Builds the new _SUCCESS: `metadata` for the partitions written, the old for those kept."""
    surviving = set(map(partition_of, kept))
    notes = old_notes(old, surviving)
    # A partition that is appended to keeps the note that it has, or stays without one.
    written = sorted(set(map(partition_of, parts)) - surviving)
    alike = [
        partition for earlier, covered in notes if earlier == metadata for partition in covered
    ]
    notes = [(earlier, covered) for earlier, covered in notes if covered and earlier != metadata]
    if metadata is not None and (alike or written or not (notes or surviving)):
        notes.append((metadata, sorted(alike + written)))
    return json.dumps({"mrfast": notes}).encode() if notes else b""


def old_notes(success: bytes, surviving: Collection[str]) -> list[tuple[Any, list[str]]]:
    """Returns each entry of the old _SUCCESS, with those of its partitions that survive."""
    try:
        return [(n, [p for p in covered if p in surviving]) for n, covered in parse_notes(success)]
    except (ValueError, TypeError):
        raise OutputError(
            f"the output's {SUCCESS} is damaged, so nothing is replaced; restore it, or empty it "
            f"to have the types of kept partitions such as {min(surviving, default='')!r} inferred"
        ) from None


def parse_notes(success: bytes) -> list[tuple[Any, list[str]]]:
    """Returns each metadata entry of a _SUCCESS with its partitions. Other engines write none."""
    entries = json.loads(success)["mrfast"] if success.startswith(b'{"mrfast":') else []
    return [(metadata, list(map(respelled, partitions))) for metadata, partitions in entries]


def access_models(
    existing: Iterable[str], written: Iterable[str], folders: Iterable[str]
) -> dict[str, str]:
    """Returns, for each new file and folder, the old one whose permissions it is to have.

    A file takes those of a part that it replaces. Folders come last, and the innermost first.
    """
    parts = {posixpath.dirname(p): p for p in existing if PART.fullmatch(posixpath.basename(p))}
    models = {name: part for name in written if (part := parts.get(posixpath.dirname(name)))}
    return models | {folder: folder for folder in sorted(folders, reverse=True)}


def _columns_of(partition: str) -> tuple[str, ...]:
    return tuple(name.partition("=")[0] if "=" in name else "" for name in partition.split("/"))


def holds_rows(path: str) -> bool:
    """Whether a file is neither hidden nor there only for its schema."""
    return not is_hidden(path) and path not in NO_ROWS.values()


def has_our_name(path: str) -> bool:
    """Whether mrfast could have written this file, or Hadoop (.crc) or the Finder added it."""
    folder, name = posixpath.split(path)
    if name.startswith(".") and name.endswith(".crc"):
        name = name[1:].removesuffix(".crc")
    return not is_hidden(folder) and (name in (*MARKERS, ".DS_Store") or bool(PART.fullmatch(name)))
