"""Repeats each row as many times as one of its columns says."""

from collections.abc import Collection, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.operators.batches import working_bytes
from mrfast.frames.operators.row_sizes import RowSizes
from mrfast.frames.relations.basic import Batches, Relation
from mrfast.frames.relations.streams import table_step
from mrfast.frames.relations.wording import worded
from mrfast.plan.nodes import Apply, Node


class Repeat(Relation):
    """Gives each row `times` times. That column holds positive int64 values."""

    def __init__(self, source: Relation, times: str) -> None:
        self.inputs, self.times, self.schema = (source,), times, source.schema
        self.keyed_by, self.is_selective = source.keyed_by, source.is_selective

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{self.times, *wanted}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Repeat(inputs[0], self.times)

    def lower(self, *parents: Node) -> Node:
        run = partial(_repeated, self.times)
        return Apply(parents[0], table_step(worded(f"repeat({self.times})", self), run))


def _repeated(times: str, batches: Batches) -> Batches:
    for batch in filter(len, batches):
        # Run-length encoded row numbers take little room, however many copies they stand for.
        ends = pc.cumulative_sum(batch.column(times))
        numbers = pa.RunEndEncodedArray.from_arrays(ends, pa.array(range(len(batch))))
        step = max(1, working_bytes() // RowSizes(batch.columns).largest)
        for start in range(0, len(numbers), step):
            yield batch.take(pc.run_end_decode(numbers.slice(start, step)))
