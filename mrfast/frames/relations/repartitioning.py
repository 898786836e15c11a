"""Repartition and coalesce, and the grouping of rows by folder before a partitioned write."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

import pyarrow as pa

from mrfast.context import MB
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.interchange import schemas
from mrfast.frames.operators.batches import resized
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.operators.shuffling import ColumnSegments
from mrfast.frames.relations.basic import Batches, Pushdown, Relation
from mrfast.frames.relations.ordering import sorted_buckets, sorted_within
from mrfast.frames.relations.partitioning import ByColumns
from mrfast.frames.relations.streams import Tables, encoding, table_reducer, table_step
from mrfast.frames.relations.wording import worded
from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Apply, Coalesce, Node, coalesced
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.partitioning import ByRange, InTurn

# What one task of a partitioned write takes, before its rows are encoded and compressed.
_SMALLEST_WRITE = 1 * MB
_LARGEST_WRITE = 256 * MB


class Repartition(Relation):
    """Changes how rows are divided among partitions.

    With `shuffle` they are placed by the hash of `keys` or, without keys, round robin. Otherwise
    neighbouring partitions are joined.
    """

    def __init__(
        self, source: Relation, partitions: int | None, keys: Sequence[str], shuffle: bool
    ) -> None:
        schemas.check_keys(keys, source.schema)
        self.inputs, self.schema = (source,), source.schema
        self.partitions, self.keys, self.shuffle = partitions, keys, shuffle
        self.is_costly, self.is_selective = shuffle, source.is_selective

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{*self.keys, *wanted}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Repartition(inputs[0], self.partitions, self.keys, self.shuffle)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        return self._pushing([predicates], [])

    def lower(self, *parents: Node) -> Node:
        count = self.partitions
        if not self.shuffle:
            assert count is not None
            return Coalesce(Apply(parents[0], table_step("", iter)), count)
        codec = RowCodec(self.schema, self.keys)
        shown = ", ".join(map(str, filter(None, [count, *self.keys])))
        reducer = table_reducer(worded(f"repartition({shown})", self), partial(_decoded, codec))
        partitioning = InTurn(count) if count and not self.keys else ByColumns(count)
        keyed = Apply(parents[0], encoding(codec))
        return _RepartitionNode([keyed], partitioning, reducer, format=ColumnSegments(codec))


class _RepartitionNode(Exchange):
    """A shuffle that the user asked for, whose partitions a writer therefore keeps."""


def has_chosen_partitions(node: Node) -> bool:
    """Whether a node's partitions are those of a `repartition` or a `coalesce`."""
    while isinstance(node, Apply):
        node = node.parents[0]
    return isinstance(node, _RepartitionNode | Coalesce)


class GroupByFolder(Node):
    """Sorts rows by their partition columns, so that a task writes one file after another.

    With `shuffle` the sort is a global one. Each task then has a range of folders, so a small
    folder gets one file, and a large one is shared among tasks. Rows keep their order in a folder.
    """

    stream_type = Tables

    def __init__(self, parent: Node, schema: pa.Schema, keys: Sequence[str], shuffle: bool) -> None:
        self.parents, self._schema, self._keys, self._shuffle = (parent,), schema, keys, shuffle

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        (flow,) = flows
        if len(flow.parts) <= 1 or not self._shuffle:
            sort = partial(sorted_within, schema=self._schema, names=self._keys)
            return flow.then(table_step("", sort, holds_memory=True))
        codec = RowCodec(self._schema, self._keys)
        reducer = table_reducer("group by folder", partial(sorted_buckets, codec))
        exchange = Exchange(self.parents, ByRange(None), reducer, format=ColumnSegments(codec))
        flow = exchange.expand(runner, flow.then(encoding(codec)))
        rounds = -(-flow.nbytes // (runner.workers * _LARGEST_WRITE))
        return coalesced(flow, max(1, min(rounds * runner.workers, flow.nbytes // _SMALLEST_WRITE)))


def _decoded(codec: RowCodec, buckets: Iterable[Iterable[Batch]]) -> Batches:
    return resized(codec.decode(batch) for bucket in buckets for batch in bucket)
