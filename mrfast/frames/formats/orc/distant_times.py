"""Reads a timestamp column that has times outside 1678 to 2261, such as 9999-12-31.

pyarrow reads ORC's times as nanoseconds, which cannot hold those. But the file has seconds and
nanoseconds in separate streams. So those streams are copied into a small ORC file in memory, as two
columns that pyarrow can read: the seconds as integers, and the nanoseconds as times in 2015.
"""

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.expressions.zones import wall_clock
from mrfast.frames.formats.orc.footer import Footer, in_plain_chunks
from mrfast.frames.formats.orc.protobuf import encode_field, encode_message

_PRESENT, _DATA, _SECONDARY = 0, 1, 5  # kinds of stream
_LONG, _STRUCT, _INSTANT = 4, 12, 18  # kinds of type
# By a column's encoding, which gives its version of run-length encoding: some zeros, and how many.
_ZEROS = {0: (b"\x7f\0\0", 130), 2: (b"\xc1\xff\0\0", 512)}

_EPOCH = 1_420_070_400
"""ORC counts seconds from the start of 2015, on the writer's clock."""


def as_two_columns(footer: Footer, stripe: int, column: int) -> bytes:
    """An ORC file of the seconds and the nanoseconds in one top-level column of a stripe."""
    rows = footer.stripes[stripe].rows
    encoding, streams = footer.column_streams(stripe, column, (_PRESENT, _DATA, _SECONDARY))
    if encoding not in _ZEROS:
        raise ValueError("the encoding of a timestamp column is unknown")
    if rows > 2**31:
        raise ValueError("a stripe has a false number of rows")
    run, length = _ZEROS[encoding]
    zeros = in_plain_chunks(run * (rows // length + 1), footer.chunk_size)
    placed = [(1, kind, data) for kind, data in streams.items() if kind != _SECONDARY]
    placed += [(2, kind, data) for kind, data in (streams | {_DATA: zeros}).items()]

    listed = [encode_message({1: kind, 2: number, 3: len(data)}) for number, kind, data in placed]
    encodings = [encode_field(1, kind) for kind in (0, encoding, encoding)]
    data = b"".join(data for _, _, data in placed)
    root = encode_message({1: _STRUCT, 2: b"\1\2", 3: [b"seconds", b"nanoseconds"]})
    types = [root, encode_field(1, _LONG), encode_field(1, _INSTANT)]
    return footer.similar_file(data, encode_message({1: listed, 2: encodings}), types, rows)


def as_times(batch: pa.RecordBatch, zone: str) -> tuple[pa.Array, pa.Array]:
    """Takes a batch of `as_two_columns`, and the zone of the writer's clock.

    Returns that clock's microseconds since 1970, and the nanoseconds that are left over.
    """
    offset = _on_clock(pa.array([_EPOCH]), zone)[0].as_py() - _EPOCH
    seconds = pc.add_checked(batch["seconds"], _EPOCH - offset)
    nanoseconds = pc.subtract(batch["nanoseconds"].view(pa.int64()), _EPOCH * 10**9)
    # Writers round a time before 1970 towards zero, if it has any milliseconds.
    is_rounded = pc.and_(pc.less(seconds, 0), pc.greater_equal(nanoseconds, 10**6))
    seconds = _on_clock(pc.subtract(seconds, is_rounded.cast(pa.int64())), zone)
    fraction = pc.divide(nanoseconds, 1000)
    microseconds = pc.add_checked(pc.multiply_checked(seconds, 10**6), fraction)
    return microseconds, pc.subtract(nanoseconds, pc.multiply(fraction, 1000))


def _on_clock(seconds: pa.Array, zone: str) -> pa.Array:
    return wall_clock(seconds.view(pa.timestamp("s", zone))).view(pa.int64())
