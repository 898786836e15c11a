"""Exact percentiles: ranks the distinct values of each group, without holding a group in memory.

A first aggregation leaves, for each group, a header row that counts its values, and a row for each
distinct value with its number of repeats. Sorted, those rows give each value's rank in one pass:

    tag  value  total  repeats  ->  rank  size
    0           5                         5
    1    10            3            3     5
    1    20            2            5     5

A percentile is then an ordinary aggregate: the least value whose rank is high enough.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.operators.batches import record_batch
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.relations.basic import Batches, Relation
from mrfast.frames.relations.ordering import sorted_within
from mrfast.frames.relations.partitioning import ByColumns
from mrfast.frames.relations.streams import shuffle, table_reducer
from mrfast.frames.relations.wording import worded
from mrfast.kernels.memory.batch import Batch
from mrfast.plan.nodes import Node


class Ranking(NamedTuple):
    """The names of the columns that are read, and added, to rank one column's values."""

    value: str
    total: str
    """In a header row, the number of the group's values that are not null."""
    repeats: str
    rank: str
    """Added: how many of the group's values are at most this one."""
    size: str
    """Added: the header's total, in every row of the group."""


class Ranks(Relation):
    """Adds the columns of each ranking. Column `tag` is 0 in the header rows, and only there."""

    is_costly = True

    def __init__(
        self, source: Relation, keys: Sequence[str], tag: str, rankings: Sequence[Ranking]
    ) -> None:
        self.inputs, self.keys, self.tag, self.rankings = (source,), tuple(keys), tag, rankings
        added = [pa.field(name, pa.int64()) for r in rankings for name in (r.rank, r.size)]
        self.schema = pa.schema([*source.schema, *added])
        self.keyed_by = frozenset([self.keys] if keys else [])

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        read = (name for r in self.rankings for name in (r.value, r.total, r.repeats))
        return [{*self.keys, self.tag, *read, *self.inputs[0].among(wanted)}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Ranks(inputs[0], self.keys, self.tag, self.rankings)

    def definitions(self) -> Iterable[Mapping[str, object]]:
        return ({r.rank: f"rank({r.value})", r.size: r.total} for r in self.rankings)

    def lower(self, *parents: Node) -> Node:
        codec = RowCodec(self.inputs[0].schema, self.keys)
        run = partial(_ranked, codec, self.keys, self.tag, self.rankings, self.schema)
        reducer = table_reducer(worded(f"rank values by ({', '.join(self.keys)})", self), run)
        return shuffle(parents[0], codec, ByColumns(None if self.keys else 1), reducer)


def _ranked(
    codec: RowCodec,
    keys: Sequence[str],
    tag: str,
    rankings: Sequence[Ranking],
    schema: pa.Schema,
    buckets: Iterable[Iterable[Batch]],
) -> Batches:
    order = [*keys, tag, *(ranking.value for ranking in rankings)]
    counters = list(map(_RankCounter, rankings))
    for bucket in buckets:
        for batch in filter(len, sorted_within(map(codec.decode, bucket), codec.schema, order)):
            is_header = pc.equal(batch.column(tag), 0)
            added = [column for counter in counters for column in counter.add(batch, is_header)]
            yield record_batch([*batch.columns, *added], schema, len(batch))


class _RankCounter:
    """Counts down the values of each group. It reaches zero just before the next group's header."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._remaining, self._size = ranking, 0, 0

    def add(self, batch: pa.RecordBatch, is_header: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Returns the ranks and the sizes for the next batch of sorted rows."""
        values, counts, repeats = map(batch.column, self._ranking[:3])
        steps = pc.if_else(is_header, counts, pc.if_else(values.is_valid(), pc.negate(repeats), 0))
        remaining = pc.cumulative_sum(steps, start=self._remaining)
        sizes = pc.fill_null_forward(pc.if_else(is_header, counts, None)).fill_null(self._size)
        self._remaining, self._size = remaining[-1].as_py(), sizes[-1].as_py()
        return pc.subtract(sizes, remaining), sizes
