"""A sort samples only a few tasks' keys, unless those show that it needs the others."""

import random

import pytest

import mrfast
from mrfast import from_arrow

COUNT = 20_000
SHUFFLED = random.Random(0).sample(range(COUNT), COUNT)


@pytest.mark.parametrize(
    ("keys", "reads_all"),
    [
        (SHUFFLED, False),
        ([*SHUFFLED[:-1000], *range(2 * COUNT, 2 * COUNT - 1000, -1)], False),
        (range(COUNT), True),
        (range(COUNT, 0, -1), True),
        ([*[1] * (COUNT - 1), 0], True),  # The pilots agree, and are in order. The last row is not.
    ],
    ids=["shuffled", "unseen keys", "ascending", "descending", "all but one in order"],
)
def test_the_pilots_suffice_only_if_they_agree(tiny_engine, keys, reads_all):
    result = from_arrow({"k": keys, "place": range(COUNT)}).sort("k").to_arrow()
    assert result["place"].to_pylist() == sorted(range(COUNT), key=keys.__getitem__)
    stages = [stage for stage in mrfast.last_report().stages if stage.name.endswith("sample")]
    assert (sum(stage.metrics.records_in for stage in stages) == COUNT) == reads_all
