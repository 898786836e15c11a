"""Random samples of a Frame's rows."""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.relations.basic import Batches, Relation
from mrfast.frames.relations.streams import Tables, record_batches
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator
from mrfast.plan.streams import Stream


class SampledRows(Relation):
    """Keeps each row with some probability.

    A row's fate depends only on the seed, its partition and its place there. Neither filters nor
    column pruning pass below a sample, since they would move rows, and so change which are kept.
    """

    is_selective = is_costly = True

    def __init__(self, source: Relation, fraction: float, seed: int) -> None:
        self.inputs, self.schema, self.fraction, self.seed = (
            (source,),
            source.schema,
            fraction,
            seed,
        )

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return SampledRows(inputs[0], self.fraction, self.seed)

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return of_inputs[0] * self.fraction

    def lower(self, *parents: Node) -> Node:
        run = partial(_sample, self.fraction, self.seed)
        return Apply(parents[0], Operator(f"sample({self.fraction})", run, Tables, numbered=True))


def _sample(fraction: float, seed: int, partition: int, stream: Stream) -> Stream:
    return Tables(_kept(fraction, random.Random(f"{seed}/{partition}"), record_batches(stream)))


def _kept(fraction: float, generator: random.Random, batches: Batches) -> Batches:
    for batch in batches:
        # Each row takes the next eight bytes, however the rows are cut into batches.
        content = pa.py_buffer(generator.randbytes(8 * len(batch)))
        draws = pa.Array.from_buffers(pa.uint64(), len(batch), [None, content])
        if fraction < 1:
            batch = batch.filter(pc.less(draws, pa.scalar(int(fraction * 2**64), pa.uint64())))
        if len(batch):
            yield batch
