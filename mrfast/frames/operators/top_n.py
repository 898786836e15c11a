"""The map side of a sort of which only the first rows are wanted."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import task
from mrfast.frames.kernels.vectors import indices_as_array
from mrfast.frames.operators.keyed import RowCodec
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column
from mrfast.kernels.shuffle.partition import RangeSearch
from mrfast.shuffle.sorting import sort_batch


def contenders(codec: RowCodec, count: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    """Rows among which are the first `count`, with equal keys in the order they came."""
    pile, bar = BatchBuilder(), None
    for batch in batches:
        if bar is not None:
            buckets = indices_as_array(bar.buckets(codec.keys(batch)))
            batch = batch.filter(pc.invert(buckets.cast(pa.bool_())))
        pile.extend(codec.encode(batch))
        if len(pile) > 2 * count:
            best = sort_batch(pile.finish()).slice(0, count)
            pile.extend(best)
            bar = RangeSearch(Column([best.keys[count - 1]]))
        if pile.footprint > task().memory // 4:
            yield pile.finish()
    yield sort_batch(pile.finish()).slice(0, count)
