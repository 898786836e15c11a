"""The partitioning of Frames by their keys' hash."""

from dataclasses import replace

from mrfast.plan.flow import Flow, Runner
from mrfast.plan.shuffles.partitioning import ByHash, Choice

_BUCKET_FACTOR = 6


class ByColumns(ByHash):
    """Hash partitioning with larger buckets, since each one costs some calls into pyarrow."""

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        spare = runner.task_memory // 16 // runner.tuning.bucket_bytes
        factor = max(1, min(_BUCKET_FACTOR, spare))
        lighter = tuple(replace(flow, nbytes=flow.nbytes // factor) for flow in flows)
        return super().choose(runner, lighter)[0], flows
