"""One of a step's three phases, as it runs over a partition."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from inspect import isgeneratorfunction
from itertools import chain
from typing import Any

from mrfast.compiler.chains.neighbours import names_assigned_by
from mrfast.compiler.transforms import Transform, Verb
from mrfast.context import SkippedRecord, increment_counter, task
from mrfast.errors import MrfastError
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import Values, decode_values, encode_values
from mrfast.kernels.steps import Emit
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.streams import Function, Stream
from mrfast.runtime.reporting.skipped import save_skipped
from mrfast.shipping import global_generators
from mrfast.shuffle.grouping import LongValues

Drive = Callable[[Function, Iterable[Any]], Iterable[Any]]
"""Calls a function on each pair, and gives its outputs."""

_HOOKS_YIELD = "has an init or final method that may yield pairs"
_NOTHING: Iterable[Any] = ()


@dataclass(frozen=True)
class Phase:
    function: Function
    verb: Verb = Verb.EMIT
    init: Function | None = None
    final: Function | None = None
    drive: Drive = Emit

    @property
    def transform(self) -> Transform:
        """As far as the driver can tell, before any init method has run."""
        init = getattr(getattr(self.init, "__func__", self.init), "__code__", None)
        return Transform(
            self.verb,
            self.function,
            obstacle=_HOOKS_YIELD if self.final or isgeneratorfunction(self.init) else None,
            set_later=names_assigned_by(init) if init else frozenset() if self.init else None,
        )

    def operator(self, name: str) -> Operator:
        return Operator(labelled(name, self.function), self.run, transform=self.transform)

    def run(self, pairs: Stream) -> Stream:
        # Methods that are copied together are bound to one fresh instance of their job.
        # The global random generators are not copied, or every partition would draw alike.
        shared = {id(generator): generator for generator in global_generators().values()}
        init, function, final = copy.deepcopy((self.init, self.function, self.final), shared)
        drive, first_outputs = partial(self.drive, function), _hook_outputs(init)
        if first_outputs is _NOTHING and not final:
            return pairs.then(Transform(self.verb, function, drive))

        def outputs(records: Iterable[Any]) -> Iterator[Iterable[Any]]:
            yield first_outputs
            yield drive(records)
            yield _hook_outputs(final)

        def interpret(records: Iterable[Any]) -> Iterable[Any]:
            return chain.from_iterable(outputs(records))

        return pairs.then(Transform(self.verb, function, interpret, _HOOKS_YIELD))


def same_pair(key: Any, value: Any) -> Iterable[Any]:
    return [(key, value)]


def each_value(key: Any, values: Iterable[Any]) -> Iterable[Any]:
    return ((key, value) for value in values)


def skipping(step: str, limit: int, function: Function, pairs: Iterable[Any]) -> Iterable[Any]:
    return Emit(partial(_call_or_skip, step, limit, function), pairs)


def _call_or_skip(step: str, limit: int, function: Function, key: Any, value: Any) -> Iterable[Any]:
    """Holds a record's outputs back until it is through, so that a bad one leaves none."""
    context = task()
    try:
        outputs = _held(encode_values(function(key, value) or (), context.batch_bytes))
    except (MrfastError, MemoryError, OSError):
        raise  # These are no fault of the record.
    except Exception as error:
        shown = f"{len(value)} values" if isinstance(value, Values) else value
        reason = f"{type(error).__name__}: {error}"
        skipped = SkippedRecord(step, limit, context.file, repr((key, shown)), reason)
        increment_counter("mrfast", "skipped_records")
        if save_skipped(context, skipped) > limit:
            raise skipped.one_too_many() from error
        return ()
    return outputs


def _held(columns: Iterator[Column]) -> Iterable[Any]:
    first, second = next(columns, None), next(columns, None)
    if first is None or second is None:
        return decode_values(first) if first else ()
    held = LongValues(task().memory // 16)
    for column in chain([first, second], columns):
        held.extend(decode_values(column))
    return held


def _hook_outputs(hook: Function | None) -> Iterable[Any]:
    return (hook and hook()) or _NOTHING
