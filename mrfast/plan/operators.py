"""Steps that work within one partition. Neighbouring ones are fused into one task."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any

from mrfast.compiler.chains import outputs
from mrfast.compiler.transforms import Ending, Shape, Transform, Verb
from mrfast.context import task
from mrfast.errors import InputError, name_of
from mrfast.io.child import Child
from mrfast.io.reading.decoding import Encoding
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.records import Format, Undecodable, read_text
from mrfast.io.writing.parts import encode_text
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.pairs import sortable
from mrfast.plan.streams import Encoded, Function, Keys, Objects, Pairs, Records, Stream, Text
from mrfast.shuffle.folding import Fold

_ENGINES_OWN = "is not compiled"


@dataclass(frozen=True)
class Operator:
    label: str
    run: Callable[..., Stream]
    """Takes the stream, after the partition's number if `numbered`."""
    stream_type: type[Stream] = Objects
    native: bool = False
    """True if it calls no user code, so that running it twice does no harm."""
    keeps_keys: bool = False
    numbered: bool = False
    holds_memory: bool = False
    transform: Transform | None = None
    """What it adds to the chain of functions that the task will try to compile."""
    ending: Ending | None = None
    """How it ends such a chain."""
    fold: Fold | None = None


def transforming(verb: Verb, function: Function, *, keeps_keys: bool = False) -> Operator:
    """A user's function, which is compiled in the task if it can be."""
    transform = Transform(verb, function)
    keeps_keys |= verb in (Verb.FILTER, Verb.MAP_VALUES, Verb.FLAT_MAP_VALUES)
    label, run = labelled(verb.name.lower(), function), methodcaller("then", transform)
    return Operator(label, run, keeps_keys=keeps_keys, transform=transform)


def with_partition_number(label: str, function: Function, *, keeps_keys: bool) -> Operator:
    """A user's `function(number, records)`."""
    first = Transform(Verb.MAP_PARTITIONS, partial(function, 0))
    run = partial(_numbered, function, None)
    return Operator(label, run, keeps_keys=keeps_keys, numbered=True, transform=first)


def per_partition(
    label: str,
    function: Callable[..., Iterable[Any]],
    *,
    keeps_keys: bool = False,
    numbered: bool = False,
) -> Operator:
    """One of the engine's own functions, from an iterator over the records to new ones."""
    transform = Transform(Verb.MAP_PARTITIONS, function, obstacle=_ENGINES_OWN)
    run = (
        partial(_numbered, function, _ENGINES_OWN) if numbered else methodcaller("then", transform)
    )
    return Operator(label, run, keeps_keys=keeps_keys, numbered=numbered, transform=transform)


def labelled(verb: str, function: object) -> str:
    if not callable(function):
        raise TypeError(f"{verb} needs a function, not {type(function).__name__}")
    return f"{verb}({name_of(function)})"


def as_pairs() -> Operator:
    return Operator("", methodcaller("as_pairs"), Pairs, native=True, keeps_keys=True)


def as_encoded(stream_type: type[Stream]) -> Operator:
    return Operator("", methodcaller("encoded"), stream_type.stored_type(), native=True)


def piped(command: Sequence[str], env: Mapping[str, str] | None, check: bool) -> Operator:
    return Operator(f"pipe({command[0]})", partial(_piped, command, env, check), Text)


def as_keys() -> Operator:
    return Operator("", _as_keys, Keys, native=True)


def for_sorting(encoding: Operator) -> Operator:
    """Makes `as_pairs` or `as_keys` refuse the keys that can be grouped, but not sorted."""
    return replace(encoding, run=partial(_for_sorting, encoding.run))


def paired_with(value: object) -> Operator:
    return Operator("", methodcaller("paired_with", value), Pairs, native=True)


def ranked(rank: Function | None, descending: bool) -> Operator:
    label = labelled("key", rank) if rank is not None else ""
    run = methodcaller("ranked", rank, descending)
    return Operator(label, run, Records, rank is None, ending=Ending(Shape.RANKED, (rank,)))


def compound(
    sort_key: Function | None, sort_value: Function | None, *, sorts_keys: bool
) -> Operator:
    """Pairs under keys that group by the key, and sort by `sort_key`, then by `sort_value`."""
    label = " ".join(labelled("key", f) for f in (sort_key, sort_value) if f is not None)
    run = partial(_compound, sort_key, sort_value, sorts_keys)
    return Operator(
        label, run, Pairs, keeps_keys=True, ending=Ending(Shape.COMPOUND, (sort_key, sort_value))
    )


def _numbered(function: Function, obstacle: str | None, number: int, stream: Stream) -> Stream:
    return stream.then(Transform(Verb.MAP_PARTITIONS, partial(function, number), obstacle=obstacle))


def _piped(
    command: Sequence[str], env: Mapping[str, str] | None, check: bool, stream: Stream
) -> Stream:
    def lines() -> Iterator[Column]:
        name, text = f"the output of {command[0]!r}", Encoding()
        with Child(command, encode_text(stream.as_text(), text), env) as child:
            try:
                yield from read_text(
                    child.readinto, Format(Lines(), text), task().batch_bytes, name
                )
            except Undecodable as error:
                raise InputError(f"{name}, line {error.line}: not valid UTF-8") from None
            if check:
                child.check_exit()

    return Text(lines())


def _as_keys(stream: Stream) -> Stream:
    return Keys(stream.paired_with(None).batches)


def _for_sorting(encode: Callable[[Stream], Any], stream: Stream) -> Stream:
    encoded: Encoded = encode(stream)
    return type(encoded)(map(sortable, encoded.batches))


def _compound(
    sort_key: Function | None, sort_value: Function | None, sorts_keys: bool, stream: Stream
) -> Stream:
    return Pairs(
        stream.run(outputs.with_compound_keys(sort_key, sort_value, sorts_keys, task().batch_bytes))
    )
