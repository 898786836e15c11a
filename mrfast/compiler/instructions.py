"""Instructions in blocks: a program as the translator makes it, before it is linked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mrfast.compiler.machine.machine import Loading, Opcode
from mrfast.compiler.members import MISSING


@dataclass(eq=False)
class Register:
    may_be_unbound: bool = False
    is_iterator: bool = False
    is_carried: bool = False
    """Whether it keeps its value from one round of a loop to the next."""


@dataclass(eq=False)
class Constant:
    value: Any
    binding: int | None = None
    """For a value that was read from outside the function: its place among the Bindings."""
    is_fixed: bool = True
    """False for a container or an instance, which may be another in the next task."""
    loading: Loading = Loading.COPIED
    derive: Callable[[Any], Any] | None = None
    """Makes, in each task, what the program needs from the bound value."""

    @property
    def is_plain(self) -> bool:
        """Whether the compiler may work with its value."""
        return self.is_fixed and self.loading == Loading.COPIED and self.value is not MISSING


Operand = Register | Constant


@dataclass(eq=False)
class Instruction:
    opcode: Opcode
    operands: list[Operand]
    result: Register | None = None
    number: int = 0
    primitive: str = ""
    reference: Callable[..., Any] | None = None
    target: Block | None = None
    handler: Block | None = None
    changes: bool = False
    """Whether it may change the list, dict or set that is its first operand."""
    is_optional: bool = False
    """Whether it can be dropped if nothing uses its result."""
    objection: str | None = None
    """Why the function cannot be compiled, if this instruction turns out to be needed."""
    reason: str | None = None
    """For an instruction that leaves the machine: why it does."""
    line: int | None = None
    transform: int = 0


@dataclass(eq=False, repr=False)
class Block:
    """Instructions that run in turn, unless one of them jumps. Then comes `next`, if any."""

    instructions: list[Instruction] = field(default_factory=list)
    next: Block | None = None

    def successors(self) -> list[Block]:
        exits = [block for i in self.instructions for block in (i.handler, i.target) if block]
        return [*exits, self.next] if self.next else exits


def reachable(start: Block, stop: Block | None = None) -> list[Block]:
    """The blocks that can be reached from `start`, without entering `stop`."""
    found, seen = [start], {start, stop}
    for block in found:
        for successor in block.successors():
            if successor not in seen:
                seen.add(successor)
                found.append(successor)
    return found
