"""The kernels that copy chosen rows give what pyarrow does."""

import random
from array import array

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from mrfast.frames.kernels.gather import gather, true_rows
from mrfast.frames.kernels.vectors import indices_as_array
from mrfast.kernels.memory.column import Indices

KINDS = [pa.int32(), pa.float64(), pa.decimal128(25, 2), pa.string(), pa.large_string()]


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("nulls", [0, 0.01, 0.5])
def test_gathering_from_a_slice(kind, nulls):
    draw = random.Random(0)
    numbers = [None if draw.random() < nulls else draw.randrange(-99, 99) for _ in range(200)]
    values = pa.array(numbers).cast(kind)
    for count in range(1, 40):
        some = values.slice(draw.randrange(100))
        rows = array("I", (draw.randrange(len(some)) for _ in range(count)))
        (found := gather(some, Indices(rows))).validate(full=True)
        assert found == some.take(list(rows))


def test_the_true_rows_of_a_slice():
    draw = random.Random(1)
    flags = pa.array([draw.choice([True, True, False, None]) for _ in range(300)])
    for start in range(12):
        for count in (0, 1, 55, 56, 57, 63, 64, 65, 200):
            for mask in (flags.slice(start, count), flags.fill_null(True).slice(start, count)):
                found = indices_as_array(true_rows(mask)).to_pylist()
                assert found == pc.indices_nonzero(mask).to_pylist()
