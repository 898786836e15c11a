"""Compiles the functions of `reduce`, `fold`, `aggregate` and `combine`, by key or not."""

from __future__ import annotations

import operator
from functools import partial

from mrfast.compiler import bindings
from mrfast.compiler.chains.outputs import Output
from mrfast.compiler.chains.running import new_machine
from mrfast.compiler.compiling import Compiled, compile_chain
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.expressions import FIRST, SECOND, Known, expression_of
from mrfast.compiler.machine.folding import CompiledFold, FoldSink, StateSink
from mrfast.compiler.transforms import Ending, Function, Shape, Transform, Verb
from mrfast.context import task
from mrfast.kernels.objects.values import snapshot
from mrfast.kernels.shuffle.fold import Operation
from mrfast.shuffle.folding import Fold

_STATE = Ending(Shape.STATE)
_OF_TWO = {"+": Operation.ADD, "+=": Operation.ADD, "min": Operation.MIN, "max": Operation.MAX}
_OF_VALUES = {
    "sum": Fold(operator.add, partial(operator.add, 0), Operation.TOTAL),
    "min": Fold(min, None, Operation.MIN),
    "max": Fold(max, None, Operation.MAX),
}


def fold_of(function: Function) -> Fold:
    """The fold that reduces values two at a time with the function."""
    match expression_of(function, Verb.FOLD):
        case (name, a, b) if name in _OF_TWO and a is FIRST and b is SECOND:
            return Fold(function, None, _OF_TWO[name])
    return Fold(function)


def fold_of_reducer(reducer: Function) -> Fold | None:
    """The fold that does the work of a Job's reducer or combiner, if there is one."""
    match expression_of(reducer, Verb.EMIT):
        case ("tuple", key, (name, values)) if key is FIRST and values is SECOND:
            return _OF_VALUES.get(name)
    return None


def compile_fold(create: Function | None, add: Function) -> tuple[Compiled, Compiled]:
    """The programs that start a state and that add to one. Raises NotCompilable."""
    programs = (
        compile_chain(False, [Transform(Verb.MAP, create)] if create else [], _STATE),
        compile_chain(True, [Transform(Verb.FOLD, add)], _STATE),
    )
    for compiled in programs:
        if compiled.program.has_effects:
            raise NotCompilable("adds to a counter or an accumulator")
        for *_, value in compiled.variables():
            # A fold does not know what else runs in its task, and might change one under it.
            if isinstance(value, bindings.CONTAINERS) and not bindings.is_immutable(value):
                raise NotCompilable(f"reads a {type(value).__name__} from outside itself")
    return programs


def compiled_fold(create: Function | None, add: Function) -> CompiledFold | None:
    if not task().tuning.compile:
        return None
    try:
        first, later = compile_fold(create, add)
    except NotCompilable:
        return None
    sink, variables = StateSink(), [*first.variables(), *later.variables()]
    is_current = partial(bindings.are_unchanged, variables) if variables else None
    machines = new_machine(first, sink), new_machine(later, sink)
    return CompiledFold(*machines, sink, _by_field(add), is_current)


def _by_field(add: Function) -> bytes:
    """The operations of a function such as `lambda a, b: (a[0] + b[0], max(a[1], b[1]))`."""
    name, *fields = expression_of(add, Verb.FOLD) or [None]
    operations = []
    for place, field in enumerate(fields if name == "tuple" and len(fields) < 16 else ()):
        items = [("getitem", side, Known(place)) for side in (FIRST, SECOND)]
        if repr(field[1:]) != repr(tuple(items)) or field[0] not in _OF_TWO:
            return b""
        operations.append(_OF_TWO[field[0]])
    return bytes(operations)


def as_one_state(create: Function | None, add: Function) -> tuple[Output, FoldSink]:
    """An output that gives nothing, and the sink that has the state once it has run."""
    compiled = compiled_fold(create, add)
    sink = FoldSink(compiled, create or snapshot, add)
    # The ending's arguments say to the compiler that Python code gets the records.
    ending = Ending(Shape.RECORD) if compiled else Ending(Shape.INTERPRETED, (create, add))
    return Output(ending, lambda: sink, sink.fold_objects), sink
