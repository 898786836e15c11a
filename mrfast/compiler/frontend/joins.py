"""Where paths meet: gives each value that differs between them one register."""

from collections.abc import Sequence
from typing import NamedTuple

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import Symbol, Tuple, items_of
from mrfast.compiler.instructions import Block, Constant, Register
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.members import MISSING


class Edge(NamedTuple):
    """A path that is still open at the end of `block`, and the values that it brings."""

    block: Block
    values: Sequence[Symbol]


def take_edge(builder: Builder, values: Sequence[Symbol]) -> Edge:
    """Ends the current path, to go on at a later `join`."""
    edge, builder.block = Edge(builder.block, values), Block()
    return edge


def join(builder: Builder, edges: Sequence[Edge]) -> list[Symbol]:
    """Goes on where the edges meet, and returns the values there."""
    if len(edges) == 1:
        builder.block = edges[0].block
        return list(edges[0].values)
    moves: list[tuple[Register, Sequence[Symbol]]] = []
    joined = [_joined(each, moves) for each in zip(*(e.values for e in edges), strict=True)]
    meeting = Block()
    for index, edge in enumerate(edges):
        builder.block = edge.block
        for target, sources in moves:
            builder.move(target, sources[index])
        builder.jump(meeting)
    builder.block = meeting
    return joined


def move_together(builder: Builder, moves: Sequence[tuple[Register, Symbol]]) -> None:
    """Assigns all the targets at once, as in `a, b = b, a`."""
    sources = [builder.operand(source) for _, source in moves]
    targets = [target for target, _ in moves]
    for index, source in enumerate(sources):
        if source in targets[:index]:
            sources[index] = builder.compute(Opcode.MOVE, [source], is_optional=True)
    for target, source in zip(targets, sources, strict=True):
        if target is not source:
            builder.move(target, source)


def may_be_unbound(symbol: Symbol) -> bool:
    if isinstance(symbol, Register):
        return symbol.may_be_unbound
    return isinstance(symbol, Constant) and symbol.value is MISSING


def _joined(symbols: Sequence[Symbol], moves: list[tuple[Register, Sequence[Symbol]]]) -> Symbol:
    first = symbols[0]
    if all(symbol is first for symbol in symbols):
        return first
    tuples = [items for symbol in symbols if (items := items_of(symbol)) is not None]
    if len(tuples) == len(symbols) and len({len(items) for items in tuples}) == 1:
        return Tuple([_joined(items, moves) for items in zip(*tuples, strict=True)])
    target = Register(may_be_unbound=any(map(may_be_unbound, symbols)))
    moves.append((target, symbols))
    return target
