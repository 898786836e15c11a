"""Hash aggregation of Arrow columns by key, with partial aggregation before the shuffle."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.kernels.aggregates import near_groups, one_group
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder
from mrfast.frames.operators.batches import fast_paths_allowed, record_batch, taken, weight
from mrfast.frames.operators.keyed import whole_groups
from mrfast.frames.operators.measures import Arrays, Measure
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.folding import combine, fold_bucket
from mrfast.shuffle.sorting import in_one_piece

# A hash table larger than the CPU cache is worth it only with this many rows for each group.
_ROWS_PER_GROUP = 8


class StateBatch(Batch):
    """Encoded keys, with states that are still Arrow arrays. It is small, so it is never cut."""

    values: Any

    def pieces(self, nbytes: int) -> Iterator[Batch]:
        yield self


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
        self._keys = ArrowCodec(schema.types[: len(keys)], [SortOrder()] * len(keys))
        self._inputs = [names for _, names in measures]
        self.measures = [measure for measure, _ in measures]
        self.codec = ArrowCodec([kind for measure in self.measures for kind in measure.state_kinds])
        self._bounds = list(accumulate((len(m.state_kinds) for m in self.measures), initial=0))
        self._last_groups = 0
        self._combines = all(measure.combines for measure in self.measures)
        has_integer_key = self._keys.kinds in ([pa.int32()], [pa.int64()], [pa.date32()])
        self._folds_batches = self._combines and all(m.folds_batches for m in self.measures)
        self._tries_near = self._folds_batches and has_integer_key

    def scatterable(self, nbytes: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
        """The map side: yields partial states. `nbytes` is the input size of all map tasks."""
        rest = filter(len, batches)
        if (first := next(rest, None)) is None:
            return
        rows = nbytes * len(first) // weight(first) // task().task_count
        most_groups = max(rows // _ROWS_PER_GROUP, task().tuning.bypass_rows)
        row_states = map(self._row_states, chain([first], rest))
        yield from (
            combine(self, row_states, most_groups)
            if self._combines
            else map(self.as_states, row_states)
        )

    def reduce(self, buckets: Iterable[Iterable[Batch]]) -> Iterator[pa.RecordBatch]:
        """The reduce side: merges states into results. Without keys, there is always one row."""
        reduced = chain.from_iterable(map(self._reduce_bucket, buckets))
        if self._key_names:
            return reduced
        nothing = [pa.nulls(1, kind) for kind in self._schema.types]
        return iter(list(reduced) or [record_batch(nothing, self._schema, 1)])

    def in_place(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Aggregates without a shuffle, for input that is already partitioned by the key."""
        row_states = map(self._row_states, batches)
        return self._reduce_bucket(
            row_states if self._combines else map(self.as_states, row_states)
        )

    def states(self) -> "_States":
        """Makes the empty states of one hash table."""
        return _States(self)

    def as_states(self, batch: Any) -> Batch:
        """Encodes a StateBatch's states, so that it can be shuffled without being combined."""
        return Batch(batch.keys, self.codec.encode(batch.values, len(batch)))

    def by_measure(self, states: Arrays) -> Iterator[Arrays]:
        """Splits the state columns into those of each measure."""
        return (states[start:stop] for start, stop in pairwise(self._bounds))

    def _row_states(self, batch: pa.RecordBatch) -> StateBatch:
        """Turns each row into a state of its own, as if it were a group of one row."""
        count, states = len(batch), []
        for measure, names in zip(self.measures, self._inputs, strict=True):
            states += measure.lift(list(map(batch.column, names)), count)
        keys = list(map(batch.column, self._key_names))
        # If groups can be numbered without hashing, each batch is first aggregated by itself.
        if self._folds_batches and count and not keys:
            count, states = 1, self._folded(one_group(count), 1, states)
        elif self._tries_near and fast_paths_allowed() and (near := near_groups(keys[0])):
            groups, firsts = near
            keys, count = [taken(keys[0], firsts)], len(firsts)
            states = self._folded(groups, count, states)
        return StateBatch(self._keys.encode(keys, count), states)  # type: ignore[arg-type]

    def _folded(self, groups: Indices, count: int, values: Column | Arrays) -> Arrays:
        states = self.states()
        states.update(groups, count, values)
        return states.arrays()

    def _reduce_bucket(self, bucket: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
        if self._combines and in_one_piece(bucket) is None:
            for folded in fold_bucket(self, bucket):
                for batch in folded.pieces(4 * task().batch_bytes):
                    yield self._results(batch.keys, self.codec.decode(batch.values))
            return
        for batch in whole_groups(bucket):
            # Buckets are much alike, so the last one tells how large a table to start with.
            expected = min(len(batch), self._last_groups)
            table = KeyTable(task().tuning.hash_mask, expected)
            groups = table.insert(batch.keys)
            self._last_groups = len(table)
            states = self._folded(groups, len(table), batch.values)
            yield self._results(table.finish(), states)

    def _results(self, keys: Column, states: Arrays) -> pa.RecordBatch:
        columns = self._keys.decode(keys)
        for measure, own in zip(self.measures, self.by_measure(states), strict=True):
            columns += measure.results(own)
        return record_batch(columns, self._schema, len(keys))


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
        states = self._aggregator.codec.decode(values) if isinstance(values, Column) else values
        for totals, own in zip(self._totals, self._aggregator.by_measure(states), strict=True):
            totals.update(groups, count, *own)
        self._count = count

    def arrays(self) -> Arrays:
        return [array for totals in self._totals for array in totals.finish()]

    def encoded(self) -> Column:
        return self._aggregator.codec.encode(self.arrays(), self._count)
