"""Plans how a shuffle's map output is regrouped, so that reducers fetch only their own buckets.

A map task leaves whole segments on its node. A merge runs there too: it takes a gigabyte or so
of them, and gives out one piece for each lane, the range of buckets that one reducer reads.

    segments on node A ─ merge ─┬─ lane 0 ──┬─ reducer 0
                                └─ lane 1 ─┐│
    segments on node B ─ merge ─┬─ lane 0 ─│┘
                                └─ lane 1 ─┴── reducer 1

So there are merges x lanes pieces, however many map tasks there were. Where those would be too
many or too small, neighbouring lanes share a piece, and a further round of merges parts them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mrfast.context import Tuning
from mrfast.plan.nodes import even_ranges
from mrfast.runtime.ray.objects import Shard

# A merge's list of inputs travels with it, and Ray looks up each one.
_MOST_SHARDS = 1024
# A reduce task unpickles every excerpt in its pieces, so many small ones are worth splitting too.
_EXCERPTS_PER_PIECE = 128


class Bundle(NamedTuple):
    """Some neighbouring lanes, and the objects that hold their rows."""

    lanes: Sequence[range]
    shards: Sequence[Shard]
    is_exact: bool
    """Whether the objects hold no other rows."""


class BundleSplit(NamedTuple):
    """How to merge a bundle: each run of objects gives one piece for each group of lanes."""

    runs: list[list[Shard]]
    groups: list[Sequence[range]]


def split(bundle: Bundle, merge_bytes: int, tuning: Tuning) -> BundleSplit | None:
    """Plans a bundle's next merge, or returns None if its reducers should read it as it is."""
    lanes, shards, is_exact = bundle
    if is_exact and len(lanes) == 1:
        return None
    nbytes = sum(shard.size for shard in shards)
    excerpts = sum(shard.excerpts for shard in shards)
    pieces = max(nbytes // tuning.piece_bytes, excerpts // _EXCERPTS_PER_PIECE)
    widest = min(len(lanes), tuning.fan_out)
    runs = list(_runs(shards, merge_bytes, by_node=True))
    if pieces < widest * len(runs) and nbytes <= tuning.segment_bytes * tuning.fan_in // 4:
        runs = list(_runs(shards, merge_bytes, by_node=False))  # Little enough to bring together.
    if pieces < 2 and len(shards) <= max(tuning.fan_in, 2 * len(runs)):
        return None
    count = min(widest, max(min(pieces, 2), pieces // len(runs), 1))
    return BundleSplit(runs, [lanes[start:stop] for start, stop in even_ranges(len(lanes), count)])


def hull(lanes: Sequence[range]) -> range:
    """Returns the smallest range of buckets that covers all the lanes."""
    return range(min(lane.start for lane in lanes), max(lane.stop for lane in lanes))


def _runs(shards: Sequence[Shard], limit: int, by_node: bool) -> Iterator[list[Shard]]:
    """Groups objects into the inputs of merges, of at most `limit` bytes each."""
    run: list[Shard] = []
    nbytes = 0
    for shard in sorted(shards, key=lambda shard: shard.node):
        is_full = nbytes + shard.size > limit or len(run) == _MOST_SHARDS
        if run and (is_full or (by_node and shard.node != run[0].node)):
            yield run
            run, nbytes = [], 0
        run.append(shard)
        nbytes += shard.size
    if run:
        yield run
