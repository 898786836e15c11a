"""Checks that nothing passes from one record to the next, other than through the interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from enum import Enum, auto

from mrfast.compiler.bindings import is_immutable
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.frontend.symbols import constant_of
from mrfast.compiler.instructions import Block, Constant, Instruction, Operand, reachable
from mrfast.compiler.machine.machine import Loading, Opcode
from mrfast.compiler.optimizer import instructions_in, uses_in
from mrfast.compiler.primitives.control import COUNTER

# Primitives that neither change an operand nor let it be reached through their result.
_READ_FIRST = frozenset("get getitem count index items keys values slice sum copy".split())
_READ_ALL = frozenset(
    """and_ bool contains difference endswith eq expect intersection is isinstance iterate join len
    list list_in_any_order ne not_ or_ startswith sub translate tuple union""".split()
)
_MAKE_CONTAINERS = frozenset(
    "list list_in_any_order new_dict new_instance new_set split re.findall".split()
)
_MAKE_ITERATORS = ("iterate", "iterate_each")
_COUNTING = (Opcode.COUNT, Opcode.DEFER)
_EFFECTS = (Opcode.EMIT, *_COUNTING)


class Copying(Enum):
    """When a captured list, dict or set may be copied into the machine.

    A record that leaves the machine might change the original, and the copy would then be stale.
    What is not copied is read where it is, which is slower.
    """

    ALWAYS = auto()
    IF_FLAT = auto()
    """If it holds no other list, dict or set."""
    NEVER = auto()


def may_change_captured(instructions: Sequence[Instruction]) -> bool:
    """Whether anything is changed that is not known to be new."""
    new = {
        i.result for i in instructions if i.opcode == Opcode.LIST or i.primitive in _MAKE_CONTAINERS
    }
    return any(
        i.opcode == Opcode.DEFER or (i.changes and i.operands[0] not in new) for i in instructions
    )


def copying_for(instructions: Sequence[Instruction], may_be_changed: bool) -> Copying:
    """`may_be_changed` says that the function, or code that gets its outputs, makes changes."""
    if not may_be_changed:
        return Copying.ALWAYS
    uses = uses_in(instructions)
    captured = [each for each in uses if isinstance(each, Constant) and _is_mutable(each)]
    escapes = any(not _only_reads(use, each) for each in captured for use in uses[each])
    return Copying.NEVER if escapes else Copying.IF_FLAT


def _is_mutable(constant: Constant) -> bool:
    is_bound_data = constant.binding is not None and constant.loading == Loading.COPIED
    is_frozen = constant.is_fixed or isinstance(constant.value, frozenset | Decimal)
    return is_bound_data and not is_frozen


def _only_reads(use: Instruction, operand: Operand) -> bool:
    if use.opcode == Opcode.BRANCH or use.primitive in _READ_ALL:
        return True
    if use.primitive in ("extend", "update"):
        return use.operands[0] is not operand
    return use.primitive in _READ_FIRST and operand not in use.operands[1:]


def check_generators_finish(loops: Sequence[tuple[Block, Block]], record: Block) -> None:
    """Refuses to drop a generator inside its `try`, since CPython would then run its handlers."""
    for body, again in loops:
        if record in reachable(body, again):
            first = next(iter(instructions_in(reachable(body))))
            reason = "may stop reading a generator that yields inside a try statement"
            raise NotCompilable(reason, first.line, first.transform)


def cut_after_leaving(blocks: Sequence[Block]) -> None:
    """Unlinks the code that only the interpreter can reach. Call it after the checks."""
    for block in filter(_ends_in_leaving, blocks):
        block.next = block.instructions[-1].handler = None


def check_plain_loop(entry: Block, record: Block, after_last: Block, transform: int) -> None:
    """Refuses a function over a partition, unless it treats each record by itself.

    Only then can a record leave the machine alone, as a partition of one.
    """

    def refuse(reason: str, instruction: Instruction | None = None) -> NotCompilable:
        line = instruction.line if instruction and instruction.transform <= transform else None
        return NotCompilable(reason, line, transform)

    loop, after = reachable(record), reachable(after_last)
    if any(block.next is None and not _ends_in_leaving(block) for block in loop):
        raise refuse("can stop before the end of its partition")
    if record in after or set(after) & set(loop):
        raise refuse("does more than one loop over its partition")
    for instruction in instructions_in(after):
        if not instruction.is_optional and instruction.primitive != "assigned":
            raise refuse("does something after its loop over the partition", instruction)
    setup, body = instructions_in(reachable(entry, record)), instructions_in(loop)
    for instruction in setup:
        if instruction.opcode in _EFFECTS:
            raise refuse("yields or counts before its loop over the partition", instruction)
    made = {instruction.result for instruction in setup} - {None}
    used = {operand for instruction in body for operand in instruction.operands}
    is_changing = any(instruction.changes for instruction in body)
    iterators = {i.result for i in setup if i.primitive in _MAKE_ITERATORS}
    for instruction in setup:
        is_read = instruction.opcode == Opcode.NEXT or instruction.primitive == "iterate"
        if not is_read and not iterators.isdisjoint(instruction.operands):
            raise refuse("keeps an iterator from one record to the next", instruction)
    for instruction in body:
        kept = [each for each in instruction.operands if each in made]
        if instruction.result in made & used or any(
            not _is_safe_to_share(instruction, each, setup, is_changing) for each in kept
        ):
            raise refuse("keeps something from one record to the next", instruction)


def check_after_append(after: Block, record: Block, transform: int) -> None:
    """A function that fills a list hands each item on at once, and not when the list is full.

    That shows if it then changes the item, or reads one that a later function has changed.
    """
    later = [each for each in instructions_in(reachable(record)) if each.transform > transform]
    is_changed_later = may_change_captured(later)
    for instruction in instructions_in(reachable(after, record)):
        if instruction.transform <= transform and (instruction.changes or is_changed_later):
            reason = "may change or read a record after adding it to its result"
            raise NotCompilable(reason, instruction.line, transform)


def check_may_stop_early(record: Block) -> None:
    """Refuses a program whose counts would be wrong if its reader stopped within a record.

    The machine finishes a record before it hands anything on. The interpreter stops at each output.
    """
    blocks = reachable(record)
    counting = next((each for each in instructions_in(blocks) if each.opcode in _COUNTING), None)
    if counting is None:
        return
    for block in blocks:
        for place, instruction in enumerate(block.instructions):
            if instruction.opcode == Opcode.EMIT:
                rest = Block(block.instructions[place + 1 :], block.next)
                if any(i.opcode in _EFFECTS for i in instructions_in(reachable(rest, record))):
                    reason = "counts while it gives several records to code that may stop reading"
                    raise NotCompilable(reason, counting.line, counting.transform)


def _ends_in_leaving(block: Block) -> bool:
    return bool(block.instructions) and block.instructions[-1].primitive == "leave"


def _is_safe_to_share(
    use: Instruction, operand: Operand, setup: Sequence[Instruction], is_changing: bool
) -> bool:
    """Whether something that was made before the loop stays as it is, for this use of it."""
    makers = [instruction for instruction in setup if instruction.result is operand]
    if all(_moves_immutable(maker) for maker in makers):
        return True
    if any(maker.primitive in _MAKE_ITERATORS for maker in makers):
        return False
    is_flat = all(maker.primitive == "new_set" for maker in makers)
    # Reading a defaultdict writes to it.
    is_default_dict = any(
        maker.primitive == "new_dict" and constant_of(maker.operands[1], int) > COUNTER
        for maker in setup
    )
    return _only_reads(use, operand) and not is_default_dict and (is_flat or not is_changing)


def _moves_immutable(instruction: Instruction) -> bool:
    source = instruction.operands[0] if instruction.opcode == Opcode.MOVE else None
    return isinstance(source, Constant) and (source.is_fixed or is_immutable(source.value))
