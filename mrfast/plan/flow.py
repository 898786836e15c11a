"""Flows: stages under construction, which have a source and operators but no sink yet."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from mrfast.context import Dependency, Tuning
from mrfast.plan.operators import Operator
from mrfast.plan.stages import Part, Pipeline, Stage
from mrfast.plan.streams import Stream
from mrfast.shipping import Broadcast, broadcast
from mrfast.shuffle.partitioners import HashPartitioner, Partitioner

_LONGEST_LABEL = 200
_MOST_BRANCHES_PER_TASK = 64


class Runner(Protocol):
    """What the planner needs of the runtime. The scheduler implements it."""

    workers: int
    task_memory: int
    tuning: Tuning
    temp_dir: str

    def run(self, stage: Stage, absorb: Callable[[int, Any], None]) -> None:
        """Runs every task, and calls `absorb(task, summary)` once for each."""

    def free_all_but(self, needed: frozenset[Stage]) -> None:
        """Frees the blocks of stages that are neither needed nor cached."""


class Layout(NamedTuple):
    """Says how a flow is partitioned by key, so that a later shuffle on that key can be skipped.

    Partition i holds the keys of the partitioner's buckets from bounds[i] up to bounds[i + 1].
    """

    partitioner: Partitioner
    bounds: Sequence[int]
    requested: bool
    """Whether the user chose the number of partitions."""

    @property
    def partitions(self) -> int:
        return len(self.bounds) - 1

    @property
    def is_plain_hash(self) -> bool:
        """Whether rows were placed by the hash of their whole key."""
        partitioner = self.partitioner
        return isinstance(partitioner, HashPartitioner) and partitioner.hashes_whole_keys

    def equals(self, other: Layout | None) -> bool:
        """Whether the two are co-partitioned: every key has the same partition in both."""
        if other is None or other.partitions != self.partitions:
            return False
        ours, theirs = self.partitioner, other.partitioner
        same_hash = self.is_plain_hash and other.is_plain_hash and type(ours) is type(theirs)
        return (ours == theirs or same_hash) and all(
            a * theirs.buckets == b * ours.buckets
            for a, b in zip(self.bounds, other.bounds, strict=True)
        )


@dataclass(frozen=True)
class Flow:
    """The partitions of one node's output, not yet computed.

    In a task, `pipeline(part)` gives the stream of one partition. `then` adds an operator, and
    `stage` adds the sink.
    """

    pipeline: Pipeline
    parts: Sequence[Part]
    stream_type: type[Stream]
    nbytes: int
    """An estimate of its size, from the sizes of what it reads."""
    labels: tuple[str, ...]
    """The names of its steps, which make up the name of its stage."""
    inputs: frozenset[Stage] = frozenset()
    """The stages that the parts' dependencies name."""
    calls_user_code: bool = False
    is_cheap: bool = True
    """Whether all its work is native, so that tasks of equal size take about equally long."""
    depth: int = 0
    """How many operators a record passes through in one task."""
    memory_consumers: int = 0
    layout: Layout | None = None
    sample_part: Callable[[Any, int], Any] | None = None
    """Given a part's input and n, returns an input that reads only n scattered windows of it.

    It is None unless the source can seek and every operator is repeatable.
    """

    @classmethod
    def reading(
        cls,
        source: Callable[[Any], Any],
        inputs: Iterable[Any],
        stream_type: type[Stream],
        nbytes: int,
        label: str,
    ) -> Flow:
        """Returns a flow with one partition for each input, which `source` opens in the task."""
        parts = [Part(number, input) for number, input in enumerate(inputs)]
        return cls(Pipeline(source), parts, stream_type, nbytes, (label,))

    def then(self, operator: Operator) -> Flow:
        """Returns the flow with one more operator."""
        return replace(
            self,
            pipeline=replace(self.pipeline, operators=(*self.pipeline.operators, operator)),
            stream_type=operator.stream_type,
            labels=(*self.labels, operator.label) if operator.label else self.labels,
            calls_user_code=self.calls_user_code or operator.calls_user_code,
            is_cheap=self.is_cheap and operator.is_cheap,
            depth=self.depth + 1,
            memory_consumers=self.memory_consumers + operator.memory_consumers,
            layout=self.layout if operator.keeps_keys else None,
            sample_part=self.sample_part if operator.repeatable else None,
        )

    def with_side_inputs(self, stages: Set[Stage]) -> Flow:
        """Returns the flow with every task also reading these stages whole, as a broadcast."""
        whole = [Dependency(number) for number in sorted(stage.number for stage in stages)]
        parts = [part._replace(dependencies=(*part.dependencies, *whole)) for part in self.parts]
        return replace(self, parts=parts, inputs=self.inputs | stages, sample_part=None)

    def stage(self, label: str, sink: Callable[[Any], Any], memory_consumers: int = 0) -> Stage:
        """Returns the stage whose tasks each hand one partition's stream to `sink`."""
        name = " > ".join(filter(None, (*self.labels, label)))
        consumers = max(1, self.memory_consumers + memory_consumers)
        stage = Stage(name, replace(self.pipeline, sink=sink), self.parts, self.inputs, consumers)
        if self.stream_type.is_table and not self.calls_user_code:
            stage.table_bytes = self.nbytes
        return stage


Members = Sequence[tuple[int, Part]]
"""The partitions that make up one merged partition, each after the position of its flow."""


@dataclass(frozen=True)
class MergedSource:
    """A source that runs other pipelines, and makes one stream of theirs with `join`."""

    branches: list[Pipeline] | Broadcast[list[Pipeline]]
    join: Callable[[Iterator[Any]], Any]

    def __call__(self, members: Members) -> Any:
        branches = self.branches if isinstance(self.branches, list) else self.branches.value
        return self.join(branches[branch](part) for branch, part in members)


def merged(
    flows: Sequence[Flow],
    partitions: Iterable[Members],
    join: Callable[[Iterator[Any]], Any] = next,
    label: str = "",
) -> Flow:
    """Returns a flow whose partitions are made of those of other flows, with no shuffle.

    `join` gets the members' streams, which are opened one at a time. The default suits partitions
    of one member each.
    """
    parts = []
    for number, members in enumerate(partitions):
        dependencies = dict.fromkeys(d for _, part in members for d in part.dependencies)
        parts.append(Part(number, members, tuple(dependencies)))
    names = dict.fromkeys(" > ".join(filter(None, flow.labels)) for flow in flows)
    calls_user_code, branches = any(f.calls_user_code for f in flows), [f.pipeline for f in flows]
    # Each task unpickles its pipeline anew, which would make a wide union quadratic. Branches with
    # no user code have no state to keep apart, so a worker can load them once for all its tasks.
    is_shared = len(branches) > _MOST_BRANCHES_PER_TASK and not calls_user_code
    return Flow(
        Pipeline(MergedSource(broadcast(branches) if is_shared else branches, join)),
        parts,
        flows[0].stream_type,
        nbytes=sum(flow.nbytes for flow in flows),
        labels=(*flows[0].labels, label) if len(names) == 1 else (_abridged(names), label),
        inputs=stages_read(flows),
        calls_user_code=calls_user_code,
        is_cheap=all(flow.is_cheap for flow in flows),
        depth=max(flow.depth for flow in flows) + 1,
        memory_consumers=max(flow.memory_consumers for flow in flows),
    )


def stages_read(flows: Iterable[Flow]) -> frozenset[Stage]:
    """Returns the stages whose blocks any of the flows reads."""
    return frozenset().union(*(flow.inputs for flow in flows))


def _abridged(names: Iterable[str]) -> str:
    text = " | ".join(names)
    return f"({text if len(text) < _LONGEST_LABEL else text[:_LONGEST_LABEL] + '...'})"
