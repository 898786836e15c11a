"""What planning produces: flows, which are still lazy, and stages, which are run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from mrfast.context import Block, Tuning
from mrfast.plan.operators import Operator
from mrfast.plan.streams import Stream
from mrfast.shuffle.partitioners import HashPartitioner, Partitioner

_stage_numbers = itertools.count()


@dataclass(eq=False)
class Stage:
    """Tasks that can run at the same time: one call of `run` for each part.

    A stage outlives its blocks, since it is also the recipe for making them again.
    """

    name: str
    run: Callable[[Any], Any]
    parts: Sequence[Any]
    inputs: frozenset[Stage]
    memory_consumers: int
    """How many tables, sorts and scatters share each task's memory."""
    number: int = field(default_factory=_stage_numbers.__next__)
    blocks: dict[int, Block] = field(default_factory=dict)
    classes: set[type] = field(default_factory=set)
    """Those that its blocks may refer to by token."""


class Runner(Protocol):
    """What planning needs of the runtime."""

    @property
    def workers(self) -> int: ...

    @property
    def task_memory(self) -> int: ...

    @property
    def tuning(self) -> Tuning: ...

    @property
    def temp_dir(self) -> str: ...

    def run(self, stage: Stage, absorb: Callable[[int, Any], None]) -> None:
        """Runs every task, and calls `absorb(task, summary)` once for each."""

    def free_all_but(self, needed: frozenset[Stage]) -> None:
        """Frees the blocks of stages that are neither needed nor cached."""


class Layout(NamedTuple):
    """Partition i holds the keys of the partitioner's buckets bounds[i] to bounds[i + 1]."""

    partitioner: Partitioner
    bounds: Sequence[int]
    requested: bool
    """Whether the user chose the number of partitions."""

    @property
    def partitions(self) -> int:
        return len(self.bounds) - 1

    @property
    def is_plain_hash(self) -> bool:
        return self.partitioner == HashPartitioner(self.partitioner.buckets)

    def equals(self, other: Layout | None) -> bool:
        """Whether every key has the same partition in both. Hash buckets may differ in number."""
        if other is None or other.partitions != self.partitions:
            return False
        ours, theirs = self.partitioner, other.partitioner
        return (ours == theirs or (self.is_plain_hash and other.is_plain_hash)) and all(
            a * theirs.buckets == b * ours.buckets
            for a, b in zip(self.bounds, other.bounds, strict=True)
        )


@dataclass(frozen=True)
class Flow:
    """A dataset's partitions: `open(part)`, inside a task, gives the records of one of them."""

    open: Callable[[Any], Stream]
    parts: Sequence[Any]
    stream_type: type[Stream]
    nbytes: int
    """An estimate, from the sizes of what it reads."""
    labels: tuple[str, ...]
    inputs: frozenset[Stage] = frozenset()
    native: bool = True
    depth: int = 0
    memory_consumers: int = 0
    layout: Layout | None = None
    sample_part: Callable[[Any, int], Any] | None = None
    """Where it is cheap and harmless: gives a part that reads n scattered bits of this one."""

    def then(self, operator: Operator) -> Flow:
        apply = _apply_numbered if operator.numbered else _apply
        return replace(
            self,
            open=partial(apply, self.open, operator.run),
            parts=[Numbered(*p) for p in enumerate(self.parts)]
            if operator.numbered
            else self.parts,
            stream_type=operator.stream_type,
            labels=(*self.labels, operator.label) if operator.label else self.labels,
            native=self.native and operator.native,
            depth=self.depth + 1,
            memory_consumers=self.memory_consumers + operator.holds_memory,
            layout=self.layout if operator.keeps_keys else None,
            sample_part=self.sample_part if operator.native else None,
        )

    def stage(self, label: str, sink: Callable[[Any], Any], memory_consumers: int = 0) -> Stage:
        """The stage whose tasks each hand one partition's stream to `sink`."""
        name = " > ".join(filter(None, (*self.labels, label)))
        run = partial(_apply, self.open, sink)
        return Stage(
            name, run, self.parts, self.inputs, max(1, self.memory_consumers + memory_consumers)
        )


def merged(
    flows: Sequence[Flow],
    open: Callable[[Any], Stream],
    parts: Sequence[Any],
    stream_type: type[Stream],
    label: str,
    *,
    at_once: bool,
) -> Flow:
    """A flow whose `open` opens other flows: all `at_once`, or one after another."""
    memory_consumers = [flow.memory_consumers for flow in flows]
    sources = dict.fromkeys(" > ".join(flow.labels) for flow in flows)
    return Flow(
        open,
        parts,
        stream_type,
        nbytes=sum(flow.nbytes for flow in flows),
        labels=(*flows[0].labels, label) if len(sources) == 1 else (_abridged(sources), label),
        inputs=frozenset().union(*(flow.inputs for flow in flows)),
        native=all(flow.native for flow in flows),
        depth=max(flow.depth for flow in flows) + 1,
        memory_consumers=sum(memory_consumers) if at_once else max(memory_consumers),
    )


class Numbered(NamedTuple):
    number: int
    part: Any


def _abridged(sources: dict[str, None]) -> str:
    text = " | ".join(sources)
    return f"({text if len(text) < 200 else text[:200] + '...'})"


def _apply(open: Callable[[Any], Stream], run: Callable[[Stream], Any], part: Any) -> Any:
    return run(open(part))


def _apply_numbered(open: Callable[[Any], Stream], run: Callable[..., Any], part: Numbered) -> Any:
    return run(part.number, open(part.part))
