"""The partitionings of Frames."""

from dataclasses import dataclass, field, replace
from typing import Any

from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node, upstream_first
from mrfast.plan.partitioning import ByHash, ByRange, Choice

_BUCKET_FACTOR = 6


class ByColumns(ByHash):
    """Buckets are larger than for Python objects: each costs some calls into pyarrow."""

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        spare = runner.task_memory // 16 // runner.tuning.bucket_bytes
        factor = max(1, min(_BUCKET_FACTOR, spare))
        lighter = tuple(replace(flow, nbytes=flow.nbytes // factor) for flow in flows)
        return super().choose(runner, lighter)[0], flows


@dataclass(frozen=True)
class BySample(ByRange):
    """Reads the key columns first, which costs less than storing whole rows to sample them."""

    sample: Node = field(kw_only=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return ByRange, (self.partitions,)

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        if flows[0].nbytes < 4 * runner.tuning.segment_bytes:
            return super().choose(runner, flows)
        keys = _flow_of(self.sample, runner)
        whole = replace(keys, nbytes=flows[0].nbytes, thin=lambda part, _: part)
        return super().choose(runner, (whole,))[0], flows


def _flow_of(node: Node, runner: Runner) -> Flow:
    flows: dict[Node, Flow] = {}
    for step in upstream_first(node):
        flows[step] = step.expand(runner, *(flows[parent] for parent in step.parents))
    return flows[node]
