"""The rules for changing part of a table: appending to it, or replacing some of its partitions.

The table may hold files that Hive, Spark or DuckDB wrote. They are always kept, so a partition
that has one can be appended to, but not replaced. Paths here are relative to the table's folder.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mrfast.errors import OutputError
from mrfast.io.writing.partition_folders import keys_of, partition_of
from mrfast.io.writing.replacing import (
    INCOMPLETE,
    MARKERS,
    NO_ROWS,
    PART,
    SUCCESS,
    Content,
    Extras,
    Replacement,
    has_our_name,
    holds_rows,
    old_notes,
)

# Readers of such a table take its files from this log or summary, and would never see ours.
_FILE_LISTS = ("_delta_log", ".hoodie", "_spark_metadata", "_metadata")
# Zeros before a number or at the end of a fraction, and the mark of UTC.
_NEEDLESS = re.compile(r"^0+(?=\d)|(?<=\d)(?:(\.\d*[1-9])0*|\.0+)?(?:Z|\+00)?$")
_SYNONYMS: dict[str | None, str] = {"NULL": "", "True": "true", "False": "false"}


@dataclass(frozen=True)
class TableUpdate(Replacement):
    """A Frame's write that keeps the rest of the table."""

    partition_by: tuple[str, ...]
    append: bool
    scope: Mapping[str, str | None]
    """If it is not empty, every partition that has these values is replaced, written or not."""
    partitions_read: Collection[str]
    """The table's own partitions that the job reads, and therefore may not replace."""
    check_columns: Callable[[str, Any], None]
    """Given a file and its note from _SUCCESS, if any, raises unless the new parts are like it."""

    def check(self, existing: Collection[str] | None) -> None:
        if existing is None:
            raise OutputError(f"{self.output!r} is not a folder, so it cannot hold a table")
        marked = SUCCESS in existing or INCOMPLETE in existing
        for path in existing:
            if (top := path.partition("/")[0]) in _FILE_LISTS:
                raise OutputError(
                    f"{self.output!r} lists its files in {top!r}, which mrfast does not update, "
                    "so nothing is written; write to another folder"
                )
            if not marked and PART.fullmatch(posixpath.basename(path)):
                raise self.foreign(path)  # It would count as ours once there is a _SUCCESS.
        for partition, (path, *_) in _by_partition(existing).items():
            depth = partition.count("/") + 1 if partition else 0
            if tuple(keys_of(path)) != self.partition_by or depth != len(self.partition_by):
                raise OutputError(
                    f"{self.output!r} is not partitioned as this job's output is: it holds "
                    f"{partition or 'parts outside any folder'!r}, and the job has "
                    f"partition_by={list(self.partition_by)}"
                )

    def named(self, existing: Collection[str], parts: dict[str, str]) -> dict[str, str]:
        """For an append, numbers the new parts on from the last one in each partition."""
        if not self.append:
            return parts
        held, renamed = _by_partition(existing), {}
        for partition, names in _by_partition(parts).items():
            old = list(filter(None, map(_part_name, held.get(partition, ()))))
            first = max((int(part["number"]) + 1 for part in old), default=0)
            for number, name in enumerate(names, first):
                new = _part_name(name)
                assert new is not None
                model = old[0] if old else new
                digits = len(model["number"])
                if new["extension"] != model["extension"] or number >= 10**digits:
                    raise self._unlike(posixpath.join(partition, model[0]), new["extension"])
                ending = new[0][new.end("number") :]
                final = f"part-{number:0{digits}}{ending}"
                renamed[posixpath.join(posixpath.dirname(name), final)] = parts[name]
        return renamed

    def kept(self, existing: Collection[str], parts: Collection[str]) -> list[str]:
        held, written = _by_partition(existing), _by_partition(parts)
        replaced = set() if self.append else self._replaced(held, written)
        if read := replaced.intersection(held, self.partitions_read):
            raise OutputError(
                f"the output {self.output!r} overlaps the input: the job reads {min(read)!r}, "
                "which it would also replace; filter the input by its partition columns"
            )
        erased = {path for path in existing if partition_of(path) in replaced}
        if theirs := [path for path in erased if not has_our_name(path)]:
            raise self.foreign(min(theirs))
        self.check_erasable(sorted(erased), torn=SUCCESS not in existing)
        for folder, name in map(posixpath.split, existing):
            if folder and name == SUCCESS and folder in written:
                raise OutputError(
                    f"{self.output!r} holds {folder!r}, which is another job's output, so nothing "
                    "is added to it; write to that folder itself"
                )
        return sorted(set(existing).difference(erased, MARKERS, NO_ROWS.values()))

    def extra_files(
        self, extras: Extras, old_success: bytes, parts: Collection[str], kept: Collection[str]
    ) -> dict[str, Content]:
        """Also checks that the new parts have the columns of the files that they will join."""
        held, written = _by_partition(kept), _by_partition(parts)
        notes = {p: note for note, covered in old_notes(old_success, held) for p in covered}
        theirs = [path for paths in held.values() for path in paths if not has_our_name(path)]
        samples = theirs[-1:]
        if self.append and held:
            joined = sorted(held.keys() & written.keys()) or [max(held)]
            samples += [max(held[partition], key=has_our_name) for partition in joined]

        def check(path: str) -> None:
            self.check_columns(path, notes.get(partition_of(path)) if has_our_name(path) else None)

        if parts:
            from mrfast.io.filesystems.remote import in_parallel

            in_parallel(check, dict.fromkeys(samples))
        files = extras.files(old_success, parts, [path for p in held.values() for path in p])
        if theirs and not notes:  # Another tool's _SUCCESS stays as it is.
            files[SUCCESS] = lambda: [old_success]
        return files

    def _replaced(self, held: dict[str, list[str]], written: dict[str, list[str]]) -> set[str]:
        """Returns the partitions to replace. Raises if another tool has written one of them."""
        scope = self.scope.items()
        for partition, (path, *_) in written.items():
            if not scope <= keys_of(path).items():
                raise OutputError(
                    f"the job has rows for {partition!r}, which is outside the partitions that "
                    f"overwrite={dict(scope)} replaces, so nothing is written to {self.output!r}"
                )
        # Tools spell values differently, and `month=1` beside `month=01` would double the rows.
        targets = {_loosely(keys_of(path)) for path, *_ in written.values()}
        for paths in held.values():
            if theirs := [path for path in paths if not has_our_name(path)]:
                values = _loosely(keys_of(theirs[0]))
                if values in targets or (scope and _loosely(self.scope) <= values):
                    raise self.foreign(theirs[0])
        in_scope = (p for p, (path, *_) in held.items() if scope and scope <= keys_of(path).items())
        return {*written, *in_scope}

    def _unlike(self, part: str, extension: str) -> OutputError:
        if part.endswith(extension):
            problem = "the numbers for its parts are used up; rewrite that partition in fewer parts"
        else:
            problem = f"the new parts would end in {extension}; use the same format and compression"
        return OutputError(f"cannot append to {self.output!r}: it holds {part!r}, and {problem}")


def _by_partition(paths: Iterable[str]) -> dict[str, list[str]]:
    """Groups the files that hold rows by their partition, in order."""
    groups = defaultdict(list)
    for path in sorted(paths):
        if holds_rows(path):
            groups[partition_of(path)].append(path)
    return dict(groups)


def _part_name(path: str) -> re.Match[str] | None:
    return PART.fullmatch(posixpath.basename(path))


def _loosely(keys: Mapping[str, str | None]) -> frozenset[tuple[str, str]]:
    """Partition values without the differences in how tools spell them.

    >>> sorted(_loosely({"a": "01", "b": "1.50", "c": "2024-01-02 03:04:05.000Z", "d": "NULL"}))
    [('a', '1'), ('b', '1.5'), ('c', '2024-01-02 03:04:05'), ('d', '')]
    """
    texts = {key: _SYNONYMS.get(value, value or "") for key, value in keys.items()}
    return frozenset((key, _NEEDLESS.sub(r"\1", text)) for key, text in texts.items())
