"""Cuts a sorted stream of batches between keys, so that no key is split over two runs."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.shuffle.group import group_bounds
from mrfast.shuffle.partitioners import Grouping, whole_keys


def key_runs(
    batches: Iterable[Batch], grouping: Grouping = whole_keys
) -> Iterator[Iterable[Batch]]:
    """Yields the rows of sorted batches, in order, as runs that have no key in common.

    A run is one of two things, which `sorting.in_one_piece` tells apart:

    - a list of one batch, which holds all the rows of each of its keys;
    - an iterator over the batches of a single key, which may not fit in memory. It is valid only
      until the next run is asked for.
    """
    for (_, spans_batches), run in groupby(_labelled_slices(batches, grouping), itemgetter(0)):
        slices = map(itemgetter(1), run)
        yield slices if spans_batches else [next(slices)]


def _labelled_slices(
    batches: Iterable[Batch], grouping: Grouping
) -> Iterator[tuple[tuple[int, bool], Batch]]:
    """Yields slices, each labelled with its run's number and whether that run spans batches."""
    run, continued = 0, False
    for batch, following in pairwise(chain((batch for batch in batches if len(batch)), [None])):
        assert batch is not None
        keys, start, stop = grouping(batch.keys), 0, len(batch)
        goes_on = (
            following is not None and grouping(following.keys.slice(0, 1))[0] == keys[stop - 1]
        )
        if continued or goes_on:
            bounds = group_bounds(keys)
            if continued:
                start = bounds[1]
                yield (run, True), batch.slice(0, start)
            if goes_on and start < stop:
                stop = bounds[len(bounds) - 2]
        if start < stop:
            yield (run := run + 1, False), batch.slice(start, stop)
        if stop < len(batch):
            yield (run := run + 1, True), batch.slice(stop, len(batch))
        continued = goes_on
