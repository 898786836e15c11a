"""Run-length encoding gives back each key's values in order, whether it is on or off."""

from random import Random

import pytest

import mrfast
from mrfast.context import Tuning
from mrfast.kernels.memory.column import Column
from mrfast.streaming.lines import LineFormat
from mrfast.streaming.run_length import collapse, expand


def round_trip(lines_of_batches):
    batches = [LineFormat(b"\t").parse(Column(lines)) for lines in lines_of_batches]
    collapsed = list(collapse(batches))
    rows = [
        row
        for batch in expand(collapsed)
        for row in zip(batch.keys.to_list(), batch.values.to_list(), strict=True)
    ]
    return sum(map(len, collapsed)), rows


@pytest.mark.parametrize("is_on", [True, False])
def test_rows_survive_the_round_trip(is_on):
    random = Random(0)
    batches = [
        [(random.choice([b"", b"a", b"bb"]), random.choice(values)) for _ in range(500)]
        for values in ([b"1"], [b"1"], [b"1", b"2"], [b""], [b"1"])
    ]
    lines = [[b"\t".join(row) for row in batch] for batch in batches]
    # Batches of 100 rows cut through the runs.
    with mrfast.Engine(0, tuning=Tuning(batch_bytes=800, run_length_bytes=48 * is_on)):
        shuffled, rows = mrfast.parallelize([lines]).map(round_trip).first()
    assert shuffled == (3 + 500 + 3 + 3 if is_on else 2500)
    given = [row for batch in batches for row in batch]
    assert sorted(rows, key=lambda row: row[0]) == sorted(given, key=lambda row: row[0])
