"""Stages: what the planner hands to the scheduler. A stage is plain data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mrfast.context import Dependency, StoredBlock
from mrfast.plan.operators import Operator

_stage_numbers = itertools.count()


class Part(NamedTuple):
    """Describes one partition: what a task must read to compute it."""

    number: int
    """Its position in its flow. It stays the same when only some of the partitions are run."""
    input: Any
    """What the pipeline's source opens, such as some file splits or a range of buckets."""
    dependencies: Sequence[Dependency] = ()
    """All the output of earlier stages that the task reads."""


@dataclass(frozen=True)
class Pipeline:
    """The code of a task: a source, the operators that its records pass through, and a sink."""

    source: Callable[[Any], Any]
    """Opens a Part's input as a stream."""
    operators: tuple[Operator, ...] = ()
    sink: Callable[[Any], Any] | None = None
    """Consumes the last stream, and returns a small summary for the driver."""

    def __call__(self, part: Part) -> Any:
        """Returns the sink's summary of one partition or, if there is no sink, its stream."""
        stream = self.source(part.input)
        for operator in self.operators:
            stream = operator.apply(stream, part.number)
        return self.sink(stream) if self.sink else stream


@dataclass(eq=False)
class Stage:
    """A set of tasks that can run at the same time. Each runs the pipeline on one of the parts.

    A stage is kept after its blocks are freed, since it is also the lineage for recomputing them.
    """

    name: str
    pipeline: Pipeline
    parts: Sequence[Part]
    inputs: frozenset[Stage]
    """The stages that the parts' dependencies name."""
    memory_consumers: int
    """How many hash tables, sorts and shuffle writers share each task's memory."""
    table_bytes: float = math.inf
    """The size of its input if it is a Frame's stage that calls no user code, else infinite."""
    number: int = field(default_factory=_stage_numbers.__next__)
    blocks: dict[int, StoredBlock] = field(default_factory=dict)
    """The stored output of each task that has run."""
    classes: set[type] = field(default_factory=set)
    """The user's classes that the pickles in its blocks may refer to."""
