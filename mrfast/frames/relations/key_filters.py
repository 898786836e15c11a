"""Key filters: the keys of a join's smaller side drop rows of the other side where it is read.

The smaller side runs first, and is stored. One task makes a KeySet of each of its key columns.
The tasks of the other side read those sets, and test their rows before they decode, shuffle or
aggregate them. A filter only saves work: the join itself drops any row that it lets through.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import MB, task
from mrfast.frames.kernels.key_set import KeySet
from mrfast.frames.kernels.vectors import column_as_array
from mrfast.frames.operators.batches import narrowed, record_batch
from mrfast.frames.operators.lazy import RowTest
from mrfast.frames.relations.basic import Batches, Planned, Relation
from mrfast.frames.relations.sizing import in_larger_tasks
from mrfast.frames.relations.streams import (
    LazyTables,
    StoredTables,
    Tables,
    record_batches,
    table_step,
)
from mrfast.frames.relations.wording import worded
from mrfast.kernels.memory.column import Column
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Demand, Node, coalesced
from mrfast.plan.operators import Operator
from mrfast.plan.storing import Stored, store
from mrfast.plan.streams import Stream
from mrfast.shuffle.fetch import fetch_rows

KEY_TYPES = (pa.int32(), pa.int64(), pa.date32())

_SETS = pa.schema({"content": pa.large_binary()})
_SHARE_OF_MEMORY = 32  # A set takes at most this fraction of a task's memory.
_BLOOM_BYTES_PER_KEY = 2
_SMALL_BITMAP = 1 * MB


@dataclass(frozen=True, kw_only=True)
class KeyedSide(Flow):
    """The flow of a KeySource that has been run."""

    stored: Stored
    sets: Stored | None
    """Its one block has a row for each key column. It is None if there were too many keys."""


class KeySource(Relation):
    """The side of a join whose `keys` filter the other side. Its rows are those of its input.

    If it turns out to have more than `most_rows`, a filter would drop too little, and none is made.
    """

    def __init__(self, source: Relation, keys: Sequence[str], most_rows: float) -> None:
        self.inputs, self.schema, self.keys = (source,), source.schema, keys
        self.most_rows = most_rows
        self.keyed_by, self.is_selective = source.keyed_by, source.is_selective

    def lower(self, *parents: Node) -> Node:
        label = worded(f"store, and collect the keys({', '.join(self.keys)})", self)
        return Planned(parents, label, partial(_collected, self))


class KeyTest(NamedTuple):
    """Says that a column is of use only where it is among the values of `source.keys[place]`."""

    column: str
    source: KeySource
    place: int


class KeyFilter(Relation):
    """Drops most of the rows that fail the tests."""

    is_selective = True

    def __init__(self, source: Relation, tests: Sequence[KeyTest]) -> None:
        self.inputs, self.tests = (source, *(test.source for test in tests)), tests
        self.schema, self.keyed_by = source.schema, source.keyed_by

    def lower(self, *parents: Node) -> Node:
        terms = (f"{test.column} in {test.source.keys[test.place]}" for test in self.tests)
        label = worded(f"key filter({', '.join(terms)})", self)
        columns = [(test.column, test.place) for test in self.tests]
        return Planned(parents, label, partial(_filtering, self.schema, columns), Demand.AS_READ)


def _collected(side: KeySource, runner: Runner, flow: Flow) -> Flow:
    """Runs the side. One that is already known to be large is left as it is."""
    is_large = not side.is_selective and flow.nbytes > runner.tuning.broadcast_bytes
    if is_large or not runner.tuning.table_fast_paths:
        return flow
    stored, sets = store(runner, flow, "stored"), None
    # The task holds all the keys, since it must know their range before it can add any.
    if sum(stored.counts) <= min(side.most_rows, runner.task_memory // 2 // (8 * len(side.keys))):
        collect = partial(_key_sets, side.keys, runner.task_memory // _SHARE_OF_MEMORY)
        sets = store(runner, coalesced(stored.flow, 1).then(table_step("", collect)), "keys")
    reread = replace(stored.flow, inputs=stored.flow.inputs.union([sets.stage] if sets else []))
    return KeyedSide(**vars(reread), stored=stored, sets=sets)


def _key_sets(keys: Sequence[str], room: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    columns: dict[str, list[pa.Array]] = {key: [] for key in keys}
    for batch in batches:
        for key, chunks in columns.items():
            # A copy lets go of the batch's other columns, which share one buffer with it.
            values = pa.concat_arrays([batch.column(key)])
            chunks.append(values.view(pa.int32()) if values.type == pa.date32() else values)
    for key in keys:
        yield _key_set(pa.chunked_array(columns[key] or [pa.nulls(0, pa.int64())]), room)


def _key_set(keys: pa.ChunkedArray, room: int) -> pa.RecordBatch:
    """A bitmap if that is small, or else a Bloom filter, as a row of `_SETS`."""
    least, greatest = (end.as_py() or 0 for end in pc.min_max(keys).values())
    nbytes, bloom_bytes = (greatest - least) // 8, _BLOOM_BYTES_PER_KEY * len(keys)
    if nbytes > min(room, max(_SMALL_BITMAP, 4 * bloom_bytes)):
        nbytes = min(room, bloom_bytes)
    found = KeySet.empty(least, greatest, nbytes)
    for chunk in keys.chunks:
        found.add(chunk)
    return record_batch([column_as_array(Column.single(found.content))], _SETS, 1)


def _filtering(
    schema: pa.Schema, columns: Sequence[tuple[str, int]], runner: Runner, flow: Flow, *sides: Flow
) -> Flow:
    tests, sizes = [], {}
    for (name, place), side in zip(columns, sides, strict=True):
        if isinstance(side, KeyedSide) and side.sets:
            tests.append(
                RowTest(narrowed(schema, [name]), _InKeySet(side.sets.stage.number, place))
            )
            sizes[side.sets.stage] = side.sets.flow.nbytes
    if not tests:
        return flow
    step = Operator("key filter", partial(_filtered, tests, schema), Tables, keeps_keys=True)
    flow = in_larger_tasks(runner, flow.then(step), sum(sizes.values()))
    return flow.with_side_inputs(set(sizes))


def _filtered(tests: Sequence[RowTest], schema: pa.Schema, stream: Stream) -> Stream:
    if isinstance(stream, LazyTables):
        return stream.where(tests, schema)
    return LazyTables(record_batches(stream), tests, schema)


@dataclass
class _InKeySet:
    """Tests a column against one of a stage's sets, which each task reads once."""

    stage: int
    place: int

    def __call__(self, batch: pa.RecordBatch) -> pa.Array:
        return self._keys.mask(batch.column(0))

    @cached_property
    def _keys(self) -> KeySet:
        batches = record_batches(StoredTables(fetch_rows(task().segments(self.stage))))
        return KeySet(pa.Table.from_batches(batches)["content"][self.place].as_buffer())

    def __reduce__(self) -> tuple[object, ...]:
        return _InKeySet, (self.stage, self.place)
