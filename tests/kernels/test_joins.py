"""The join kernels of Datasets, and the table for close integer keys, against plain Python."""

import random

import pyarrow as pa
import pytest

from mrfast.frames.kernels.direct_table import DirectTable
from mrfast.kernels.objects.pairs import decode_pairs, encode_pairs
from mrfast.kernels.shuffle.group import group_bounds
from mrfast.kernels.shuffle.join import probe_batches
from mrfast.kernels.shuffle.table import ABSENT, KeyTable


@pytest.mark.parametrize("nbytes", [1, 10_000])
@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("held_left", [False, True])
def test_probing_pairs_the_values_that_a_nested_loop_would(held_left, keep, nbytes):
    draw = random.Random(0)
    held = sorted((draw.randrange(20), f"held {n}") for n in range(30))
    streamed = [(draw.randrange(30), n) for n in range(100)]
    (batch,), table = encode_pairs(held, 10_000), KeyTable()
    table.insert(batch.keys)
    bounds, batches = group_bounds(batch.keys), encode_pairs(streamed, 300)
    joined = probe_batches(batches, table, batch.values, bounds, held_left, keep, nbytes)
    expected = [
        (key, (partner, value) if held_left else (value, partner))
        for key, value in streamed
        for partner in [v for k, v in held if k == key] or [None] * keep
    ]
    assert [pair for result in joined for pair in decode_pairs(result)] == expected


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64()])
@pytest.mark.parametrize("place", ["lowest", "around zero", "highest"])
def test_a_direct_table_finds_only_the_keys_that_were_inserted(kind, place):
    draw, span, top = random.Random(1), 40, 2 ** (kind.bit_width - 1)
    least = {"lowest": -top, "around zero": -20, "highest": top - span}[place]
    inside = [*range(least, least + span), None]
    held, table = draw.choices(inside, k=50), DirectTable(least, span)
    groups = dict(zip(held, table.insert(pa.array(held, kind)), strict=True))
    assert len(table) == len(set(held) - {None}) + held.count(None)
    assert len(set(groups.values())) == len(groups)

    del groups[None]
    sought = draw.choices([*inside, -top, top - 1, 0], k=300)
    found = table.find(pa.array([0, 0, 0, *sought], kind)[3:])
    assert list(found) == [groups.get(key, ABSENT) for key in sought]
