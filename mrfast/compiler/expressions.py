"""Says what a very simple function computes, so that a whole-column kernel can stand in for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mrfast.compiler.compiling import compile_chain
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives.control import KINDS
from mrfast.compiler.transforms import Ending, Shape, Transform, Verb


class Argument(NamedTuple):
    position: int


class Known(NamedTuple):
    value: Any


FIRST, SECOND = Argument(0), Argument(1)


def expression_of(
    function: Callable[..., Any], verb: Verb = Verb.MAP, takes: type | None = None
) -> Any:
    """The function's result as nested tuples, such as `("+", FIRST, Known(1))`, or None.

    Each tuple is a primitive's name and its operands, or "tuple" and its items. It is None unless
    the function does nothing else. `takes` is the type of its first argument, if that is known.
    """
    try:
        compiled = compile_chain(
            verb is not Verb.MAP, [Transform(verb, function)], Ending(Shape.RECORD)
        )
    except NotCompilable:
        return None
    program = compiled.program
    known: dict[int, Any] = {0: FIRST, 1: SECOND}
    known |= {slot.register: Known(slot.value) for slot in program.slots if slot.binding is None}
    unused: set[int] = set()
    for step in program.code[1:]:
        if step.handler is not None or not known.keys() >= set(step.operands):
            return None
        operands = [known[each] for each in step.operands if not _is_missing(known[each])]
        unused -= set(step.operands)
        if step.opcode == Opcode.EMIT:
            is_last = program.code[-2] is step and program.code[-1].target == 0
            return operands[0] if is_last and not unused else None
        if step.primitive == "expect" and operands[0] is FIRST and takes:
            if not operands[1].value >> KINDS[takes] & 1:
                return None
        elif step.primitive or step.opcode == Opcode.TUPLE:
            known[step.result] = (step.primitive or "tuple", *operands)
            unused.add(step.result)
        else:
            return None
    return None


def _is_missing(operand: object) -> bool:
    return isinstance(operand, Known) and operand.value is MISSING
