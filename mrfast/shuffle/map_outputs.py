"""What the driver knows of a shuffle's map output: the buckets' weights, and who filled them."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from mrfast.context import Segment, task

# A map task that fills at least one bucket in this many is read by every reduce task. That costs
# few wasted look-ups, and spares the driver a record for each map task and bucket.
_DENSE_RATIO = 8


class Senders(NamedTuple):
    """The map tasks whose segments one reduce task must look at."""

    stage: int
    dense: Sequence[int]
    """Those that filled many buckets. All reduce tasks share this list."""
    sparse: Sequence[int]
    """The others that have rows for this reduce task."""

    def segments(self) -> list[Segment]:
        """Returns their segments in the order of the tasks. Called in the reduce task."""
        context, senders = task(), sorted([*self.dense, *self.sparse])
        return [segment for sender in senders for segment in context.segments(self.stage, sender)]


class MapOutputs:
    """Collects the summaries of one map stage, in time proportional to the buckets with rows."""

    def __init__(self, stage: int, buckets: int) -> None:
        self.weights = [0] * buckets
        self._stage = stage
        self._dense = array("I")
        self._sparse: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))

    def add(self, sender: int, weights: Mapping[int, int]) -> None:
        """Records the weight of each bucket for which a map task has rows."""
        totals = self.weights
        for bucket, weight in weights.items():
            totals[bucket] += weight
        if _DENSE_RATIO * len(weights) >= len(totals):
            self._dense.append(sender)
        else:
            for bucket in weights:
                self._sparse[bucket].append(sender)

    def senders(self, buckets: range) -> Senders:
        """Returns the map tasks that may have rows for these buckets."""
        sparse = {sender for bucket in buckets for sender in self._sparse.get(bucket, ())}
        return Senders(self._stage, self._dense, array("I", sparse))
