"""The iterator that keeps a key whole across batches."""

from itertools import pairwise
from random import Random

import pytest

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.shuffle.key_runs import key_runs
from mrfast.shuffle.sorting import in_one_piece


@pytest.mark.parametrize("width", [1, 2])
def test_runs_keep_every_row_and_share_no_key(width):
    random = Random(width)
    for _ in range(300):
        count = random.randrange(30)
        keys = sorted(bytes(random.choices(b"abc", k=2)) for _ in range(count))
        whole = Batch(Column(keys), Column(b"%d" % row for row in range(count)))
        cuts = sorted([0, count, *random.choices(range(count + 1), k=random.randrange(12))])
        batches = (whole.slice(start, stop) for start, stop in pairwise(cuts))
        values, seen = [], set()
        for run in key_runs(batches, lambda keys: keys.substrings(0, width)):
            slices = list(run)
            groups = {key[:width] for batch in slices for key in batch.keys.to_list()}
            assert all(map(len, slices))
            assert in_one_piece(run) or (len(groups) == 1 and len(slices) > 1)
            assert seen.isdisjoint(groups)
            seen |= groups
            values += [value for batch in slices for value in batch.values.to_list()]
        assert values == whole.values.to_list()
