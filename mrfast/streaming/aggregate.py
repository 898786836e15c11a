"""`-reducer aggregate`, which is its own combiner."""

from collections.abc import Iterable, Iterator

from mrfast.kernels.memory.batch import Batch
from mrfast.streaming.commands import CommandEnvironment
from mrfast.streaming.kernels.value_aggregators import Subtotals, ValueAggregator


class AggregateReducer:
    """Hadoop's built-in aggregate reducer, which also serves as its own combiner.

    On the map side it is the `Folding` that the engine's combiner runs. The rows there are routed,
    and their sort keys end in the item that is counted.
    """

    def states(self) -> Subtotals:
        """Returns empty partial aggregates for the combiner."""
        return Subtotals()

    def as_states(self, batch: Batch) -> Batch:
        """Returns the rows unchanged, since a mapper's row is already a valid subtotal."""
        return batch

    def run(self, context: CommandEnvironment, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Reduces sorted rows to one result for each key."""
        aggregator = ValueAggregator()
        yield from map(aggregator.add, batches)
        yield aggregator.finish()
