"""`-reducer aggregate`, which is its own combiner."""

from collections.abc import Iterable, Iterator

from mrfast.kernels.batch import Batch
from mrfast.kernels.value_aggregators import Aggregator, Subtotals
from mrfast.streaming.commands import Surroundings


class Aggregate:
    """On the map side it is a Folding of routed rows, whose sort keys end in the counted item."""

    def states(self) -> Subtotals:
        return Subtotals()

    def as_states(self, batch: Batch) -> Batch:
        return batch

    def run(self, around: Surroundings, batches: Iterable[Batch]) -> Iterator[Batch]:
        aggregator = Aggregator()
        yield from map(aggregator.add, batches)
        yield aggregator.finish()
