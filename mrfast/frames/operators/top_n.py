"""The map side of a top-n: a sort of which only the first rows are wanted."""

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
    """Yields rows that include the task's best `count`. Rows with equal keys keep their order.

    Once enough rows have been seen, any row that sorts after the last of the best is dropped.
    """
    kept, cutoff = BatchBuilder(), None
    for batch in batches:
        if cutoff is not None:
            buckets = indices_as_array(cutoff.buckets(codec.keyed(batch).keys))
            batch = batch.filter(pc.invert(buckets.cast(pa.bool_())))
        kept.extend(codec.keyed(batch))
        if len(kept) > 2 * count:
            best = sort_batch(kept.finish()).slice(0, count)
            kept.extend(best)
            cutoff = RangeSearch(Column([best.keys[count - 1]]))
        if kept.footprint > task().memory // 4:
            yield kept.finish()
    yield sort_batch(kept.finish()).slice(0, count)
