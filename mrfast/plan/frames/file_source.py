"""A Frame's source in table files: one schema for them all, and their key=value folders."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.context import task
from mrfast.errors import InputError
from mrfast.io import splits
from mrfast.io.listing import InputFile, search
from mrfast.io.spool import SavedStream
from mrfast.io.tables.cells import Guess, Spelling, strings
from mrfast.io.tables.folders import values_in
from mrfast.io.tables.format import Prune, TableFormat, Wanted, misfit, spread, unexpected
from mrfast.io.tables.notes import Note, Notes
from mrfast.plan.flow import Runner
from mrfast.plan.frames import schemas
from mrfast.plan.frames.expressions import Expr
from mrfast.plan.frames.pruning import may_pass
from mrfast.plan.frames.source import Parts
from mrfast.plan.sources import describe_read, task_count

_IN_FOLDERS = Spelling(missing=())


class Listed(NamedTuple):
    file: InputFile
    note: Note | None
    keys: Mapping[str, str | None]
    """From the names of its folders."""


class FileSource:
    """The schema is settled when this is made. The files are listed again for each job."""

    def __init__(
        self,
        format: TableFormat,
        names: tuple[str, ...],
        columns: Sequence[str] | None,
        declared: schemas.SchemaLike | None,
        infer_all: bool,
        temp_dir: Callable[[], str],
    ) -> None:
        self.label = describe_read(f"read_{format.name}", names)
        self._format, self._names, self.columnar = format, names, format.columnar
        self._saved = cache(lambda stream: SavedStream(stream, temp_dir()))
        given = schemas.plain_schema({} if declared is None else declared)
        listed = self._list()
        found = self._infer(listed, given, infer_all)
        if isinstance(declared, pa.Schema):
            mistaken = set(given.names).isdisjoint(found.names)
        else:
            mistaken = format.lists_columns and (infer_all or len(listed) <= format.sampled_files)
        if mistaken and len(found):
            schemas.check_names(given.names, found)
        kinds = {field.name: field.type for schema in (found, given) for field in schema}
        self._whole = pa.schema(kinds.items())
        self._guessed = frozenset(found.names).difference(given.names)
        if columns is None and isinstance(declared, pa.Schema):
            columns = declared.names
        if columns is not None:
            schemas.check_names(columns, self._whole)
            schemas.check_unique(columns)
        self._is_open = columns is None
        self.schema = self._whole if columns is None else schemas.narrowed(self._whole, columns)

    def input_names(self) -> Iterable[str]:
        return self._names

    def estimated_rows(self) -> float:
        return self._format.estimated_rows([item.file for item in self._list()])

    def scan(self, runner: Runner, columns: Sequence[str], predicates: Sequence[Expr]) -> Parts:
        schema = schemas.narrowed(self._whole, columns)
        listed = self._list()
        keys = self._key_columns(listed)
        chosen = _passing(len(listed), keys, predicates)
        in_files = pa.schema([field for field in self._whole if field.name not in self._only_keys])
        wanted = Wanted(
            pa.schema([field for field in schema if field.name not in self._only_keys]),
            in_files,
            self._guessed,
            frozenset(in_files.names) if self._is_open else None,
        )
        usable = [p for p in predicates if p.columns().isdisjoint(self._only_keys)]
        prune = partial(may_pass, usable, self._whole) if usable else None
        read = partial(_read, self._format, schema, wanted, prune)
        if not (files := [listed[index].file for index in chosen]):
            return Parts(read, [[]], 0)
        nbytes = self._format.decoded_size(files, wanted)
        stored = sum(map(splits.weight, files)) + splits.OPENING_COST * len(files)
        shares = self._format.share_out(files, task_count(runner, max(stored, nbytes)), prune)
        about = {listed[index].file: listed[index] for index in chosen}
        parts = [[(piece, about[piece.file]) for piece in share] for share in shares]
        return Parts(read, parts or [[]], nbytes)

    def _list(self) -> list[Listed]:
        notes, listed = Notes(self._format.follows), []
        self._empty_outputs: list[Note] = []
        for name in self._names:
            root, files = search(name)
            if not files and (note := notes.of_empty(root)):
                self._empty_outputs.append(note)
            for file in files:
                if file.size is None:
                    file = self._saved(file).file
                keys = values_in(posixpath.dirname(file.name[len(root) :]))
                listed.append(Listed(file, notes.about(file), keys))
        return listed

    def _infer(self, listed: list[Listed], given: pa.Schema, infer_all: bool) -> pa.Schema:
        kinds: dict[str, pa.DataType] = {}
        declared = set(given.names)

        def admit(source: str, fields: Iterable[pa.Field]) -> None:
            for field in fields:
                kind = pa.null() if field.name in declared else schemas.plain_type(field.type)
                try:
                    kinds[field.name] = schemas.common_type([kinds.get(field.name, kind), kind])
                except TypeError:
                    raise InputError(
                        f"{source}: column {field.name!r} is {kind}, but in other files it is "
                        f"{kinds[field.name]}; give its type with schema="
                    ) from None

        stored: set[str] = set()
        for empty in self._empty_outputs:
            admit(self.label, empty.schema)
        for file, note, keys in {(id(it.note), *it.keys): it for it in listed}.values():
            if note:
                stored.update(note.stored.names)
                above = set(note.partition_by).difference(keys)  # the folder that was named
                admit(file.name, (field for field in note.schema if field.name not in above))
        if others := [item.file for item in listed if item.note is None]:
            sample = others if infer_all else spread(others, self._format.sampled_files)
            for file, schema in self._format.infer(sample, infer_all, given):
                stored.update(schema.names)
                admit(file.name, schema)
        names = dict.fromkeys(key for item in listed for key in item.keys)
        for name in (name for name in names if name not in kinds):
            guess = Guess(_IN_FOLDERS)
            guess.see(strings({v for item in listed if (v := item.keys.get(name)) is not None}))
            kinds[name] = guess.kind
        self._only_keys = frozenset(names).difference(stored)
        return pa.schema(kinds.items())

    def _key_columns(self, listed: list[Listed]) -> pa.RecordBatch:
        """A row for each file, with the columns that only folders give."""
        known = set(self._whole.names)
        for file, _, keys in listed:
            if self._is_open and (new := keys.keys() - known):
                raise InputError(f"{file.name}: {unexpected(min(new))}")
        schema = schemas.narrowed(self._whole, sorted(self._only_keys))
        columns = [_key_values(listed, field, field.name in self._guessed) for field in schema]
        return schemas.record_batch(columns, schema, len(listed))


def _passing(count: int, keys: pa.RecordBatch, predicates: Sequence[Expr]) -> Sequence[int]:
    chosen: Sequence[int] = range(count)
    for predicate in predicates:
        if predicate.columns() <= set(keys.schema.names):
            passes = predicate.array(keys).to_pylist()
            chosen = [index for index in chosen if passes[index]]
    return chosen


def _key_values(listed: Sequence[Listed], field: pa.Field, guessed: bool) -> pa.Array:
    text = strings([item.keys.get(field.name) for item in listed])
    guessed = guessed and not any(item.note for item in listed)
    try:
        return _IN_FOLDERS.convert(text, field.type, guessed)
    except pa.ArrowInvalid:
        file, _, keys = listed[_IN_FOLDERS.first_misfit(text, field.type, guessed)]
        problem = misfit(field.name, repr(keys[field.name]), field.type, guessed)
        raise InputError(f"{file.name}: {problem}") from None


def _read(
    format: TableFormat,
    schema: pa.Schema,
    wanted: Wanted,
    prune: Prune | None,
    part: Sequence[tuple[Any, Listed]],
) -> Iterator[pa.RecordBatch]:
    for piece, listed in part:
        file, note, keys = listed
        task().file = file.name
        asked = wanted._replace(guessed=frozenset()) if note else wanted
        in_folders = [schema.field(name) for name in keys if name in schema.names]
        constants = {field.name: _key_values([listed], field, False)[0] for field in in_folders}
        for index, batch in enumerate(format.read(piece, asked, note, prune)):
            if not (index or batch.schema.equals(asked.schema)):
                _check_types(file, batch.schema, asked)
            for name in constants and constants.keys() - batch.schema.names:
                batch = batch.append_column(name, pa.repeat(constants[name], len(batch)))
            try:
                batch = schemas.conformed(batch, schema)
            except ValueError as error:
                raise InputError(f"{file.name}: {error}; check schema=") from None
            yield batch


def _check_types(file: InputFile, found: pa.Schema, wanted: Wanted) -> None:
    """A cast would turn the text 007 into 7, or drop a struct's new field."""
    for field in found:
        if field.name in wanted.guessed:
            kind = wanted.schema.field(field.name).type
            try:
                holds = schemas.common_type([kind, schemas.plain_type(field.type)]) == kind
            except TypeError:
                holds = False
            if not holds:
                raise InputError(f"{file.name}: {misfit(field.name, str(field.type), kind, True)}")
