"""Steps that work within one partition. Neighbouring ones are fused into one task."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any

from mrfast.context import task
from mrfast.errors import InputError, name_of
from mrfast.io.child import Child
from mrfast.io.reading.decoding import Encoding
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.records import Format, Undecodable, read_text
from mrfast.io.writing.parts import encode_text
from mrfast.kernels import steps
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.pairs import encode_compound, sortable
from mrfast.plan.streams import Encoded, Function, Keys, Objects, Pairs, Records, Stream, Text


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


_RECORD_STEPS = {
    "map": steps.Map,
    "flat_map": steps.FlatMap,
    "filter": steps.Filter,
    "key_by": steps.KeyBy,
    "map_values": steps.MapValues,
}


def per_record(verb: str, function: Function) -> Operator:
    return per_partition(
        labelled(verb, function),
        partial(_RECORD_STEPS[verb], function),
        keeps_keys=verb in ("filter", "map_values"),
    )


def per_partition(
    label: str,
    function: Callable[..., Iterable[Any]],
    *,
    keeps_keys: bool = False,
    numbered: bool = False,
) -> Operator:
    """`function` gets an iterator over the records, and returns an iterable of new ones."""
    return Operator(
        label, partial(_objects_from, function), keeps_keys=keeps_keys, numbered=numbered
    )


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
    return Operator(label, methodcaller("ranked", rank, descending), Records, native=rank is None)


def compound(
    sort_key: Function | None, sort_value: Function | None, *, sorts_keys: bool
) -> Operator:
    """Pairs under keys that group by the key, and sort by `sort_key`, then by `sort_value`."""
    label = " ".join(labelled("key", f) for f in (sort_key, sort_value) if f is not None)
    run = partial(_compound, sort_key, sort_value, sorts_keys)
    return Operator(label, run, Pairs, keeps_keys=True)


def _objects_from(function: Callable[..., Iterable[Any]], *arguments: Any) -> Stream:
    *number, stream = arguments
    return Objects(function(*number, iter(stream)))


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
    return Pairs(encode_compound(stream, sort_key, sort_value, sorts_keys, task().batch_bytes))
