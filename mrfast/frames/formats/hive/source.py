"""A Frame's source in the files of a Hive table, whose columns and partitions are declared."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.errors import InputError
from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.evaluation import evaluate
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.formats.columnar import ColumnarFormat
from mrfast.frames.formats.format import Prune, TableFormat, Wanted
from mrfast.frames.formats.hive.values import converted
from mrfast.frames.operators.batches import narrowed, record_batch
from mrfast.frames.optimizer.pruning import may_pass
from mrfast.frames.sources.source import ScanParts
from mrfast.io.reading import splits
from mrfast.io.reading.listing import InputFile
from mrfast.plan.flow import Runner
from mrfast.plan.sources import task_count


class HiveSource:
    """The files that a table had at one moment.

    `stored` has the columns that are in the files. `keys` has the partition columns, with a row
    for each partition, and `files` has the files of each. A table without partitions has one.
    """

    def __init__(
        self,
        table: str,
        format: TableFormat,
        stored: pa.Schema,
        keys: pa.RecordBatch,
        files: Sequence[Sequence[InputFile]],
    ) -> None:
        self.label, self.columnar = f"scan {table}", format.columnar
        self.schema = pa.schema([*stored, *keys.schema])
        self._table, self._format, self._stored = table, format, stored
        self._keys, self._files = keys, files

    def estimated_rows(self) -> float:
        files = [file for some in self._files for file in some]
        return self._format.estimated_rows(files) if files else 0

    def input_names(self) -> Iterable[str]:
        return [file.location for some in self._files for file in some]

    def scan(self, runner: Runner, columns: Sequence[str], predicates: Sequence[Expr]) -> ScanParts:
        """Plans a read, skipping partitions and row groups in which no row can pass."""
        stored, keys = set(self._stored.names), set(self._keys.schema.names)
        chosen: Sequence[int] = range(len(self._files))
        for predicate in (p for p in predicates if keys and columns_in(p) <= keys):
            passes = evaluate(predicate, self._keys).to_pylist()
            chosen = [index for index in chosen if passes[index]]
        usable = [predicate for predicate in predicates if columns_in(predicate) <= stored]
        prune = partial(may_pass, usable, self._stored) if usable else None
        asked = narrowed(self._stored, [name for name in columns if name in stored])
        wanted = Wanted(asked, self._stored, frozenset(), None)
        read = partial(
            _read, self._table, self._format, narrowed(self.schema, columns), wanted, prune
        )
        # Two partitions may share a folder, so a file is read once for each that has it.
        owners: dict[InputFile, list[int]] = {}
        for index in chosen:
            for file in self._files[index]:
                owners.setdefault(file, []).append(index)
        if not (files := list(owners)):
            return ScanParts(read, [[]], 0)
        nbytes = self._format.decoded_size(files, wanted)
        on_disk = sum(map(splits.weight, files)) + splits.OPENING_COST * len(files)
        shares = self._format.share_out(files, task_count(runner, max(on_disk, nbytes)), prune)
        values = {name: self._keys[name] for name in columns if name in keys}
        parts = [
            [
                (piece, {name: column[index] for name, column in values.items()})
                for piece in share
                for index in owners[piece.file]
            ]
            for share in shares
        ]
        return ScanParts(read, parts or [[]], nbytes)


def _read(
    table: str,
    format: TableFormat,
    schema: pa.Schema,
    wanted: Wanted,
    prune: Prune | None,
    part: Sequence[tuple[Any, dict[str, pa.Scalar]]],
) -> Iterator[pa.RecordBatch]:
    for piece, keys in part:
        task().file = piece.file.name
        if isinstance(format, ColumnarFormat):
            batches = _read_columnar(table, format, piece, wanted, prune)
        else:
            batches = format.read(piece, wanted, None, prune)
        for batch in batches:
            columns = [
                pa.repeat(keys[name], len(batch)) if name in keys else batch[name]
                for name in schema.names
            ]
            yield record_batch(columns, schema, len(batch))


def _read_columnar(
    table: str, format: ColumnarFormat, piece: Any, wanted: Wanted, prune: Prune | None
) -> Iterator[pa.RecordBatch]:
    """Reads a piece of a file that names and types its columns, perhaps not as the table does."""
    file, found = piece.file, format.file_schema(piece.file)
    names = {name.lower(): name for name in found.names}
    if names.keys().isdisjoint(wanted.whole.names):
        raise InputError(f"{file.name} has no column of {table}; it has {', '.join(found.names)}")
    asked = narrowed(found, [names[name] for name in wanted.schema.names if name in names])
    for batch in format.read(piece, Wanted(asked, found, frozenset(), None), None, prune):
        columns = []
        for field in wanted.schema:
            values = batch[names[field.name]] if field.name in names else pa.nulls(len(batch))
            try:
                columns.append(converted(values, field.type, f"{table}.{field.name}", by_name=True))
            except (TypeError, pa.ArrowInvalid) as error:
                raise InputError(f"{file.name}: column {field.name!r}: {error}") from None
        yield record_batch(columns, wanted.schema, len(batch))
