"""An input whose schema was inferred from a sample, and may yet prove too narrow."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import ClassVar

from mrfast.context import task
from mrfast.frames.formats.format import Evidence, UnforeseenError
from mrfast.frames.relations.basic import Scan
from mrfast.frames.relations.streams import row_count
from mrfast.frames.sources.file_source import FileSource
from mrfast.plan.nodes import Node
from mrfast.plan.streams import Stream
from mrfast.runtime import jobs

_COLUMNS_SHOWN = 3


class InferredInput:
    """The files of one reader call, their current schema, and how much of it is confirmed."""

    widenings: ClassVar[int] = 0
    """How often any input has been widened. While this is unchanged, every plan is current."""

    def __init__(self, source: FileSource) -> None:
        if source.infer_all and not source.is_exact:
            source = source.widened(_survey)
        self.source = self._first = source
        self._confirmed = set(source.final)
        self._has_all_columns = False
        self._notes = [f"{source.label}: {remark}" for remark in source.remarks.values()]

    def is_confirmed(self, columns: Collection[str], column_list: bool) -> bool:
        """Whether the whole input gives these columns their present types.

        With `column_list`, it must also be known that the input has no further columns.
        """
        source = self.source
        if source.is_exact:
            return True
        if column_list and source.is_open and source.may_lack_columns and not self._has_all_columns:
            return False
        return source.guessed.intersection(columns) <= self._confirmed

    def confirm(self, columns: Iterable[str], column_list: bool) -> None:
        """Records that a scan has read the whole input, and met nothing unforeseen."""
        self._confirmed.update(columns)
        self._has_all_columns |= column_list

    def check(self, columns: Collection[str], column_list: bool) -> bool:
        """Runs a job that confirms these columns or widens the schema. Returns whether it grew."""
        if self.is_confirmed(columns, column_list):
            return False
        # Footers are quicker to survey than to scan, but text is quicker to scan in known types.
        if self.source.columnar or _first_unforeseen(self.source, columns, column_list):
            return self.widen()
        self.confirm(columns, column_list)
        return False

    def widen(self) -> bool:
        """Infers the schema from the whole input. Returns whether it changed."""
        before, self.source = self.source, self.source.widened(_survey)
        InferredInput.widenings += 1
        changed = _changed_columns(before, self.source)
        if changed or not before.columnar:
            self._notes.append(
                f"{before.label}: the sample did not foresee every value, so the schema was "
                f"inferred from the whole input: {self._describe(changed) or 'it is unchanged'}"
            )
        return bool(changed)

    def take_notes(self) -> list[str]:
        """What has happened to the schema since the last call, for a job's report."""
        notes, self._notes = self._notes, []
        return notes

    def causes(self, failure: str) -> Iterator[str]:
        """Runs jobs to describe where the input first departs from its sample, for each column.

        If the message `failure` mentions some of the columns that changed, only those are sought.
        """
        first, changed = self._first, _changed_columns(self._first, self.source)
        for name in ([name for name in changed if name in failure] or changed)[:_COLUMNS_SHOWN]:
            is_new = name not in first.whole.names
            place = _first_unforeseen(first, [] if is_new else [name], is_new) or first.label
            yield f"{place}; in the whole input, {self._describe([name])}"

    def _describe(self, names: list[str]) -> str:
        whole, more = self.source.whole, len(names) - _COLUMNS_SHOWN
        shown = [f"column {name!r} is {whole.field(name).type}" for name in names[:_COLUMNS_SHOWN]]
        return ", ".join(shown) + (f", and {more} more changed" if more > 0 else "")


def _changed_columns(before: FileSource, after: FileSource) -> list[str]:
    kinds = {field.name: field.type for field in before.whole}
    return [field.name for field in after.whole if kinds.get(field.name) != field.type]


def _survey(node: Node) -> Iterable[Evidence]:
    return chain.from_iterable(jobs.summarise(node, "infer schema", list))


def _first_unforeseen(source: FileSource, columns: Collection[str], column_list: bool) -> str:
    """Scans the whole input. Returns what it first met that the schema does not hold, or ""."""
    source.watches_for_columns |= column_list
    scan = Scan(source, [name for name in columns if name in source.guessed])
    try:
        return next(filter(None, jobs.summarise(scan.lower(), "check schema", _unforeseen_in)), "")
    except UnforeseenError as error:  # Folders' names are checked before any task runs.
        return error.problem


def _unforeseen_in(stream: Stream) -> str:
    try:
        row_count(stream)
    except UnforeseenError as error:
        return error.problem
    finally:
        task().effects.counters.clear()  # The job that follows counts the skipped rows.
    return ""
