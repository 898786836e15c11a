"""Hash aggregation of Arrow columns by key, with partial aggregation before the shuffle."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

import pyarrow as pa

from mrfast.context import MB, task
from mrfast.frames.kernels.aggregates import one_group
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder, is_kept_by_key
from mrfast.frames.operators.batches import (
    MOST_PENDING,
    fast_paths_allowed,
    record_batch,
    sliced,
    taken,
    weight,
)
from mrfast.frames.operators.keyed import ColumnBatch, RowCodec, whole_groups
from mrfast.frames.operators.measures import Arrays, Measure
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column, Indices
from mrfast.shuffle.folding import combine, fold_bucket
from mrfast.shuffle.scatter import ROW_OVERHEAD
from mrfast.shuffle.sorting import in_one_piece

# A hash table larger than the CPU cache is worth it only with this many rows for each group.
_ROWS_PER_GROUP = 8
# A batch with fewer rows for each group was not worth aggregating, so the next ones are passed on.
_ROWS_PER_BATCH_GROUP = 2
_PAUSED_BATCHES = 63
_ROWS_PER_KNOWN_GROUP = 4


class _StateBatch(ColumnBatch):
    """Keys and their states, for a FoldTable. It takes the states as Arrow arrays."""

    @property
    def values(self) -> Any:  # type: ignore[override]
        return self.columns[len(self.codec.orders) :]


class Aggregator:
    """Runs one GROUP BY. Its output has the key columns, then the results of each measure.

    Each measure comes with the names of the columns that it reads.
    """

    def __init__(
        self,
        keys: Sequence[str],
        measures: Sequence[tuple[Measure, Sequence[str]]],
        schema: pa.Schema,
    ) -> None:
        self._key_names, self._schema = keys, schema
        self._inputs = [names for _, names in measures]
        self.measures = [measure for measure, _ in measures]
        self.state_kinds = [kind for measure in self.measures for kind in measure.state_kinds]
        kinds = [*schema.types[: len(keys)], *self.state_kinds]
        names = list(map(str, range(len(kinds))))
        carried = pa.schema(zip(names, kinds, strict=True))
        self.codec = RowCodec(carried, names[: len(keys)], names=names[len(keys) :])
        """The shuffle carries the keys, and then the states."""
        self._bounds = list(accumulate((len(m.state_kinds) for m in self.measures), initial=0))
        self._last_groups = 0
        self._combines = all(measure.combines for measure in self.measures)
        self._folds_batches = self._combines and all(m.folds_batches for m in self.measures)

    @cached_property
    def state_codec(self) -> ArrowCodec:
        return ArrowCodec(self.state_kinds)

    def scatterable(self, nbytes: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
        """The map side: yields partial states. `nbytes` is the input size of all map tasks."""
        rest = filter(len, batches)
        if (first := next(rest, None)) is None:
            return
        rows = nbytes * len(first) // weight(first) // task().task_count
        most_groups = max(rows // _ROWS_PER_GROUP, task().tuning.bypass_rows)
        states = self._partial_states(chain([first], rest))
        if self._folds_batches and fast_paths_allowed():
            yield from combine(self, states, most_groups, _FoldedColumns(self._folded))
        elif self._combines:
            yield from combine(self, map(_for_table, states), most_groups)
        else:
            yield from states

    def reduce(self, buckets: Iterable[Iterable[Batch]]) -> Iterator[pa.RecordBatch]:
        """The reduce side: merges states into results. Without keys, there is always one row."""
        reduced = chain.from_iterable(map(self._reduce_bucket, buckets))
        if self._key_names:
            return reduced
        nothing = [pa.nulls(1, kind) for kind in self._schema.types]
        return iter(list(reduced) or [record_batch(nothing, self._schema, 1)])

    def in_place(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Aggregates without a shuffle, for input that is already partitioned by the key."""
        return self._reduce_bucket(self._partial_states(batches))

    def states(self) -> "_States":
        """Makes the empty states of one hash table."""
        return _States(self)

    def as_states(self, batch: Any) -> Batch:
        """Returns a _StateBatch's rows for the shuffle. Each of them is a state already."""
        return ColumnBatch(self.codec, batch.columns, len(batch))

    def by_measure(self, states: Arrays) -> Iterator[Arrays]:
        """Splits the state columns into those of each measure."""
        return (states[start:stop] for start, stop in pairwise(self._bounds))

    def _partial_states(self, batches: Iterable[pa.RecordBatch]) -> Iterator[ColumnBatch]:
        """Turns rows into states, and aggregates each batch by itself for as long as that pays."""
        folds = self._folds_batches and (fast_paths_allowed() or not self._key_names)
        pause = 0
        for batch in map(self._row_states, filter(len, batches)):
            if pause or not folds:
                pause = max(0, pause - 1)
                yield batch
                continue
            yield (folded := self._folded(batch))
            if self._key_names and len(folded) > len(batch) // _ROWS_PER_BATCH_GROUP:
                pause = _PAUSED_BATCHES

    def _row_states(self, batch: pa.RecordBatch) -> ColumnBatch:
        """Turns each row into a state of its own, as if it were a group of one row."""
        columns = list(map(batch.column, self._key_names))
        for measure, names in zip(self.measures, self._inputs, strict=True):
            columns += measure.lift(list(map(batch.column, names)), len(batch))
        return ColumnBatch(self.codec, columns, len(batch))

    def _folded(self, *batches: ColumnBatch) -> ColumnBatch:
        """Merges the states of each key."""
        width, bounds = len(self._key_names), list(accumulate(map(len, batches), initial=0))
        pieces = zip(*(batch.columns[:width] for batch in batches), strict=True)
        keys = [pa.concat_arrays(own) if len(own) > 1 else own[0] for own in pieces]
        if keys:
            # Batches are much alike, so the last one tells how large a table to start with.
            table = ColumnBatch(self.codec, keys, bounds[-1]).grouped(self._last_groups)
            groups, count = table.groups, len(table)
            keys, self._last_groups = [taken(key, table.firsts) for key in keys], count
        else:
            groups, count = one_group(bounds[-1]), 1
        states = self.states()
        for batch, (start, stop) in zip(batches, pairwise(bounds), strict=True):
            states.update(sliced(groups, start, stop), count, batch.columns[width:])
        return ColumnBatch(self.codec, [*keys, *states.arrays()], count)

    def _reduce_bucket(self, bucket: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
        if self._combines and in_one_piece(bucket) is None:
            for folded in fold_bucket(self, map(_for_table, bucket)):
                for batch in folded.pieces(4 * task().batch_bytes):
                    yield self._results(self.codec.as_columns(batch))
            return
        for batch in whole_groups(bucket):
            yield self._results(self._folded(self.codec.as_columns(batch)))

    def _results(self, batch: ColumnBatch) -> pa.RecordBatch:
        width = len(self._key_names)
        columns = list(map(_canonical, batch.columns[:width]))
        for measure, own in zip(self.measures, self.by_measure(batch.columns[width:]), strict=True):
            columns += measure.results(own)
        return record_batch(columns, self._schema, len(batch))


class _FoldedColumns:
    """A map-side table that encodes nothing. It lets batches gather, and folds them all at once.

    Its length and `rows` are those of the last fold.
    """

    def __init__(self, fold: Callable[..., ColumnBatch]) -> None:
        self._fold = fold
        self._batches: list[ColumnBatch] = []
        self.rows = self._groups = self._waiting = self._nbytes = 0

    def __len__(self) -> int:
        return self._groups

    def add(self, batch: ColumnBatch) -> None:
        self._batches.append(batch)
        self._waiting += len(batch)
        self._nbytes += batch.nbytes + ROW_OVERHEAD * len(batch)
        # The known groups are folded again each time, so enough new rows must share that cost.
        context, many = task(), len(self._batches) > MOST_PENDING
        due = max(_ROWS_PER_KNOWN_GROUP * self._groups, 0 if many else context.tuning.bypass_rows)
        if self._waiting >= due or self._nbytes > _room(context.memory):
            self._settle()

    def outgrows(self, memory: int) -> bool:
        return not self._waiting and self._nbytes > _room(memory) // 2

    def finish(self) -> Batch:
        if self._waiting:
            self._settle()
        self.rows = self._groups = self._nbytes = 0
        return self._batches.pop()

    def _settle(self) -> None:
        folded = self._fold(*self._batches)
        self._batches, self._groups = [folded], len(folded)
        self._nbytes = folded.nbytes + ROW_OVERHEAD * len(folded)
        self.rows, self._waiting = self.rows + self._waiting, 0


def _room(memory: int) -> int:
    """The most that is folded at once. Its strings must fit 32-bit offsets."""
    return min(memory // 6, 512 * MB)


def _for_table(batch: Any) -> _StateBatch:
    return _StateBatch(batch.codec, batch.columns, len(batch))


def _canonical(keys: pa.Array) -> pa.Array:
    """Gives a group of zeros the key 0.0, whichever of the two zeros came first."""
    if is_kept_by_key(keys.type):
        return keys
    codec = ArrowCodec([keys.type], [SortOrder()])
    return codec.decode(codec.encode([keys], len(keys)))[0]


class _States:
    """The states of all measures, in the form that `shuffle.folding` works with."""

    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator, self._count = aggregator, 0
        self._totals = [measure.totals() for measure in aggregator.measures]

    @property
    def footprint(self) -> int:
        return sum(totals.footprint for totals in self._totals)

    def measure(self) -> None:
        """Does nothing, since `footprint` is always exact."""

    def update(self, groups: Indices, count: int, values: Column | Arrays) -> None:
        codec = self._aggregator.state_codec
        states = codec.decode(values) if isinstance(values, Column) else values
        for totals, own in zip(self._totals, self._aggregator.by_measure(states), strict=True):
            totals.update(groups, count, *own)
        self._count = count

    def arrays(self) -> Arrays:
        return [array for totals in self._totals for array in totals.finish()]

    def encoded(self) -> Column:
        return self._aggregator.state_codec.encode(self.arrays(), self._count)
