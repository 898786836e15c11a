"""Removes the instructions that a program does not need, and makes some others cheaper."""

from collections import defaultdict
from collections.abc import Sequence

from mrfast.compiler.frontend.symbols import constant_of
from mrfast.compiler.instructions import Block, Constant, Instruction, Operand, Register
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.members import MISSING

Uses = dict[Operand, list[Instruction]]

_READ_ONE_KEY = ("getitem", "get", "contains")
_READ_NO_KEY = ("expect", "isinstance", "is", "bool", "not_")


def instructions_in(blocks: Sequence[Block]) -> list[Instruction]:
    return [instruction for block in blocks for instruction in block.instructions]


def uses_in(instructions: Sequence[Instruction]) -> Uses:
    uses: Uses = defaultdict(list)
    for instruction in instructions:
        for operand in instruction.operands:
            uses[operand].append(instruction)
    return uses


def remove_unused(blocks: Sequence[Block]) -> None:
    optional: defaultdict[Operand | None, list[Instruction]] = defaultdict(list)
    needed: list[Instruction] = []
    for instruction in instructions_in(blocks):
        (optional[instruction.result] if instruction.is_optional else needed).append(instruction)
    for instruction in needed:
        for operand in instruction.operands:
            needed += optional.pop(operand, ())
    kept = set(needed)
    for block in blocks:
        block.instructions = [each for each in block.instructions if each in kept]


def remove_moves(blocks: Sequence[Block], uses: Uses) -> None:
    """Turns `t = f(...); x = t` into `x = f(...)`, where nothing between them touches x."""
    for block in blocks:
        kept: list[Instruction] = []
        for instruction in block.instructions:
            if (maker := _maker_of_source(instruction, kept, uses)) is None:
                kept.append(instruction)
            else:
                maker.result = instruction.result
        block.instructions = kept


def _maker_of_source(
    move: Instruction, before: list[Instruction], uses: Uses
) -> Instruction | None:
    if move.opcode != Opcode.MOVE or len(uses[move.operands[0]]) > 1:
        return None
    for earlier in reversed(before):
        if earlier.result is move.operands[0]:
            return None if earlier.opcode == Opcode.MOVE else earlier
        touches = earlier.result is move.result or move.result in earlier.operands
        if touches or earlier.target or earlier.handler:
            break
    return None


def narrow_json(instructions: Sequence[Instruction], uses: Uses) -> None:
    """Tells json.loads which keys are read, where its result is only ever read by constant keys."""
    for instruction in instructions:
        if instruction.primitive == "json.loads" and instruction.result:
            keys = _keys_read(instruction.result, uses)
            if MISSING not in keys:
                instruction.operands[1] = Constant(tuple(dict.fromkeys(filter(_is_text, keys))))


def _keys_read(document: Register, uses: Uses) -> list[object]:
    """The keys that are read. MISSING is among them if any entry may be needed."""
    keys: list[object] = []
    for holder in (holders := [document]):
        for use in uses[holder]:
            if use.opcode == Opcode.MOVE or use.primitive == "assigned":
                holders += [use.result] if use.result and use.result not in holders else []
            elif use.primitive in _READ_ONE_KEY and holder not in use.operands[1:]:
                keys.append(constant_of(use.operands[1], str))
            elif use.opcode != Opcode.BRANCH and use.primitive not in _READ_NO_KEY:
                keys.append(MISSING)
    return keys


def _is_text(key: object) -> bool:
    return isinstance(key, str)
