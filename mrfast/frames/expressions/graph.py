"""Walks and pickles expressions as graphs.

An expression may use one node many times, and may be thousands of nodes deep. So everything here
visits a shared node once, and nothing recurses. Nodes are told apart by `id`, because `==` on
expressions builds a comparison.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from mrfast.graphs import inputs_first

if TYPE_CHECKING:
    from mrfast.frames.expressions.tree import Expr

T = TypeVar("T")
_ARGS = attrgetter("args")

Recursion: TypeAlias = Generator[Any, Any, T]
"""A recursive function written as a generator: `result = yield f(x)` stands for the call `f(x)`."""


def post_order(
    roots: Iterable[Expr], stop_at: Callable[[Expr], object] | None = None
) -> Sequence[Expr]:
    """Lists each node once, after its operands. Operands of a `stop_at` node are not visited."""
    if stop_at is None:
        return roots.nodes if isinstance(roots, Expressions) else inputs_first(roots, _ARGS)
    return inputs_first(roots, lambda node: () if stop_at(node) else node.args)


def fold(roots: Sequence[Expr], visit: Callable[[Expr, list[T]], T]) -> list[T]:
    """Calls `visit(node, results for its operands)` on each node. Returns the roots' results."""
    results: dict[int, T] = {}
    for node in post_order(roots):
        results[id(node)] = visit(node, [results[id(arg)] for arg in node.args])
    return [results[id(root)] for root in roots]


def with_args(node: Expr, args: Iterable[Expr]) -> Expr:
    """Copies a node, giving it other operands."""
    twin = object.__new__(type(node))
    vars(twin).update(vars(node), args=tuple(args), probe=None)
    return twin


def run_recursion(call: Recursion[T]) -> T:
    """Runs a Recursion on a stack of its own. An exception ends all the calls in progress."""
    stack, result = [call], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as returned:
            stack.pop()
            result = returned.value
    return result  # type: ignore[return-value]


class Expressions(tuple["Expr", ...]):
    """Expressions that are pickled as one flat list of nodes, so that what they share stays so."""

    @cached_property
    def nodes(self) -> Sequence[Expr]:
        """Their `post_order`, which is kept since each batch needs it."""
        return inputs_first(self, _ARGS)

    def __reduce__(self) -> tuple[Any, ...]:
        order = post_order(self)
        places = {id(node): place for place, node in enumerate(order)}
        states = [
            {**vars(n), "probe": None, "args": [places[id(a)] for a in n.args]} for n in order
        ]
        return _unpickled, (list(map(type, order)), states, [places[id(root)] for root in self])


def _unpickled(
    classes: list[type[Expr]], states: list[dict[str, Any]], roots: list[int]
) -> Expressions:
    nodes = list(map(object.__new__, classes))
    for node, state in zip(nodes, states, strict=True):
        vars(node).update(state, args=tuple(nodes[place] for place in state["args"]))
    return Expressions(nodes[place] for place in roots)
