"""Walks graphs that share nodes, such as plans and expressions."""

from collections.abc import Callable, Iterable, Reversible
from typing import TypeVar

T = TypeVar("T")


def inputs_first(roots: Iterable[T], inputs_of: Callable[[T], Reversible[T]]) -> list[T]:
    """Lists each node once, after its inputs. It loops, since a graph can be very deep.

    Nodes are told apart by `id`, because `==` on expressions builds a comparison.
    """
    order, seen = [], set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, inputs_done = pending.pop()
        if inputs_done:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            pending.append((node, True))
            pending += [(source, False) for source in reversed(inputs_of(node))]
    return order
