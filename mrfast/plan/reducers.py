"""What each side of a shuffle does with its rows, put in terms of streams."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.shuffle.fold import Operation
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.streams import Encoded, Objects, Pairs, Stream
from mrfast.shuffle.fetch import Bucket
from mrfast.shuffle.folding import Fold, combine, fold_bucket
from mrfast.shuffle.grouping import Groups, combine_groups, group_sorted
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


def concatenate(stream_type: type[Encoded]) -> Reducer:
    return Reducer("", partial(_each_bucket, stream_type, iter), stream_type)


def sort(stream_type: type[Encoded]) -> Reducer:
    """Sorts each bucket. That sorts the partition, if its buckets are ranges."""
    return Reducer("sort", partial(_each_bucket, stream_type, sort_batches), stream_type)


def fold(states: Fold, stream_type: type[Encoded] = Pairs) -> Reducer:
    run = partial(_each_bucket, stream_type, partial(fold_bucket, states))
    return Reducer(
        _fold_label("fold", states), run, stream_type, states.operation != Operation.CALL
    )


def fold_and_sort(states: Fold) -> Reducer:
    """As fold, with the whole partition in key order."""
    folding = fold(states)
    run = partial(_sort_partition, folding.run)
    return Reducer(f"{folding.label} > sort", run, Pairs, folding.native, memory_consumers=2)


def group(grouping: Grouping = whole_keys, sides: int = 0, *, across: bool = False) -> Reducer:
    """Keys come in order within each bucket or, with `across`, within the whole partition."""
    return Reducer("group", partial(_group, grouping, sides, across), Objects)


def combining(states: Fold, stream_type: type[Encoded] = Pairs) -> Operator:
    """The map side of `fold`."""
    run = partial(_on_batches, stream_type, partial(combine, states))
    native = states.operation != Operation.CALL
    label = _fold_label("combine", states)
    return Operator(label, run, stream_type, native, keeps_keys=True, holds_memory=True)


def combining_groups(label: str, combiner: Callable[[Groups], Iterable[Any]]) -> Operator:
    run = partial(_on_batches, Pairs, partial(combine_groups, combiner))
    return Operator(label, run, Pairs, keeps_keys=True, holds_memory=True)


def _fold_label(verb: str, states: Fold) -> str:
    if states.operation == Operation.CALL:
        return labelled(verb, states.add)
    return f"{verb}({Operation(states.operation).name.lower()})"


BatchTransform = Callable[[Iterable[Batch]], Iterable[Batch]]


def _on_batches(stream_type: type[Encoded], transform: BatchTransform, stream: Encoded) -> Stream:
    return stream_type(transform(stream.batches))


def _each_bucket(
    stream_type: type[Encoded], transform: BatchTransform, buckets: Iterable[Bucket]
) -> Stream:
    return stream_type(batch for bucket in buckets for batch in transform(bucket))


def _sort_partition(reduce: Callable[[Any], Any], buckets: Iterable[Bucket]) -> Stream:
    return Pairs(sort_batches(reduce(buckets).batches))


def _group(grouping: Grouping, sides: int, across: bool, buckets: Iterable[Bucket]) -> Stream:
    if across:
        buckets = [chain.from_iterable(buckets)]
    groups: Iterator[Groups] = (group_sorted(sort_batches(b), grouping, sides) for b in buckets)
    return Objects(chain.from_iterable(groups))
