"""An external merge sort. It is the only way in which the reduce side spills to disk."""

from collections.abc import Callable, Iterable, Iterator

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.shuffle.merge import Merge
from mrfast.kernels.shuffle.sort import sort_order, word_order
from mrfast.shuffle.scatter import ROW_OVERHEAD
from mrfast.shuffle.scratch import ScratchFile

BatchCombiner = Callable[[Iterable[Batch]], Iterable[Batch]]


def in_one_piece(bucket: Iterable[Batch]) -> Batch | None:
    """Returns the bucket as one batch if it is already in memory, as most are, or else None."""
    return bucket[0] if isinstance(bucket, list) and len(bucket) == 1 else None


def sort_batch(batch: Batch) -> Batch:
    """Returns the batch in key order. The sort is stable."""
    words = batch.sort_words()
    return batch.take(sort_order(batch.keys) if words is None else word_order(words))


def sort_batches(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yields the rows in key order, spilling if they do not fit. The sort is stable."""
    if (only := in_one_piece(batches)) is not None:
        yield sort_batch(only)
        return
    context = task()
    runs, pile = SortedRuns(), BatchBuilder()
    for whole in batches:
        for batch in whole.pieces(context.batch_bytes):
            pile.extend(batch)
            if pile.footprint + ROW_OVERHEAD * len(pile) > context.memory // 2:
                runs.add(pile.finish())
    if runs:
        runs.add(pile.finish())
        yield from runs.merged()
    elif len(pile):
        yield sort_batch(pile.finish())


class SortedRuns:
    """Sorted runs on disk. `combine` shrinks a sorted stream each time that it is merged."""

    def __init__(self, combine: BatchCombiner = iter) -> None:
        self._combine = combine
        self._runs: list[ScratchFile] = []

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, batch: Batch) -> None:
        """Sorts a batch and writes it to disk as one run."""
        if len(batch):
            task().metrics.sorted_runs += 1
            self._runs.append(ScratchFile([sort_batch(batch)]))

    def merged(self) -> Iterable[Batch]:
        """Returns the rows of all runs in key order, after as many merge passes as it takes."""
        context = task()
        # A merge holds one piece of every run, and a piece is at least one row.
        piece = max(run.largest_piece for run in self._runs)
        fan_in = max(2, min(context.tuning.fan_in, context.memory // 2 // piece))
        while len(self._runs) > fan_in:
            self._shorten(fan_in)
        context.metrics.merge_passes += 1
        return self._merge(self._runs)

    def _shorten(self, fan_in: int) -> None:
        """Merges neighbouring runs in one pass, stopping once a single merge can take the rest."""
        task().metrics.merge_passes += 1
        at = 0
        while (excess := len(self._runs) - fan_in) > 0 and at + 1 < len(self._runs):
            stop = at + min(fan_in, excess + 1)
            self._runs[at:stop] = [ScratchFile(self._merge(self._runs[at:stop]))]
            at += 1

    def _merge(self, runs: list[ScratchFile]) -> Iterable[Batch]:
        return self._combine(Merge(runs, task().batch_bytes))
