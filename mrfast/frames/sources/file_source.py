"""A Frame's source in table files: one schema for them all, and scans in that schema."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.errors import InputError
from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.evaluation import evaluate
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.formats.cells import strings
from mrfast.frames.formats.folder_types import IN_FOLDERS, key_type
from mrfast.frames.formats.format import (
    Evidence,
    Prune,
    TableFormat,
    UnforeseenError,
    Wanted,
    misfit_error,
    spread,
    unexpected_error,
)
from mrfast.frames.interchange import schemas
from mrfast.frames.operators.batches import narrowed, record_batch
from mrfast.frames.operators.lazy import ConstantColumn, LazyBatch, decoded
from mrfast.frames.optimizer.pruning import may_pass
from mrfast.frames.relations.sizing import bounded, fixed_width
from mrfast.frames.sources.file_schema import case_variants, find_schema, paths
from mrfast.frames.sources.source import ScanParts
from mrfast.frames.sources.table_files import Listed, Listing, TableFiles
from mrfast.io.reading import splits
from mrfast.io.reading.listing import InputFile
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.sources import describe_read, task_count
from mrfast.plan.streams import Objects, Stream

_source_numbers = itertools.count()

RunSurvey = Callable[[Node], Iterable[Evidence]]
"""Runs a node as a job, and gives its records in order."""


class FileSource:
    """A table in files, which are listed again for each job.

    Its schema is inferred from a sample, and never changes: `widened` makes another source.
    """

    # For checkpoints: these follow from the files, or say only how much of them has been checked.
    incidental = (
        "number",
        "watches_for_columns",
        "is_exact",
        "final",
        "remarks",
        "_saw_every_file",
        "_evidence",
        "_found",
        "_estimated_rows",
    )

    def __init__(
        self,
        format: TableFormat,
        names: tuple[str, ...],
        columns: Sequence[str] | None,
        declared: schemas.SchemaLike | None,
        infer_all: bool,
        temp_dir: Callable[[], str],
        file_column: str | None = None,
    ) -> None:
        self.label = describe_read(f"read_{format.name}", names)
        self.format, self.columnar, self.infer_all = format, format.columnar, infer_all
        self.number = next(_source_numbers)
        """Identifies the table in an UnforeseenError. Widening keeps it."""
        self.watches_for_columns = False
        """Whether even a scan of a few columns must notice one that the schema lacks."""
        self._files = TableFiles(format, names, temp_dir, file_column)
        self._declared = schemas.plain_schema({} if declared is None else declared)
        self._declares_all = isinstance(declared, pa.Schema)
        self._chosen = self._declared.names if columns is None and self._declares_all else columns
        if file_column is not None and self._chosen is not None and file_column not in self._chosen:
            self._chosen = [*self._chosen, file_column]
        schemas.check_unique(self._chosen or ())
        self._infer(self._files.listing(), None)

    @property
    def schema(self) -> pa.Schema:
        """The chosen columns. Raises if `columns` or `schema` name one that was not found."""
        found = self._found.schema
        if self._declares_all:
            mistaken = set(self._declared.names).isdisjoint(found.names)
        else:
            mistaken = self.format.lists_columns and self._saw_every_file
        if mistaken and len(found):
            schemas.check_names(self._declared.names, found)
        if self._chosen is None:
            return self.whole
        schemas.check_names(self._chosen, self.whole)
        return narrowed(self.whole, self._chosen)

    @property
    def is_open(self) -> bool:
        """Whether the table has every column of the files, rather than those the user chose."""
        return self._chosen is None

    @property
    def may_lack_columns(self) -> bool:
        """Whether the files may have a column that the schema does not."""
        saw_every_header = self.format.lists_columns and self._saw_every_file
        return not (self.is_exact or saw_every_header or self.format.same_columns)

    def widened(self, run: RunSurvey) -> FileSource:
        """The same table, with a schema that is inferred from all of its files as they now are."""
        wider = copy.copy(self)
        wider._infer(self._files.listing(), run)
        return wider

    def input_names(self) -> Iterable[str]:
        return self._files.names

    def estimated_rows(self) -> float:
        """Judges by the files that there were when the schema was inferred."""
        return self._estimated_rows()

    def may_skip_rows(self, predicates: Sequence[Expr]) -> bool:
        """Whether a scan with these predicates may leave files or row groups unread."""
        in_folders = self._found.only_in_folders
        return any(self.columnar or columns_in(p) <= in_folders for p in predicates)

    def scan(self, runner: Runner, columns: Sequence[str], predicates: Sequence[Expr]) -> ScanParts:
        """Plans a read, skipping folders and row groups in which no row can pass."""
        schema = narrowed(self.whole, columns)
        listed = self._files.listing_for(runner).items
        chosen = self._chosen_files(listed, predicates)
        wanted = self._wanted(schema)
        usable = [p for p in predicates if columns_in(p).isdisjoint(self._found.only_in_folders)]
        tested = narrowed(self.whole, sorted(columns_in(*usable)))
        prune = partial(may_pass, usable, tested) if usable else None
        read = partial(_read, self.number, self.format, schema, wanted, prune)
        if not (files := [listed[index].file for index in chosen]):
            return ScanParts(read, [[]], 0)
        nbytes = self.format.decoded_size(files, wanted)
        tasks = task_count(runner, max(_stored_size(files), nbytes))
        shares = self.format.share_out(files, tasks, prune)
        about = {listed[index].file: listed[index] for index in chosen}
        parts = [[(piece, about[piece.file]) for piece in share] for share in shares]
        return ScanParts(read, parts or [[]], nbytes, self.format.is_lazy)

    def files_passing(self, predicates: Sequence[Expr]) -> list[InputFile]:
        """The files that a scan would read now, judging by their folders."""
        listed = self._files.listing().items
        return [listed[index].file for index in self._chosen_files(listed, predicates)]

    def _chosen_files(self, listed: list[Listed], predicates: Sequence[Expr]) -> Sequence[int]:
        try:
            return _passing(len(listed), self._key_columns(listed), predicates)
        except UnforeseenError as error:
            error.source = self.number
            raise

    def _infer(self, listing: Listing, run: RunSurvey | None) -> None:
        """Infers the schema from a sample or, given a way to `run` jobs, from all the files."""
        self._estimated_rows = cache(partial(self.format.estimated_rows, listing.files))
        files = listing.without_notes
        sample = spread(files, self.format.sampled_files)
        self._evidence = self.format.sample(sample, self._declared) if files else None
        self._saw_every_file = len(sample) == len(files)
        self.is_exact = not files or (self._saw_every_file and self.format.sample_is_whole(sample))
        """Whether the schema is that of the whole input."""
        if run and self._evidence and not self.is_exact:
            for evidence in run(_SurveyNode(self, files, self._declared)):
                self._evidence.merge(evidence)
            self.is_exact = self._saw_every_file = True
        self._found = find_schema(
            self.label, listing, self._evidence, self._declared, self._files.file_column
        )
        found = self._found.schema
        self.whole = pa.schema({f.name: f.type for f in (*found, *self._declared)}.items())
        """Every column, whether or not the user chose it."""
        self.guessed = frozenset(found.names).difference(
            self._declared.names, [self._files.file_column]
        )
        self.final = self.format.final_columns(self._evidence) if self._evidence else []
        self.remarks = self.format.remarks(self._evidence) if self._evidence else {}
        self._check_case(listing)

    def _check_case(self, listing: Listing) -> None:
        """Refuses `Amount` in one file and `amount` in another: each would be partly null."""
        named = {(name,) for name in (*self._declared.names, *(self._chosen or ()))}
        for variants in case_variants(self.whole):
            is_read = self._chosen is None or any(path[:1] in named for path in variants)
            if is_read and not variants <= named and not self._some_file_has(variants, listing):
                first, second, *_ = sorted(".".join(path) for path in variants)
                raise InputError(
                    f"{self.label}: the columns {first!r} and {second!r} differ only in case, and "
                    "no file has both; name both in columns= or schema= to read them as two, "
                    "then combine them with fill_null"
                )

    def _some_file_has(self, wanted: set[tuple[str, ...]], listing: Listing) -> bool:
        files = listing.without_notes
        notes = [
            *listing.empty_outputs,
            *(item.metadata for item in listing.items if item.metadata),
        ]
        if self.columnar or len(files) <= 1:  # Then the evidence is already file by file.
            seen: Iterable[Evidence | None] = [self._evidence]
        else:
            sample = spread(files, self.format.sampled_files)
            seen = (self.format.sample([file], self._declared) for file in sample)
        in_files = (schema for evidence in seen if evidence for _, schema in evidence.schemas())
        candidates = itertools.chain((metadata.schema for metadata in notes), in_files)
        in_folders = {(name,) for name in self._found.only_in_folders}
        return any(wanted <= in_folders.union(paths(schema)) for schema in candidates)

    def _wanted(self, schema: pa.Schema) -> Wanted:
        in_folders = self._found.only_in_folders
        stored, asked = (
            pa.schema([f for f in each if f.name not in in_folders]) if in_folders else each
            for each in (self.whole, schema)
        )
        # Looking for new keys in JSON means parsing every column, so a narrow scan avoids it.
        watches = self.format.lists_columns or self.watches_for_columns or len(asked) == len(stored)
        known = frozenset(stored.names) if self.is_open and watches else None
        evidence = None if self.columnar else self._evidence
        return Wanted(asked, stored, self.guessed, known, evidence, self.is_exact)

    def _key_columns(self, listed: list[Listed]) -> pa.RecordBatch:
        """A row for each file, with the columns that only folders give."""
        known = set(self.whole.names)
        for file, _, keys in listed:
            if self.is_open and (new := keys.keys() - known):
                raise unexpected_error(file.name, min(new))
        schema = narrowed(self.whole, sorted(self._found.only_in_folders))
        columns = [_key_values(listed, field, field.name in self.guessed) for field in schema]
        return record_batch(columns, schema, len(listed))


class _SurveyNode(Node):
    """Each task gives one record: the evidence of its share of the files."""

    def __init__(self, source: FileSource, files: list[InputFile], declared: pa.Schema) -> None:
        self.label, self._format = source.label, source.format
        self._files, self._declared = files, declared

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        nbytes = _stored_size(self._files)
        shares = self._format.share_out(self._files, task_count(runner, nbytes), None)
        survey = partial(_survey, self._format, self._declared)
        return Flow.reading(survey, shares or [[]], Objects, nbytes, self.label)


def _survey(format: TableFormat, declared: pa.Schema, pieces: Sequence[Any]) -> Stream:
    return Objects([format.survey(pieces, declared)] if pieces else [])


def _stored_size(files: Sequence[InputFile]) -> int:
    return sum(map(splits.weight, files)) + splits.OPENING_COST * len(files)


def _passing(count: int, keys: pa.RecordBatch, predicates: Sequence[Expr]) -> Sequence[int]:
    """The indices of the files whose folder values pass the predicates."""
    chosen: Sequence[int] = range(count)
    for predicate in predicates:
        if columns_in(predicate) <= set(keys.schema.names):
            passes = evaluate(predicate, keys).to_pylist()
            chosen = [index for index in chosen if passes[index]]
    return chosen


def _key_values(listed: Sequence[Listed], field: pa.Field, guessed: bool) -> pa.Array:
    """Each file's value of one key=value folder, converted to the column's type."""
    text = strings([item.keys.get(field.name) for item in listed])
    guessed = guessed and not any(item.metadata for item in listed)
    try:
        values = IN_FOLDERS.convert(text, field.type, guessed)
    except pa.ArrowInvalid:
        file, _, keys = listed[IN_FOLDERS.first_misfit(text, field.type, guessed)]
        value = repr(keys[field.name])
        raise misfit_error(file.name, field.name, value, field.type, guessed) from None
    is_typed = guessed and field.type != pa.string() and text.null_count < len(text)
    if is_typed and key_type(text.drop_null().unique().to_pylist()) == pa.string():
        raise UnforeseenError(f"a new folder of column {field.name!r} is not plainly {field.type}")
    return values


def _read(
    source: int,
    format: TableFormat,
    schema: pa.Schema,
    wanted: Wanted,
    prune: Prune | None,
    part: Sequence[tuple[Any, Listed]],
) -> Iterator[pa.RecordBatch | LazyBatch]:
    as_noted = wanted._replace(guessed=frozenset())
    try:
        for piece, listed in part:
            task().file = listed.file.name
            asked = as_noted if listed.metadata else wanted
            batches = format.read_lazily(piece, asked, listed.metadata, prune)
            yield from _conformed(batches, listed, schema, asked)
    except UnforeseenError as error:
        error.source = source
        raise


def _conformed(
    batches: Iterable[pa.RecordBatch | LazyBatch], listed: Listed, schema: pa.Schema, wanted: Wanted
) -> Iterator[pa.RecordBatch | LazyBatch]:
    """One file's batches in the scan's schema, with the columns that its folders give."""
    in_folders = [schema.field(name) for name in listed.keys if name in schema.names]
    constants = {field.name: _key_values([listed], field, False) for field in in_folders}
    for index, batch in enumerate(batches):
        if not (index or batch.schema.equals(wanted.schema)):
            _check_types(listed.file, batch.schema, wanted)
        if batch.schema.equals(schema):
            yield batch
            continue
        lacking = [field for field in schema if batch.schema.get_field_index(field.name) < 0]
        if isinstance(batch, LazyBatch) and all(schema.field(f.name) == f for f in batch.schema):
            added = {
                f.name: ConstantColumn(constants.get(f.name, pa.nulls(1, f.type))) for f in lacking
            }
            yield LazyBatch(schema, {**batch.columns, **added}, len(batch), batch.nbytes)
            continue
        # A file of a few narrow columns may be given many more: nulls, and its folders' values.
        row_bytes = sum(
            fixed_width(f.type) or 4 + len(listed.keys.get(f.name) or "") for f in lacking
        )
        for piece in bounded(decoded([batch]), partial(_added_bytes, row_bytes)):
            for name in (field.name for field in lacking if field.name in constants):
                piece = piece.append_column(name, pa.repeat(constants[name][0], len(piece)))
            try:
                piece = schemas.conformed(piece, schema)
            except ValueError as error:
                raise InputError(f"{listed.file.name}: {error}; check schema=") from None
            yield piece


def _added_bytes(row_bytes: int, batch: pa.RecordBatch) -> int:
    return row_bytes * len(batch)


def _check_types(file: InputFile, found: pa.Schema, wanted: Wanted) -> None:
    """Refuses types that the schema does not hold: a cast would turn the text 007 into 7."""
    for field in found:
        if field.name in wanted.guessed:
            kind = wanted.schema.field(field.name).type
            try:
                holds = schemas.common_type([kind, schemas.plain_type(field.type)]) == kind
            except TypeError:
                holds = False
            if not holds:
                raise misfit_error(file.name, field.name, str(field.type), kind, True)
