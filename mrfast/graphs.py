"""Walks graphs that share nodes, such as plans and expressions."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def inputs_first(roots: Iterable[T], inputs_of: Callable[[T], Iterable[T]]) -> list[T]:
    """Lists each node once, after its inputs. It loops, since a graph can be very deep.

    Nodes are told apart by `id`, because `==` on expressions builds a comparison.
    """
    order: list[T] = []
    seen, path, pending = set(), [], [iter(roots)]
    while pending:
        for node in pending[-1]:
            if id(node) not in seen:
                seen.add(id(node))
                if inputs := inputs_of(node):
                    path.append(node)
                    pending.append(iter(inputs))
                    break
                order.append(node)
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order
