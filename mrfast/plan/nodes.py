"""The plan's nodes, and those among them that move no data between partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import chain, pairwise
from typing import Any, Protocol, Self, TypeVar

from mrfast.compiler.chains.explaining import is_pure
from mrfast.compiler.transforms import Transform, Verb
from mrfast.plan.flow import Flow, Runner, merged
from mrfast.plan.operators import Operator
from mrfast.plan.streams import Concatenated, Encoded, Objects, Stream, Strings


class Demand(Enum):
    """How much of its parents' output a node reads."""

    AS_READ = auto()
    """All of it, provided that the node's own output is read to the end."""
    ALL = auto()
    """All of it, before the node gives any output, as a shuffle does."""
    SOME = auto()
    """Perhaps only a part, as a limit does."""


class Node:
    """One operation of a plan. Nodes are immutable, apart from the wish to be cached."""

    parents: Sequence[Node] = ()
    stream_type: type[Stream] = Objects
    label = ""
    native = False
    cached = False
    demand = Demand.AS_READ

    def functions(self) -> object:
        """Whatever holds user code, so that it can be checked for pickling before the job."""
        return None

    def input_names(self) -> Iterable[str]:
        """The paths and globs that it reads."""
        return ()

    def prepare(self) -> None:
        """Called before each job. It may run jobs of its own, and replace the node's parents."""

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        """Its flow, given its parents'. This runs whatever stages that flow will read."""
        raise NotImplementedError


class Apply(Node):
    def __init__(self, parent: Node, operator: Operator) -> None:
        self.parents, self.operator = (parent,), operator
        self.stream_type, self.label, self.native = (
            operator.stream_type,
            operator.label,
            operator.native,
        )

    def functions(self) -> object:
        return self.operator.run

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        operator = self.operator
        ranks = operator.ending.arguments if operator.ending else ()
        own = (
            [operator.transform]
            if operator.transform
            else [Transform(Verb.MAP, f) for f in ranks if f]
        )
        if own and all(map(is_pure, own)) and not operator.holds_memory:
            operator = replace(operator, native=True)
        return flows[0].then(operator)


class Union(Node):
    label, native = "union", True

    def __init__(self, parents: Sequence[Node]) -> None:
        self._members = parents
        stream_types = {parent.stream_type for parent in parents}
        self.stream_type = stream_types.pop() if len(stream_types) == 1 else Objects

    @property
    def parents(self) -> Sequence[Node]:  # type: ignore[override]
        """Unions of unions are flattened, so that a loop of them does not nest."""
        flat, pending = [], list(reversed(self._members))
        while pending:
            if type(node := pending.pop()) is Union and not node.cached:
                pending += reversed(node._members)
            else:
                flat.append(node)
        return flat

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        if len({flow.stream_type for flow in flows}) > 1:
            flows = tuple(flow.then(Operator("", Objects, native=True)) for flow in flows)
        parts = [(which, part) for which, flow in enumerate(flows) for part in flow.parts]
        open = partial(_open_one_of, [flow.open for flow in flows])
        return merged(flows, open, parts, flows[0].stream_type, self.label, at_once=False)


class Coalesce(Node):
    native = True

    def __init__(self, parent: Node, partitions: int) -> None:
        self.parents, self.partitions = (parent,), partitions
        self.stream_type, self.label = parent.stream_type, f"coalesce({partitions})"

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return coalesced(flows[0], self.partitions)


def coalesced(flow: Flow, partitions: int) -> Flow:
    """Joins neighbouring partitions until there are no more than so many."""
    if partitions >= len(flow.parts):
        return flow
    parts = [flow.parts[start:stop] for start, stop in even_ranges(len(flow.parts), partitions)]
    open = partial(_open_in_turn, flow.open, flow.stream_type)
    return replace(
        flow, open=open, parts=parts, depth=flow.depth + 1, layout=None, sample_part=None
    )


def even_ranges(total: int, count: int) -> Iterator[tuple[int, int]]:
    return pairwise(total * index // count for index in range(count + 1))


class _HasParents(Protocol):
    @property
    def parents(self) -> Sequence[Self]: ...


Vertex = TypeVar("Vertex", bound=_HasParents)


def upstream_first(
    root: Vertex, stop_at: Callable[[Vertex], bool] = lambda node: False
) -> list[Vertex]:
    """The nodes of a plan, each after its parents. Plans can be too deep for recursion."""
    order: list[Vertex] = []
    seen: set[Vertex] = set()
    pending = [(root, False)]
    while pending:
        node, parents_done = pending.pop()
        if parents_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            if not stop_at(node):
                pending += [(parent, False) for parent in reversed(node.parents)]
    return order


def _open_one_of(opens: Sequence[Callable[[Any], Stream]], part: tuple[int, Any]) -> Stream:
    return opens[part[0]](part[1])


def _open_in_turn(
    open: Callable[[Any], Any], stream_type: type[Stream], parts: Sequence[Any]
) -> Stream:
    if issubclass(stream_type, Encoded):
        return stream_type(chain.from_iterable(open(part).batches for part in parts))
    if issubclass(stream_type, Strings):
        return stream_type(chain.from_iterable(open(part).columns for part in parts))
    return Concatenated(open(part) for part in parts)
