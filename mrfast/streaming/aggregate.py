"""`-reducer aggregate`, which is its own combiner."""

from collections.abc import Iterable, Iterator

from mrfast.kernels.memory.batch import Batch
from mrfast.streaming.commands import CommandEnvironment
from mrfast.streaming.kernels.value_aggregators import Subtotals, ValueAggregator


class AggregateReducer:
    """On the map side it is a Folding of routed rows, whose sort keys end in the counted item."""

    def states(self) -> Subtotals:
        return Subtotals()

    def as_states(self, batch: Batch) -> Batch:
        return batch

    def run(self, around: CommandEnvironment, batches: Iterable[Batch]) -> Iterator[Batch]:
        aggregator = ValueAggregator()
        yield from map(aggregator.add, batches)
        yield aggregator.finish()
