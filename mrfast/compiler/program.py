"""A program as the machine loads it, and the linker that makes one from blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mrfast.compiler.bindings import are_immutable, fingerprint, is_immutable
from mrfast.compiler.effects import Copying
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.instructions import Block, Constant, Instruction, Operand, Register
from mrfast.compiler.machine.machine import Loading, Opcode
from mrfast.compiler.members import MISSING

_DONE_IN_PLACE = {
    "+": Opcode.ADD,
    "+=": Opcode.ADD,
    "getitem": Opcode.ITEM,
    "append": Opcode.APPEND,
}
_RELATIONS = {"lt": 0b001, "eq": 0b010, "gt": 0b100, "le": 0b011, "ge": 0b110, "ne": 0b101}


class Linked(NamedTuple):
    """An instruction whose registers and targets are numbers."""

    opcode: Opcode
    operands: Sequence[int] = ()
    result: int = 0
    number: int = 0
    primitive: str = ""
    reference: Callable[..., Any] | None = None
    target: int | None = None
    handler: int | None = None


class ConstantSlot(NamedTuple):
    """A register that holds a constant: `value`, or that of a binding."""

    register: int
    loading: Loading
    value: object
    binding: int | None
    derive: Callable[[Any], Any] | None


@dataclass(frozen=True)
class Program:
    code: list[Linked]
    registers: int
    slots: list[ConstantSlot]
    carried: list[int]
    counters: list[tuple[str, str]]
    needs_key: bool
    copying: Copying
    is_pure: bool
    """Whether the functions do nothing but give records, even in the interpreter."""
    spans_records: bool
    """Whether a record that leaves must take the rest of its partition along.

    A row of CSV may go on in the next record. A function that fills a list meets all its own
    errors before a later function meets any.
    """

    @property
    def has_effects(self) -> bool:
        return any(step.opcode in (Opcode.COUNT, Opcode.DEFER) for step in self.code)

    def constants(self, bound: Sequence[Any]) -> list[tuple[int, Loading, object]]:
        """What the machine is to load, given this task's bound values."""
        copied = (s for s in self.slots if s.binding is not None and s.loading == Loading.COPIED)
        may_copy = self.copying is Copying.ALWAYS or (
            self.copying is Copying.IF_FLAT and all(_is_flat(bound[s.binding or 0]) for s in copied)
        )
        loaded = []
        for register, loading, value, binding, derive in self.slots:
            value = value if binding is None else bound[binding]
            if binding is not None and not may_copy and not is_immutable(value):
                loading = Loading.BY_REFERENCE
            loaded.append((register, loading, derive(value) if derive else value))
        return loaded

    def __str__(self) -> str:
        """A listing, for those who work on the compiler."""
        names = {s.register: f"<{s.binding}>" if s.binding else repr(s.value) for s in self.slots}
        lines = []
        for place, step in enumerate(self.code):
            operands = ", ".join(names.get(each, f"r{each}") for each in step.operands)
            line = f"{place:3} {Opcode(step.opcode).name} {step.primitive} {operands}"
            exits = {"r": step.result or None, "to ": step.target, "except ": step.handler}
            lines.append(line + "".join(f" -> {n}{v}" for n, v in exits.items() if v is not None))
        return "\n".join(lines)


def _is_flat(value: Any) -> bool:
    if isinstance(value, dict):
        return are_immutable(value.values())
    return not isinstance(value, list | tuple) or are_immutable(value)


def link(builder: Builder, copying: Copying, spans_records: bool) -> Program:
    instructions, places = _laid_out(builder.entry)
    registers: dict[object, int] = {
        register: number for number, register in enumerate([*builder.inputs, builder.exception])
    }
    slots = []

    def number_of(operand: Operand) -> int:
        key = operand if isinstance(operand, Register) else _identity(operand)
        if key not in registers:
            registers[key] = len(registers)
            if isinstance(operand, Constant):
                slots.append(_slot(registers[key], operand))
        return registers[key]

    code = []
    for instruction, following in zip(instructions, [*instructions[1:], None], strict=True):
        opcode, number = _specialised(instruction, following)
        code.append(
            Linked(
                opcode,
                [number_of(operand) for operand in instruction.operands],
                number_of(instruction.result) if instruction.result else 0,
                number,
                instruction.primitive,
                instruction.reference,
                places[_skipping_empty(instruction.target)] if instruction.target else None,
                places[_skipping_empty(instruction.handler)] if instruction.handler else None,
            )
        )
    carried = [n for each, n in registers.items() if isinstance(each, Register) and each.is_carried]
    needs_key = any(0 in step.operands for step in code)
    is_pure = not any(i.reason or i.opcode in (Opcode.COUNT, Opcode.DEFER) for i in instructions)
    is_pure &= copying is not Copying.NEVER
    return Program(
        code,
        len(registers),
        slots,
        carried,
        list(builder.counters),
        needs_key,
        copying,
        is_pure,
        spans_records,
    )


def _laid_out(entry: Block) -> tuple[list[Instruction], dict[Block, int]]:
    """Puts each block after the one that leads to it, where that saves a jump."""
    instructions: list[Instruction] = []
    places: dict[Block, int] = {}
    pending = [entry]
    while pending:
        block = _skipping_empty(pending.pop())
        while block not in places:
            places[block] = len(instructions)
            instructions += block.instructions
            pending += block.successors()
            if block.next is None:
                instructions.append(_leaving())
                break
            block = _skipping_empty(block.next)
            if block in places:
                instructions.append(Instruction(Opcode.JUMP, [], target=block))
    return instructions, places


def _leaving() -> Instruction:
    return Instruction(Opcode.CALL1, [Constant(None)], primitive="leave")


def _skipping_empty(block: Block) -> Block:
    seen = {block}
    while not block.instructions and block.next and block.next not in seen:
        seen.add(block := block.next)
    return block


def _specialised(instruction: Instruction, following: Instruction | None) -> tuple[Opcode, int]:
    if instruction.opcode in (Opcode.TUPLE, Opcode.LIST):
        return instruction.opcode, len(instruction.operands)
    if instruction.primitive in _DONE_IN_PLACE:
        return _DONE_IN_PLACE[instruction.primitive], 0
    tested = following.operands[0] if following and following.opcode == Opcode.BRANCH else None
    if instruction.opcode == Opcode.CALL2 and tested is instruction.result:
        relation = _RELATIONS.get(instruction.primitive, 0)
        return Opcode.COMPARE if relation else Opcode.TEST, relation
    return instruction.opcode, instruction.number


def _identity(constant: Constant) -> object:
    if constant.is_fixed and type(constant.value) in (str, int, float, bool, type(None)):
        return fingerprint(constant.value)
    return constant


def _slot(register: int, constant: Constant) -> ConstantSlot:
    if constant.value is MISSING:
        return ConstantSlot(register, Loading.AS_MISSING, MISSING, None, None)
    if constant.is_fixed or constant.binding is None:
        return ConstantSlot(register, constant.loading, constant.value, None, constant.derive)
    return ConstantSlot(register, constant.loading, None, constant.binding, constant.derive)
