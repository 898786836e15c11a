"""What each side of a shuffle does with its rows, put in terms of streams."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from types import FunctionType
from typing import Any

from mrfast.compiler.chains.folds import compiled_fold
from mrfast.context import task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.shuffle.fold import Operation
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.streams import Encoded, Groups, Pairs, Stream
from mrfast.shuffle.fetch import Bucket
from mrfast.shuffle.folding import Fold, combine, fold_bucket
from mrfast.shuffle.grouping import combine_groups, group_sorted
from mrfast.shuffle.partitioners import Grouping, whole_keys
from mrfast.shuffle.sorting import sort_batches


@dataclass(frozen=True)
class Reducer:
    """Makes a partition's records from its buckets."""

    label: str
    run: Callable[[Iterable[Bucket]], Stream]
    stream_type: type[Stream]
    native: bool = True
    memory_consumers: int = 1
    fold: Fold | None = None


def concatenate(stream_type: type[Encoded]) -> Reducer:
    return Reducer("", partial(_each_bucket, stream_type, iter), stream_type)


def sort(stream_type: type[Encoded]) -> Reducer:
    """Sorts each bucket. That sorts the partition, if its buckets are ranges."""
    return Reducer("sort", partial(_each_bucket, stream_type, sort_batches), stream_type)


def fold(states: Fold, stream_type: type[Encoded] = Pairs) -> Reducer:
    run = partial(_fold_buckets, stream_type, states)
    return Reducer(
        _fold_label("fold", states),
        run,
        stream_type,
        states.operation != Operation.CALL,
        fold=states,
    )


def fold_and_sort(states: Fold) -> Reducer:
    """As fold, with the whole partition in key order."""
    folding = fold(states)
    run = partial(_sort_partition, folding.run)
    return Reducer(
        f"{folding.label} > sort", run, Pairs, folding.native, memory_consumers=2, fold=states
    )


def group(grouping: Grouping = whole_keys, sides: int = 0, *, across: bool = False) -> Reducer:
    """Keys come in order within each bucket or, with `across`, within the whole partition."""
    return Reducer("group", partial(_group, grouping, sides, across), Groups)


def combining(states: Fold, stream_type: type[Encoded] = Pairs) -> Operator:
    """The map side of `fold`."""
    run = partial(_combine, stream_type, states)
    native = states.operation != Operation.CALL
    label = _fold_label("combine", states)
    return Operator(
        label, run, stream_type, native, keeps_keys=True, holds_memory=True, fold=states
    )


def combining_groups(combiner: Operator) -> Operator:
    """The map side of a Job's own combiner, which takes groups and gives pairs."""
    run = partial(_combine_groups, combiner.run)
    return replace(combiner, run=run, stream_type=Pairs, keeps_keys=True, holds_memory=True)


def _fold_label(verb: str, states: Fold) -> str:
    if states.operation == Operation.CALL:
        return labelled(verb, states.add)
    return f"{verb}({Operation(states.operation).name.lower()})"


BatchTransform = Callable[[Iterable[Batch]], Iterable[Batch]]


def _for_task(states: Fold) -> Fold:
    """With its functions compiled, unless a kernel already does their work."""
    if (
        not task().tuning.compile
        and isinstance(states.add, FunctionType)
        and states.operation != Operation.FIRST
    ):
        return replace(states, operation=Operation.CALL)
    if states.operation != Operation.CALL:
        return states
    return replace(states, compiled=compiled_fold(states.create, states.add))


def _combine(stream_type: type[Encoded], states: Fold, stream: Encoded) -> Stream:
    return stream_type(combine(_for_task(states), stream.batches))


def _fold_buckets(stream_type: type[Encoded], states: Fold, buckets: Iterable[Bucket]) -> Stream:
    return _each_bucket(stream_type, partial(fold_bucket, _for_task(states)), buckets)


def _combine_groups(combiner: Callable[[Stream], Stream], stream: Encoded) -> Stream:
    return Pairs(
        combine_groups(lambda piles: combiner(Groups(piles)).as_pairs().batches, stream.batches)
    )


def _each_bucket(
    stream_type: type[Encoded], transform: BatchTransform, buckets: Iterable[Bucket]
) -> Stream:
    return stream_type(batch for bucket in buckets for batch in transform(bucket))


def _sort_partition(reduce: Callable[[Any], Any], buckets: Iterable[Bucket]) -> Stream:
    return Pairs(sort_batches(reduce(buckets).batches))


def _group(grouping: Grouping, sides: int, across: bool, buckets: Iterable[Bucket]) -> Stream:
    if across:
        buckets = [chain.from_iterable(buckets)]
    return Groups(
        groups for b in buckets for groups in group_sorted(sort_batches(b), grouping, sides)
    )
