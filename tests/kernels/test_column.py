import io
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrfast.kernels.memory.batch import BatchBuilder
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column, Indices
from tests.kernels.samples import batch_of, every_shape, keys_of, numbered, rows_of

rows = st.lists(st.binary(max_size=40))
bounds = st.integers(-50, 50)


@given(rows, bounds, bounds, st.binary(max_size=20))
def test_columns_behave_as_lists_of_bytes(rows, start, stop, affix):
    column = Column(rows)
    assert list(column) == pickle.loads(pickle.dumps(column)).to_list() == rows
    assert column.nbytes == sum(map(len, rows))
    assert column.slice(abs(start), abs(stop)).to_list() == rows[abs(start) : abs(stop)]
    assert column.substrings(start, stop).to_list() == [row[start:stop] for row in rows]
    assert column.wrapped(affix, b"!").to_list() == [affix + row + b"!" for row in rows]
    assert bytes(column.joined(affix)) == b"".join(row + affix for row in rows)
    assert column.take(Indices(reversed(range(len(rows))))).to_list() == rows[::-1]


@every_shape
@pytest.mark.parametrize("nbytes", [1, 1000, 1 << 30])
def test_pieces_are_bounded_and_rejoin(shape, nbytes):
    rows = numbered(keys_of(shape, 500))
    rejoined = BatchBuilder()
    for piece in batch_of(rows).pieces(nbytes):
        assert len(piece) and piece.slice(0, len(piece) - 1).nbytes < nbytes
        rejoined.extend(piece)
    assert rows_of(rejoined.finish()) == rows


def test_a_buffer_keeps_its_content_as_it_grows():
    buffer, content = Buffer(), bytes(range(251)) * 30_000
    source = io.BytesIO(content)
    while buffer.fill(source.readinto, 1 + len(buffer)):
        pass
    assert bytes(buffer) == content


def test_a_viewed_buffer_refuses_to_move():
    buffer = Buffer(b"x")
    with memoryview(buffer), pytest.raises(BufferError):
        buffer.extend(bytes(1000))
