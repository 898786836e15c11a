"""File objects for the compressed formats that no library opens safely as a whole file."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

from zlib_ng import zlib_ng

from mrfast.kernels.memory.column import RECORD_LIMIT

ZLIB, GZIP, BARE_DEFLATE = 15, 31, -15
"""zlib's `wbits` for each wrapping of Deflate data."""

_READ_BYTES = 1 << 16
_PIECE_BYTES = 1 << 18

# Hadoop's chunks are 256 KB unless it is configured otherwise.
_LARGEST_CHUNK = 1 << 26
_WRITTEN_BLOCK_BYTES = 1 << 17
_BEST_SNAPPY_RATIO, _BEST_LZ4_RATIO = 22, 255

# The start of an LZ4 frame with independent blocks and no checksums, by their largest size.
_LZ4_HEADERS = {
    1 << 16: bytes.fromhex("04224d18604082"),
    1 << 18: bytes.fromhex("04224d186050fb"),
    1 << 20: bytes.fromhex("04224d18606051"),
    1 << 22: bytes.fromhex("04224d18607073"),
}
_LZ4_END = bytes(4)


class PieceReader(io.RawIOBase):
    """A readable file object over an iterator of byte strings."""

    def __init__(self, pieces: Iterator[Any]) -> None:
        self._pieces = filter(len, pieces)
        self._ready = memoryview(b"")

    def readinto(self, target: Any) -> int:
        self._ready = self._ready or memoryview(next(self._pieces, b""))
        size = min(len(target), len(self._ready))
        target[:size], self._ready = self._ready[:size], self._ready[size:]
        return size


class PieceWriter(io.RawIOBase):
    """A writable file object that hands a copy of each piece to `take`. Closing calls `finish`."""

    def __init__(
        self, take: Callable[[bytes], object], finish: Callable[[], object] = tuple
    ) -> None:
        self._take, self._finish = take, finish

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._take(piece := bytes(data))  # The caller may reuse its buffer.
        return len(piece)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._finish()


def joined(pieces: Iterable[bytes]) -> bytes:
    """Joins what a decompressor gives. Raises OSError if that is more than a record may be."""
    found, size = [], 0
    for piece in pieces:
        if (size := size + len(piece)) > RECORD_LIMIT:
            raise OSError("a compressed block holds more than 1 GiB, which is the limit")
        found.append(piece)
    return b"".join(found)


def read_whole(file: Any) -> bytes:
    """Reads a decompressing file object to its end, as `joined` does."""
    return joined(iter(partial(file.read, _READ_BYTES), b""))


def inflate(window_bits: int, raw: bytes) -> bytes:
    """Decompresses one stream. `window_bits` is ZLIB, GZIP or BARE_DEFLATE."""
    stream = zlib_ng.decompressobj(window_bits)
    data = stream.decompress(raw, RECORD_LIMIT)
    if not stream.eof:
        raise EOFError("a compressed block is cut short, or holds more than the limit of 1 GiB")
    return data


def joined_streams(file: BinaryIO, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompresses concatenated streams to the end of the file, skipping zeros between them.

    `BZ2File` and `LZMAFile` take a later stream that is damaged for trailing garbage, and stop
    there without an error.
    """
    raw = file.read(_READ_BYTES)
    while raw:
        stream = new_decompressor()
        while not stream.eof:
            if stream.needs_input and not (raw := raw or file.read(_READ_BYTES)):
                raise EOFError("it ends in the middle of a compressed stream")
            yield stream.decompress(raw, _PIECE_BYTES)
            raw = b""
        raw = stream.unused_data.lstrip(b"\0")
        while not raw and (more := file.read(_READ_BYTES)):
            raw = more.lstrip(b"\0")


class ZlibDecompressor:
    """Gives zlib the interface that the decompressors of bz2 and lzma have."""

    def __init__(self) -> None:
        self._stream = zlib_ng.decompressobj()
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, raw: bytes, most: int) -> bytes:
        stream = self._stream
        data = stream.decompress(stream.unconsumed_tail + raw, most)
        self.eof, self.unused_data = stream.eof, stream.unused_data
        self.needs_input = len(data) < most
        return data


def deflate_writer(file: BinaryIO) -> PieceWriter:
    """Writes a bare zlib stream, as Hadoop does by default."""
    stream = zlib_ng.compressobj()
    return PieceWriter(
        lambda data: file.write(stream.compress(data)), lambda: file.write(stream.flush())
    )


def hadoop_blocks(file: io.BufferedIOBase, decompress: Callable[[bytes], bytes]) -> Iterator[bytes]:
    """Decompresses what Hadoop's SnappyCodec and Lz4Codec write.

    A block is its decompressed size, and then chunks until that size is reached. A chunk is its
    compressed size and its bytes. Sizes are four bytes, big-endian.
    """

    def read(size: int) -> bytes:
        if size > _LARGEST_CHUNK or len(data := file.read(size)) < size:
            raise EOFError("a block is cut short, or is not in Hadoop's block format")
        return data

    while first := file.read(1):
        left = int.from_bytes(first + read(3))
        while left:
            data = decompress(read(int.from_bytes(read(4))))
            if not 0 < len(data) <= left:
                raise OSError("a block is not of the size that its header gives")
            left -= len(data)
            yield data


def as_hadoop_blocks(codec: str, data: Any) -> bytes:
    """Compresses as Hadoop's SnappyCodec and Lz4Codec do, with pyarrow's `codec` for each chunk."""
    import pyarrow

    pieces: list[Any] = []
    for start in range(0, len(data), _WRITTEN_BLOCK_BYTES):
        block = memoryview(data)[start : start + _WRITTEN_BLOCK_BYTES]
        chunk = pyarrow.compress(block, codec)
        pieces += len(block).to_bytes(4), len(chunk).to_bytes(4), chunk
    return b"".join(pieces) or bytes(4)


class HadoopBlockWriter(io.RawIOBase):
    """Writes blocks of one size, however the data is cut. To Hadoop, an empty block is the end."""

    def __init__(self, codec: str, file: BinaryIO) -> None:
        self._codec, self._file = codec, file
        self._pending, self._is_empty = bytearray(), True

    def write(self, data: Any) -> int:
        self._pending += data
        if ready := len(self._pending) - len(self._pending) % _WRITTEN_BLOCK_BYTES:
            self._file.write(as_hadoop_blocks(self._codec, self._pending[:ready]))
            del self._pending[:ready]
            self._is_empty = False
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            if self._pending or self._is_empty:
                self._file.write(as_hadoop_blocks(self._codec, self._pending))


def snappy_chunk(raw: bytes) -> bytes:
    """Decompresses one raw Snappy block."""
    import pyarrow

    size = 0  # A chunk starts with its decompressed size, seven bits to a byte.
    for index, byte in enumerate(raw[:4]):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80 and size <= _BEST_SNAPPY_RATIO * len(raw):
            return bytes(pyarrow.decompress(raw, size, "snappy", asbytes=True))
        if byte < 0x80:
            break
    raise OSError("a block is not Snappy data")


def lz4_chunk(raw: bytes) -> bytes:
    """Decompresses one raw LZ4 block."""
    import pyarrow

    # pyarrow needs the decompressed size of a raw block, so the block is wrapped in a frame.
    # Opening a frame takes longer the larger its blocks may be.
    fitting = (size for size in _LZ4_HEADERS if size >= _BEST_LZ4_RATIO * len(raw))
    header = _LZ4_HEADERS[next(fitting, max(_LZ4_HEADERS))]
    frame = header + len(raw).to_bytes(4, "little") + raw + _LZ4_END
    return bytes(pyarrow.CompressedInputStream(pyarrow.BufferReader(frame), "lz4").read())
