"""Inlines one call of a Python function: follows its jumps, loops, handlers and yields."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.flow_graph import BasicBlock, Handler, is_caught
from mrfast.compiler.frontend.joins import Edge, join, may_be_unbound, move_together, take_edge
from mrfast.compiler.frontend.stack import StackOperations
from mrfast.compiler.frontend.symbols import (
    NONE,
    Callee,
    CapturedCell,
    Cell,
    Loop,
    Symbol,
    constant_of,
    is_none,
)
from mrfast.compiler.instructions import Block, Constant, Register
from mrfast.compiler.machine.machine import Opcode

OnYield = Callable[[Symbol], None]

_MOST_UNROLLED = 2


class CallFrame(StackOperations):
    def __init__(
        self,
        builder: Builder,
        function: Callee,
        arguments: Sequence[Symbol],
        on_yield: OnYield | None = None,
    ) -> None:
        """Given `on_yield`, a function that is no generator yields the items of its result."""
        super().__init__(builder, function, arguments)
        self._on_yield, self._callers_handler = on_yield, builder.handler
        self._edges: defaultdict[int, list[Edge]] = defaultdict(list)
        self._loop_heads: dict[int, Edge] = {}
        self._returns: list[Edge] = []
        self._current = self._graph.blocks[0]
        self._has_ended = False

    def run(self, shows_lines: bool) -> Symbol:
        """Emits the function's code, and gives its result."""
        builder = self._builder
        outer_loops = builder.loops
        self.jump(0)
        with builder.keeping_context():
            for block in self._graph.blocks:
                if block.offset not in self._edges:
                    continue  # Only a condition that is known to be false leads to it.
                builder.loops = outer_loops | {(self, head) for head in block.loops}
                builder.handler = self._callers_handler
                if block.handler and is_caught(self._graph, block.handler):
                    builder.handler = partial(self._edge_to_handler, block.handler)
                self._run_block(block, shows_lines)
        return join(builder, self._returns)[0] if self._returns else NONE

    def _run_block(self, block: BasicBlock, shows_lines: bool) -> None:
        values = join(self._builder, self._edges.pop(block.offset))
        self._locals, self._stack = values[: len(self._locals)], values[len(self._locals) :]
        self._current, self._has_ended = block, False
        if block.offset in block.loops:
            self._start_loop(block)
        for name, arguments, _, line in block.operations:
            if shows_lines:
                self._builder.line = line
            getattr(self, name)(*arguments)
        if block.following is not None and not self._has_ended:
            self.jump(block.following)

    def _start_loop(self, head: BasicBlock) -> None:
        """Gives a register to each local that the loop changes."""
        for index in sorted({index for _, index in head.loop_changes}):
            if isinstance(self._locals[index], Cell | CapturedCell):
                continue  # An inlined comprehension only puts it aside, and then puts it back.
            is_deleted = ("delete_local", index) in head.loop_changes
            carried = Register(is_deleted or may_be_unbound(self._locals[index]), is_carried=True)
            self._builder.move(carried, self._locals[index])
            self._locals[index] = carried
        self._builder.enter(Block())
        self._loop_heads[head.offset] = Edge(self._builder.block, self._values())

    def _values(self) -> list[Symbol]:
        return [*self._locals, *self._stack]

    def _edge_to_handler(self, handler: Handler) -> Block:
        kept = self._values()[: len(self._locals) + handler.depth]
        values = [*kept, *[NONE] * handler.saves_offset, self._builder.exception]
        edges = self._edges[handler.target]
        if not edges or edges[-1].values != values:
            edges.append(Edge(Block(), values))
        return edges[-1].block

    def _jump_from(self, block: Block, offset: int) -> None:
        """Makes a side exit lead to an offset, and goes on where it was."""
        main, self._builder.block = self._builder.block, block
        self.jump(offset)
        self._builder.block, self._has_ended = main, False

    # Jumps

    def jump(self, offset: int) -> None:
        builder, self._has_ended = self._builder, True
        if (head := self._loop_heads.get(offset)) is None:
            self._edges[offset].append(take_edge(builder, self._values()))
            return
        moves = []
        for before, now in zip(head.values, self._values(), strict=True):
            if before is not now:
                assert isinstance(before, Register) and before.is_carried
                moves.append((before, now))
        move_together(builder, moves)
        builder.jump(head.block)

    def jump_if(self, offset: int, wanted: bool) -> None:
        self._branch(self._stack.pop(), wanted, offset)

    def jump_if_none(self, offset: int, wanted: bool) -> None:
        self._branch(self._builder.is_same(self._stack.pop(), NONE), wanted, offset)

    def jump_if_or_pop(self, offset: int, wanted: bool) -> None:
        self._branch(self._stack[-1], wanted, offset)
        self._stack.pop()

    def _branch(self, condition: Symbol, wanted: bool, offset: int) -> None:
        truth = self._builder.known_truth(condition)
        if truth is None:
            self._builder.branch(condition, wanted, taken := Block())
            self._jump_from(taken, offset)
        elif truth == wanted:
            self.jump(offset)

    def for_iter(self, exit_offset: int) -> None:
        builder, head = self._builder, self._current.offset
        builder.loops -= {(self, head)}
        loop = builder.loop(self._stack[-1], done := Block())
        self._stack.pop()
        self._jump_from(done, exit_offset)
        self._push(loop)
        self._loop_heads[head] = Edge(loop.again, self._values())
        self._push(loop.item)

    # Ways out

    def return_value(self) -> None:
        if self._on_yield and not self._function.code.co_flags & inspect.CO_GENERATOR:
            self._yield_result(self._on_yield)
        self._returns.append(take_edge(self._builder, [self._stack.pop()]))

    def _yield_result(self, on_yield: OnYield) -> None:
        """`return [x]` becomes `yield x`, so that no list is made."""
        self._builder.handler = self._callers_handler
        items = self._builder.items_of_display(self._stack[-1])
        if items is None or len(items) > _MOST_UNROLLED:
            self.yield_from()
            return
        for item in items:
            on_yield(item)
        self._stack[-1] = NONE

    def throw(self, count: int) -> None:
        builder = self._builder
        if count:
            exception, *cause = self._take(count)
            if not all(map(is_none, cause)):
                builder.leave()  # Only the interpreter can tell whether the cause is valid.
            if constant_of(exception, type):
                exception = builder.call(exception)
            builder.primitive("raise", None, exception)
        builder.primitive("leave", None, NONE)
        builder.block = Block()

    def yield_value(self) -> None:
        assert self._on_yield
        self._on_yield(self._stack.pop())
        self._push(NONE)

    def yield_from(self) -> None:
        builder = self._builder
        assert self._on_yield
        loop = builder.loop(self._stack.pop(), done := Block())
        self._on_yield(loop.item)
        builder.jump(loop.again)
        builder.block = done
        self._push(NONE)


def generator_loop(builder: Builder, run: Callable[[OnYield], object], done: Block) -> Loop:
    """Starts a loop over what `run` yields. Its body is emitted once, however many yields."""
    yields: list[Edge] = []
    resumptions: list[Block] = []
    readers_handler, is_guarded = builder.handler, False

    def on_yield(item: Symbol) -> None:
        nonlocal is_guarded
        is_guarded |= builder.handler is not readers_handler
        yields.append(take_edge(builder, [item, Constant(len(yields))]))
        resumptions.append(builder.block)

    run(on_yield)
    builder.jump(done)
    if not yields:
        return Loop(NONE, Block())
    item, which = join(builder, yields)
    body, again = builder.block, Block()
    builder.block = again
    for number, resumption in enumerate(resumptions[1:], 1):
        is_this = builder.primitive("eq", None, which, Constant(number))
        builder.emit(Opcode.BRANCH, [is_this], number=True, target=resumption)
    builder.jump(resumptions[0])
    builder.block = body
    if is_guarded:
        builder.enter(Block())
        builder.guarded_loops.append((builder.block, again))
    return Loop(item, again)
