"""The base class of a plan's nodes, and the nodes that need no shuffle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import ClassVar, Protocol, Self, TypeVar

from mrfast.graphs import inputs_first
from mrfast.plan.flow import Flow, Runner, merged
from mrfast.plan.operators import Operator
from mrfast.plan.streams import Objects, Stream


class Demand(Enum):
    """How much of its parents' output a node reads."""

    AS_READ = auto()
    """All of it, provided that the node's own output is read to the end."""
    ALL = auto()
    """All of it, before the node gives any output, as a shuffle does."""
    SOME = auto()
    """Perhaps only a part, as a limit does."""


class Node:
    """One operation of a plan. Only `cached` may change once a node is built."""

    parents: Sequence[Node] = ()
    origins: Sequence[Node] = ()
    """The plans whose saved output it reads. A job does not run them, but `explain` shows them."""
    stream_type: type[Stream] = Objects
    label = ""
    """Its line in `explain()`. A node without one is left out."""
    calls_user_code = False
    cached = False
    demand = Demand.AS_READ
    incidental: ClassVar[tuple[str, ...]] = ("label", "cached")
    """The attributes that have no bearing on its rows. A checkpoint compares all the others."""

    def functions(self) -> object:
        """Returns whatever holds user code, so that it is checked for pickling before the job."""
        return None

    def input_names(self) -> Iterable[str]:
        """Returns the paths and globs that it reads."""
        return ()

    def prepare(self) -> None:
        """Gets ready for a job. It may run jobs of its own, and replace the node's parents."""

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        """Returns its flow, given its parents'. It first runs any stages that this will read."""
        raise NotImplementedError


class Apply(Node):
    """Applies an operator to each partition."""

    def __init__(self, parent: Node, operator: Operator) -> None:
        self.parents, self.operator = (parent,), operator
        self.stream_type, self.label = operator.stream_type, operator.label
        self.calls_user_code = operator.calls_user_code

    def functions(self) -> object:
        return self.operator if self.calls_user_code else None

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return flows[0].then(self.operator)


class Union(Node):
    """Has the partitions of all its parents, in order."""

    label = "union"

    def __init__(self, parents: Sequence[Node]) -> None:
        self._members = parents
        stream_types = {parent.stream_type for parent in parents}
        self.stream_type = stream_types.pop() if len(stream_types) == 1 else Objects

    @property
    def parents(self) -> Sequence[Node]:  # type: ignore[override]
        """Its members. Unions of unions are flattened, so that a loop of them does not nest."""
        flat, pending = [], list(reversed(self._members))
        while pending:
            if type(node := pending.pop()) is Union and not node.cached:
                pending += reversed(node._members)
            else:
                flat.append(node)
        return flat

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return united(flows)


class Coalesce(Node):
    """Reduces the number of partitions by joining neighbours."""

    def __init__(self, parent: Node, partitions: int) -> None:
        self.parents, self.partitions = (parent,), partitions
        self.stream_type, self.label = parent.stream_type, f"coalesce({partitions})"

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return coalesced(flows[0], self.partitions)


def united(flows: Sequence[Flow]) -> Flow:
    """Returns one flow with the partitions of all these flows, in order."""
    if len({flow.stream_type for flow in flows}) > 1:
        flows = [flow.then(Operator("", Objects)) for flow in flows]
    partitions = ([(branch, part)] for branch, flow in enumerate(flows) for part in flow.parts)
    return merged(flows, partitions, label=Union.label)


def coalesced(flow: Flow, partitions: int) -> Flow:
    """Returns the flow with neighbouring partitions joined, until there are at most so many."""
    if partitions >= len(flow.parts):
        return flow
    members = [(0, part) for part in flow.parts]
    runs = (members[start:stop] for start, stop in even_ranges(len(members), partitions))
    return merged([flow], runs, flow.stream_type.chained)


def even_ranges(total: int, count: int) -> Iterator[tuple[int, int]]:
    """Cuts `range(total)` into `count` runs of nearly equal length, and yields their bounds."""
    return pairwise(total * index // count for index in range(count + 1))


class _HasParents(Protocol):
    @property
    def parents(self) -> Sequence[Self]: ...


Vertex = TypeVar("Vertex", bound=_HasParents)


def upstream_first(
    root: Vertex, stop_at: Callable[[Vertex], bool] = lambda node: False
) -> list[Vertex]:
    """Returns a plan's nodes, each after its parents. It goes no further than `stop_at` nodes."""
    return inputs_first([root], lambda node: () if stop_at(node) else node.parents)
