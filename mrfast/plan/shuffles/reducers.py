"""The operators on either side of a shuffle: combiners before it, and reducers after it.

A reducer's input is not a stream of records, but the buckets of its partition.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from types import FunctionType
from typing import Any

from mrfast.compiler import folds
from mrfast.context import task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.shuffle.fold import Operation
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.streams import Encoded, Groups, Pairs, Stream
from mrfast.shuffle.fetch import Bucket
from mrfast.shuffle.folding import Fold, combine, fold_bucket
from mrfast.shuffle.grouping import group_sorted
from mrfast.shuffle.partitioners import Grouping, whole_keys
from mrfast.shuffle.sorting import sort_batches

BatchTransform = Callable[[Iterable[Batch]], Iterable[Batch]]


@dataclass(frozen=True, kw_only=True)
class FoldByKey(Operator):
    """Folds each key's values into one, in a hash table."""

    fold: Fold
    is_combiner: bool
    """Whether it does the partial aggregation before the shuffle, or the final one after it."""
    sorts: bool
    """Whether it gives the whole partition in key order, as a Job's reducer does."""

    def apply(self, stream: Any, partition: int) -> Any:
        fold = _for_this_task(self.fold)
        if self.is_combiner:
            batches = combine(fold, stream.batches)
        else:
            batches = (batch for bucket in stream for batch in fold_bucket(fold, bucket))
        return self.stream_type.stored_type()(sort_batches(batches) if self.sorts else batches)


def fold_by_key(
    fold: Fold, stream_type: type[Stream] = Pairs, *, is_combiner: bool = False, sorts: bool = False
) -> FoldByKey:
    """Returns a reducer, or a combiner, that folds each key's values."""
    verb, calls = "combine" if is_combiner else "fold", fold.operation == Operation.CALL
    name = Operation(fold.operation).name.lower()
    label = labelled(verb, fold.add) if calls else f"{verb}({name})"
    return FoldByKey(
        f"{label} > sort" if sorts else label,
        stream_type=stream_type,
        calls_user_code=calls,
        keeps_keys=True,
        memory_consumers=1 + sorts,
        fold=fold,
        is_combiner=is_combiner,
        sorts=sorts,
    )


def concatenate(stream_type: type[Encoded]) -> Operator:
    """Returns a reducer that gives the rows as they arrive."""
    return Operator("", partial(_each_bucket, stream_type, iter), stream_type, memory_consumers=1)


def sort(stream_type: type[Encoded]) -> Operator:
    """Returns a reducer that sorts each bucket, and so the partition if its buckets are ranges."""
    run = partial(_each_bucket, stream_type, sort_batches)
    return Operator("sort", run, stream_type, memory_consumers=1)


def group(grouping: Grouping = whole_keys, sides: int = 0, *, across: bool = False) -> Operator:
    """Returns a reducer that gives each key with its values, for each of `sides` if there are any.

    Keys come in order within each bucket or, with `across`, within the whole partition.
    """
    return Operator("group", partial(_group, grouping, sides, across), Groups, memory_consumers=1)


def _for_this_task(fold: Fold) -> Fold:
    """Lets the fold compile its functions, for the values that no kernel folds."""
    if fold.operation == Operation.FIRST:
        return fold
    if task().tuning.compile:
        return replace(fold, compile=cache(partial(folds.compiled_fold, fold.create, fold.add)))
    # With `compile=False` the plan is the same, but the user's own function is really called.
    return replace(fold, operation=Operation.CALL) if isinstance(fold.add, FunctionType) else fold


def _each_bucket(
    stream_type: type[Encoded], transform: BatchTransform, buckets: Iterable[Bucket]
) -> Stream:
    return stream_type(batch for bucket in buckets for batch in transform(bucket))


def _group(grouping: Grouping, sides: int, across: bool, buckets: Iterable[Bucket]) -> Stream:
    if across:
        buckets = [chain.from_iterable(buckets)]
    return Groups(
        groups for b in buckets for groups in group_sorted(sort_batches(b), grouping, sides)
    )
