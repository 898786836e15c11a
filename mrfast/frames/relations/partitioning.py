"""The partitioning of Frames by their keys' hash."""

from collections.abc import Sequence
from dataclasses import replace

from mrfast.frames.operators.shuffling import ColumnHashPartitioner
from mrfast.frames.relations.basic import Relation, keys_within
from mrfast.frames.relations.streams import TableTransform, table_step
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.shuffles.partitioning import ByHash, Routed

_BUCKET_FACTOR = 6


class ByColumns(ByHash):
    """Hash partitioning with larger buckets, since each one costs some calls into pyarrow."""

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Routed:
        spare = runner.task_memory // 16 // runner.tuning.bucket_bytes
        factor = max(1, min(_BUCKET_FACTOR, spare))
        lighter = tuple(replace(flow, nbytes=flow.nbytes // factor) for flow in flows)
        return ColumnHashPartitioner(super().choose(runner, lighter)[0].buckets), flows


class Placement:
    """Whether all the rows of each key are in one partition already.

    They are after a shuffle by those keys, and in a tiny input that is only one partition.
    """

    def __init__(self, source: Relation, keys: Sequence[str]) -> None:
        self._keys, self._placed_by = keys, keys_within(source.keyed_by, keys)
        self.label = "in place if its input was shuffled" if self._placed_by else "shuffle by hash"

    def in_place(
        self, runner: Runner, flow: Flow, label: str, transform: TableTransform
    ) -> Flow | None:
        """Adds the step to the flow. Returns None if the rows need a shuffle first."""
        is_tiny = len(flow.parts) == 1 and flow.nbytes < runner.tuning.driver_bytes
        if not ((flow.layout and self._placed_by) or (is_tiny and self._keys)):
            return None
        flow = flow.then(table_step(label, transform, holds_memory=True))
        return flow if self._keys in self._placed_by else replace(flow, layout=None)
