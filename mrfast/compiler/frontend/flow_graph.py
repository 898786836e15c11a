"""The control flow of one function: its basic blocks, loops and exception handlers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from mrfast.compiler.frontend.bytecode import JUMPS, BytecodeOperation, handlers, operations

_ENDS = ("jump", "return_value", "throw", "unsupported")
_CHANGES_LOCAL = ("store_local", "delete_local", "save_local", "make_cell")


class Handler(NamedTuple):
    target: int
    depth: int
    """How much of the stack is kept."""
    saves_offset: bool


@dataclass(eq=False)
class BasicBlock:
    offset: int
    operations: list[BytecodeOperation] = field(default_factory=list)
    handler: Handler | None = None
    following: int | None = None
    """The offset at which it goes on, unless it always jumps or returns."""
    predecessors: list[BasicBlock] = field(default_factory=list)
    loops: set[int] = field(default_factory=set)
    """The offsets of the heads of the loops that it is in."""
    loop_changes: set[tuple[str, int]] = field(default_factory=set)
    """For the head of a loop: the operations in it that change a local, and which."""

    def successors(self) -> list[int]:
        last = self.operations[-1]
        targets = [self.handler.target] if self.handler else []
        targets += last.arguments[:1] if last.name in JUMPS else ()
        return targets if self.following is None else [*targets, self.following]


class FlowGraph(NamedTuple):
    blocks: list[BasicBlock]
    """Those that can be reached, each after all that lead to it other than round a loop."""
    local_names: tuple[str, ...]
    cell_stores: Counter[str]
    """How many places assign each cell variable, in this function and those inside it."""


@lru_cache(maxsize=1024)
def flow_graph(code: CodeType) -> FlowGraph:
    steps = operations(code)
    blocks = _in_flow_order(_basic_blocks(code, steps))
    _find_loops(blocks)
    own_cells = (name for name in code.co_cellvars if name not in code.co_varnames)
    names = (*code.co_varnames, *own_cells, *code.co_freevars)
    stores = Counter(names[step.arguments[0]] for step in steps if step.name == "store_cell")
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and inner.co_freevars:
            stores += flow_graph(inner).cell_stores
    return FlowGraph(blocks, names, stores)


def _basic_blocks(code: CodeType, steps: list[BytecodeOperation]) -> dict[int, BasicBlock]:
    table = handlers(code)
    starts = {0, *(edge for entry in table for edge in (entry.start, entry.end, entry.target))}
    starts |= {step.arguments[0] for step in steps if step.name in JUMPS}
    starts |= {step.offset for step in steps if step.name == "for_iter"}
    blocks: dict[int, BasicBlock] = {}
    block, is_open = BasicBlock(-1), False
    for step in steps:
        if step.offset != block.offset and (not is_open or step.offset in starts):
            if block.operations and block.operations[-1].name not in _ENDS:
                block.following = step.offset
            block = blocks[step.offset] = BasicBlock(step.offset)
            for entry in table:
                if entry.start <= step.offset < entry.end:
                    block.handler = Handler(entry.target, entry.depth, entry.lasti)
        block.operations.append(step)
        is_open = step.name not in JUMPS and step.name not in _ENDS
    return blocks


def _in_flow_order(blocks: dict[int, BasicBlock]) -> list[BasicBlock]:
    """Reverse postorder."""
    order, seen = [], {0}
    path = [(blocks[0], iter(blocks[0].successors()))]
    while path:
        block, successors = path[-1]
        if (offset := next(successors, None)) is None:
            order.append(path.pop()[0])
            continue
        blocks[offset].predecessors.append(block)
        if offset not in seen:
            seen.add(offset)
            path.append((blocks[offset], iter(blocks[offset].successors())))
    return order[::-1]


def _find_loops(blocks: list[BasicBlock]) -> None:
    place = {block: index for index, block in enumerate(blocks)}
    for head in blocks:
        pending = [block for block in head.predecessors if place[block] >= place[head]]
        for block in pending:
            if head.offset not in block.loops:
                block.loops.add(head.offset)
                head.loop_changes.update(
                    (step.name, step.arguments[0])
                    for step in block.operations
                    if step.name in _CHANGES_LOCAL
                )
                pending += block.predecessors if block is not head else ()


def is_caught(graph: FlowGraph, handler: Handler | None) -> bool:
    """Whether an exception meets an `except` or `finally`, and not only the compiler's tidying."""
    while handler is not None:
        block = next(block for block in graph.blocks if block.offset == handler.target)
        if block.operations[0].name == "enter_handler":
            return True
        handler = block.handler
    return False
