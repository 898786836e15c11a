"""The steps of a chain: what the engine does with a user's function, compiled or not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from mrfast.kernels import steps

Function = Callable[..., Any]
Interpret = Callable[[Iterable[Any]], Iterable[Any]]


class Verb(Enum):
    MAP = auto()
    FLAT_MAP = auto()
    FILTER = auto()
    KEY_BY = auto()
    MAP_VALUES = auto()
    FLAT_MAP_VALUES = auto()
    MAP_PARTITIONS = auto()
    EMIT = auto()
    """A Job's mapper or reducer: `function(key, value)` yields pairs."""
    EMIT_ALL_OR_NONE = auto()
    """The same with `skip_bad_records`: a record that fails leaves no output."""
    COMBINE = auto()
    """A Job's combiner, which must keep the key."""
    FOLD = auto()
    """`function(state, value)`, for a pair of the two."""


@dataclass(frozen=True)
class Transform:
    verb: Verb
    function: Callable[..., Any]
    interpreter: Interpret | None = None
    """Runs it in Python, where that is more than the verb says."""
    obstacle: str | None = None
    """Why it must be interpreted, if its maker knows of a reason."""
    set_later: frozenset[str] | None = None
    """For `explain`: the attributes that a Job's init method will have set."""

    def interpret(self, records: Iterable[Any]) -> Iterable[Any]:
        if self.interpreter:
            return self.interpreter(records)
        return _INTERPRETERS[self.verb](self.function, records)


class Shape(Enum):
    """How a chain's records are handed to its sink."""

    RECORD = auto()
    OBJECT = auto()
    """As RECORD, to Python code, which may change what it gets."""
    STATE = auto()
    """As RECORD, where the record is a fold's next state."""
    LINE = auto()
    """As RECORD, but a pair may come as its two halves."""
    PAIR = auto()
    KEY = auto()
    """With the one argument as its value."""
    RANKED = auto()
    """After its sort key, from the one argument."""
    COMPOUND = auto()
    """As PAIR, with the parts of a compound key. The arguments are `sort_key` and `sort_value`."""
    INTERPRETED = auto()
    """To Python functions, which are the arguments, and not to a sink."""


class Ending(NamedTuple):
    shape: Shape
    arguments: tuple[Any, ...] = ()


def interpret(transforms: Sequence[Transform], records: Iterable[Any]) -> Iterable[Any]:
    for transform in transforms:
        records = transform.interpret(records)
    return records


def _flat_map_values(function: Callable[..., Any], pairs: Iterable[Any]) -> Iterator[Any]:
    return steps.FlatMapPairs(partial(_with_key, function), pairs)


def _with_key(function: Callable[..., Any], key: Any, value: Any) -> Iterator[Any]:
    return zip(repeat(key), function(value))


_INTERPRETERS: dict[Verb, Callable[[Any, Iterable[Any]], Iterable[Any]]] = {
    Verb.MAP: steps.Map,
    Verb.FLAT_MAP: steps.FlatMap,
    Verb.FILTER: steps.Filter,
    Verb.KEY_BY: steps.KeyBy,
    Verb.MAP_VALUES: steps.MapValues,
    Verb.FLAT_MAP_VALUES: _flat_map_values,
    Verb.MAP_PARTITIONS: lambda function, records: function(iter(records)),
    Verb.EMIT: steps.Emit,
    Verb.COMBINE: steps.Combine,
}
