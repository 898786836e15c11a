"""The operator that runs a Job's mapper, combiner or reducer, with its init and final methods."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from inspect import isgeneratorfunction
from itertools import chain
from typing import Any

from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.context import global_generators
from mrfast.plan.operators import Guard, Operator, labelled
from mrfast.plan.streams import Groups, Objects, Pairs, Stream
from mrfast.shuffle.grouping import combine_groups

_HOOKS_YIELD = "has an init or final method that may yield pairs"


@dataclass(frozen=True, kw_only=True)
class JobMethod(Operator):
    """Calls a method on each pair of a partition, on a fresh copy of its job."""

    transform: Transform
    is_reducer: bool
    init: Function | None
    final: Function | None

    def apply(self, stream: Any, partition: int) -> Stream:
        if self.transform.verb is not Verb.COMBINE:
            return self._call_on(stream)
        # A combiner gets the map output in groups, once for each time that memory fills up.
        return Pairs(
            combine_groups(lambda g: self._call_on(Groups(g)).as_pairs().batches, stream.batches)
        )

    def _call_on(self, pairs: Stream) -> Stream:
        # Methods that are copied together are bound to one new instance of their job.
        # The global random generators are not copied, or every partition would draw alike.
        shared = {id(generator): generator for generator in global_generators().values()}
        methods = (self.init, self.transform.function, self.final)
        init, function, final = copy.deepcopy(methods, shared)
        transform = Transform(self.transform.verb, function)
        return pairs.then(
            with_hooks(self.guard.around(transform) if self.guard else transform, init, final)
        )


def with_hooks(transform: Transform, init: Function | None, final: Function | None) -> Transform:
    """Calls `init`. Returns the transform with the pairs of `init` and `final` around its own."""
    first_pairs = init and init()
    if not first_pairs and not final:
        return transform

    def outputs(records: Iterable[Any]) -> Iterator[Iterable[Any]]:
        yield first_pairs or ()
        yield transform.interpret(records)
        yield (final and final()) or ()

    def interpret(records: Iterable[Any]) -> Iterable[Any]:
        return chain.from_iterable(outputs(records))

    return replace(transform, interpreter=interpret, obstacle=_HOOKS_YIELD)


def job_method(
    name: str,
    function: Function | None,
    init: Function | None = None,
    final: Function | None = None,
    guard: Guard | None = None,
) -> JobMethod:
    """Returns the operator for a "mapper", "combiner" or "reducer". The default is the identity."""
    from mrfast.compiler.chains.neighbours import names_assigned_by

    is_combiner = name == "combiner"
    verb = Verb.COMBINE if is_combiner else Verb.EMIT
    method = function or (same_pair if name == "mapper" else each_value)
    # No init method has run in the driver, so `explain` is told what that method will assign.
    init_code = getattr(getattr(init, "__func__", init), "__code__", None)
    transform = Transform(
        verb,
        method,
        obstacle=_HOOKS_YIELD if final or isgeneratorfunction(init) else None,
        set_later=names_assigned_by(init_code) if init_code else frozenset() if init else None,
    )
    return JobMethod(
        labelled(name, method),
        stream_type=Pairs if is_combiner else Objects,
        transform=transform,
        calls_user_code=bool(function or init or final),
        keeps_keys=is_combiner,
        memory_consumers=int(is_combiner),
        is_reducer=name == "reducer",
        init=init,
        final=final,
        guard=None if is_combiner else guard,
    )


def same_pair(key: Any, value: Any) -> Iterable[Any]:
    """The mapper of a step that has none."""
    return [(key, value)]


def each_value(key: Any, values: Iterable[Any]) -> Iterable[Any]:
    """The combiner or reducer of a step that has none."""
    return ((key, value) for value in values)
