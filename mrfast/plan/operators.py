"""Operators: the steps that work within one partition. Neighbouring ones run in one task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Protocol

from mrfast.compiler import outputs
from mrfast.compiler.transforms import Ending, Function, Shape, Transform, Verb
from mrfast.context import task
from mrfast.errors import name_of
from mrfast.io.child import Child
from mrfast.io.reading.decoding import Encoding
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.records import Format
from mrfast.io.writing.parts import encode_text
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.pairs import sortable
from mrfast.plan.streams import Encoded, Keys, Objects, Pairs, Records, Stream, Text


class Guard(Protocol):
    """Decides what becomes of the records on which a step's function fails."""

    @property
    def step(self) -> str:
        """The step's name, under which its failures are counted."""

    def renamed(self, step: str) -> "Guard": ...

    def around(self, transform: Transform) -> Transform:
        """Returns the transform with the guard in place."""


@dataclass(frozen=True)
class Operator:
    """One step of a pipeline, from a stream to a stream. It has either `run` or a `transform`."""

    label: str
    """Its name in `explain()` and in the names of stages. Mere conversions have none."""
    run: Callable[..., Any] | None = None
    """Returns the output stream, given the input stream."""
    stream_type: type[Stream] = Objects
    _: KW_ONLY
    transform: Transform | None = None
    """The function that it adds to the task's chain, which is compiled once the sink is known."""
    ending: Ending | None = None
    """Set if `run` ends such a chain with key functions. It tells the planner what they are."""
    refusal: Callable[[], str | None] | None = None
    """For `explain`, if `run` compiles user code itself: returns why it cannot, or None."""
    guard: Guard | None = None
    """Set if it skips bad records."""
    calls_user_code: bool = False
    is_pure: bool = False
    """Whether the rewrite pass has proved that its user code compiles and has no side effects."""
    keeps_keys: bool = False
    """Whether its output is partitioned by key in the same way as its input."""
    numbered: bool = False
    """Whether `run`, or the transform's function, takes the partition's number first."""
    memory_consumers: int = 0
    """How many hash tables or sorts it keeps. Each gets a share of the task's memory."""
    incidental = ("label", "refusal")

    @property
    def repeatable(self) -> bool:
        """Whether it does no harm to run it a second time, for instance to sample its output."""
        return (self.is_pure or not self.calls_user_code) and not self.guard

    @property
    def is_cheap(self) -> bool:
        """Whether it is known to run no Python code for each record."""
        return self.repeatable and not (self.transform and self.transform.obstacle)

    def transform_for(self, partition: int) -> Transform | None:
        """Returns its transform as the task of that partition gets it."""
        if self.transform and self.guard:
            return self.guard.around(self.transform)
        if not (self.transform and self.numbered):
            return self.transform
        return replace(self.transform, function=partial(self.transform.function, partition))

    def apply(self, stream: Any, partition: int) -> Any:
        """Returns the output stream of one partition. It is called in the task."""
        if transform := self.transform_for(partition):
            return stream.then(transform)
        assert self.run
        return self.run(partition, stream) if self.numbered else self.run(stream)


def transforming(verb: Verb, function: Function, *, keeps_keys: bool = False) -> Operator:
    """Returns the operator for a user's function, such as that of `map` or `filter`."""
    return Operator(
        labelled(verb.name.lower(), function),
        transform=Transform(verb, function),
        calls_user_code=True,
        keeps_keys=keeps_keys or verb in (Verb.FILTER, Verb.MAP_VALUES, Verb.FLAT_MAP_VALUES),
    )


def per_partition(label: str, function: Function, **traits: Any) -> Operator:
    """Returns the operator for an engine function from an iterator of records to new records."""
    transform = Transform(Verb.MAP_PARTITIONS, function, obstacle="is not compiled")
    return Operator(label, transform=transform, **traits)


def labelled(verb: str, function: object) -> str:
    """Returns a label such as "map(parse)". Raises TypeError if `function` cannot be called."""
    if not callable(function):
        raise TypeError(f"{verb} needs a function, not {type(function).__name__}")
    return f"{verb}({name_of(function)})"


def piped(command: Sequence[str], env: Mapping[str, str] | None, check: bool) -> Operator:
    """Returns the operator that sends a partition's lines through a command."""
    run = partial(_piped, command, env, check)
    return Operator(f"pipe({command[0]})", run, Text, calls_user_code=True)


# The operators below encode records as the rows of a shuffle.


def as_pairs() -> Operator:
    """Encodes (key, value) records."""
    return Operator("", methodcaller("as_pairs"), Pairs, keeps_keys=True)


def as_keys() -> Operator:
    """Encodes each record as a key with no value."""
    return Operator("", _as_keys, Keys)


def as_encoded(stream_type: type[Stream]) -> Operator:
    """Encodes records in the form in which a stream of that type is stored."""
    return Operator("", methodcaller("encoded"), stream_type.stored_type())


def paired_with(value: object) -> Operator:
    """Encodes each record as a key with this value."""
    return Operator("", methodcaller("paired_with", value), Pairs)


def for_sorting(encoding: Operator) -> Operator:
    """Makes `as_pairs` or `as_keys` refuse the keys that can be grouped, but not sorted."""
    return replace(encoding, run=partial(_for_sorting, encoding.run))


def ranked(rank: Function | None, descending: bool) -> Operator:
    """Encodes each record under a key that sorts it by `rank(record)`."""
    return Operator(
        "" if rank is None else labelled("key", rank),
        methodcaller("ranked", rank, descending),
        Records,
        ending=Ending(Shape.RANKED, (rank,)),
        calls_user_code=rank is not None,
    )


def compound(
    sort_key: Function | None, sort_value: Function | None, *, sorts_keys: bool
) -> Operator:
    """Encodes pairs for a secondary sort: grouped by key, ordered by the two functions."""
    return Operator(
        " ".join(labelled("key", f) for f in (sort_key, sort_value) if f is not None),
        partial(_compound, sort_key, sort_value, sorts_keys),
        Pairs,
        ending=Ending(Shape.COMPOUND, (sort_key, sort_value)),
        calls_user_code=True,
        keeps_keys=True,
    )


def _piped(
    command: Sequence[str], env: Mapping[str, str] | None, check: bool, stream: Stream
) -> Stream:
    def lines() -> Iterator[Column]:
        with Child(command, encode_text(stream.as_text(), Encoding()), env) as child:
            yield from child.records(Format(Lines(), Encoding()), check)

    return Text(lines())


def _as_keys(stream: Stream) -> Stream:
    return Keys(stream.paired_with(None).batches)


def _for_sorting(encode: Any, stream: Stream) -> Stream:
    encoded: Encoded = encode(stream)
    return type(encoded)(map(sortable, encoded.batches))


def _compound(
    sort_key: Function | None, sort_value: Function | None, sorts_keys: bool, stream: Stream
) -> Stream:
    return Pairs(
        stream.run(outputs.with_compound_keys(sort_key, sort_value, sorts_keys, task().batch_bytes))
    )
