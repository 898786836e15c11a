"""The forms in which a chain can give its records: for each, a sink and its twin in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from mrfast.compiler.machine import sinks
from mrfast.compiler.transforms import Ending, Shape
from mrfast.kernels import steps
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects import pairs
from mrfast.kernels.objects.values import encode_values
from mrfast.kernels.text import render

Rank = Callable[[Any], Any] | None


class Output(NamedTuple):
    ending: Ending
    sink: Callable[[], sinks.Sink]
    from_objects: Callable[[Iterable[Any]], Iterable[Any]]
    """Gives the same pieces as the sink, from the chain's records as Python objects."""


def as_values(nbytes: int) -> Output:
    """Batches whose values are the records."""

    def batches(records: Iterable[Any]) -> Iterator[Batch]:
        return (Batch(Column.repeat(b"", len(c)), c) for c in encode_values(records, nbytes))

    return Output(Ending(Shape.RECORD), partial(sinks.ValueSink, nbytes), batches)


def as_pairs(nbytes: int) -> Output:
    batches = partial(pairs.encode_pairs, nbytes=nbytes)
    return Output(Ending(Shape.PAIR), partial(sinks.PairSink, nbytes), batches)


def as_keys(value: object, nbytes: int) -> Output:
    """Batches that pair each record, as a key, with the same value."""
    batches = partial(pairs.encode_keys, value=value, nbytes=nbytes)
    return Output(Ending(Shape.KEY, (value,)), partial(sinks.PairSink, nbytes), batches)


def ranked(rank: Rank, descending: bool, nbytes: int) -> Output:
    """Batches whose values are the records, under keys that sort them."""
    batches = partial(pairs.encode_ranked, rank=rank, descending=descending, nbytes=nbytes)
    return Output(
        Ending(Shape.RANKED, (rank,)), partial(sinks.RankedSink, nbytes, descending), batches
    )


def with_compound_keys(sort_key: Rank, sort_value: Rank, sorts_keys: bool, nbytes: int) -> Output:
    def batches(records: Iterable[Any]) -> Iterator[Batch]:
        return pairs.encode_compound(records, sort_key, sort_value, sorts_keys, nbytes)

    sink = partial(sinks.CompoundSink, nbytes, 1 if sort_key is None else 2)
    return Output(Ending(Shape.COMPOUND, (sort_key, sort_value)), sink, batches)


def as_text(nbytes: int) -> Output:
    """Buffers of lines."""
    lines = partial(render.render_text, nbytes=nbytes)
    return Output(Ending(Shape.LINE), partial(sinks.TextSink, nbytes), lines)


def as_bytes(terminator: bytes, nbytes: int) -> Output:
    buffers = partial(render.render_bytes, terminator=terminator, nbytes=nbytes)
    return Output(Ending(Shape.RECORD), partial(sinks.BytesSink, nbytes, terminator), buffers)


def as_counts() -> Output:
    """Numbers that add up to that of the records."""
    return Output(Ending(Shape.RECORD), sinks.CountSink, lambda records: [steps.count(records)])
