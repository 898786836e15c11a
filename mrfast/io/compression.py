"""The compression codecs. A file's extension, in upper or lower case, selects one."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader, BytesIO
from typing import Any, BinaryIO, NamedTuple

from zlib_ng import zlib_ng

from mrfast.io import compressed_streams as streams
from mrfast.io.compressed_streams import PieceReader

DAMAGE: tuple[Any, ...] = (EOFError, OSError, zlib_ng.error)
"""The errors that decompressors raise for bad data. Their OSErrors have no errno."""

_LZ4_FRAME = b"\x04\x22\x4d\x18"


class CompressionCodec(NamedTuple):
    """A compression format: its file extensions, and how to read and write it."""

    extensions: tuple[str, ...]
    reader: Callable[[BufferedReader], Any]
    """Gives a file object of the decompressed bytes."""
    writer: Callable[[BinaryIO], Any] | None = None
    """None for a format that is only read."""
    at_once: tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]] | None = None
    """Functions that compress and decompress a short string, where a file object costs more."""

    def compress(self, data: bytes) -> bytes:
        """Compresses data that is in memory, such as a block of a SequenceFile."""
        if self.at_once:
            return self.at_once[0](data)
        assert self.writer
        with self.writer(compressed := BytesIO()) as stream:
            stream.write(data)
        return compressed.getvalue()

    def decompress(self, raw: bytes) -> bytes:
        """The inverse of `compress`. It raises one of DAMAGE past 1 GiB."""
        if self.at_once:
            return self.at_once[1](raw)
        return streams.read_whole(self.reader(BufferedReader(BytesIO(raw))))


def _open_gzip(mode: str, file: BinaryIO) -> Any:
    from zlib_ng.gzip_ng import GzipNGFile

    # The header gets no name and no time, so that the same records always give the same bytes.
    return GzipNGFile("", mode, compresslevel=6, fileobj=file, mtime=0)  # type: ignore[no-untyped-call]


def _bzip2_reader(file: BinaryIO) -> Any:
    import bz2

    return PieceReader(streams.joined_streams(file, bz2.BZ2Decompressor))


def _bzip2_writer(file: BinaryIO) -> Any:
    import bz2

    return bz2.open(file, "wb")


def _arrow_reader(codec: str, file: BinaryIO) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(pyarrow.PythonFile(file, "r"), codec)


def _zstd_writer(file: BinaryIO) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # pyarrow cannot write the checksum, without which a flipped bit reads back as other data.
    setting = zstd.CompressionParameter
    options: dict[int, int] = {setting.checksum_flag: 1, setting.compression_level: 1}
    return zstd.ZstdFile(file, "wb", options=options)


def _deflate_reader(file: BinaryIO) -> Any:
    return PieceReader(streams.joined_streams(file, streams.ZlibDecompressor))


def _xz_reader(file: BinaryIO) -> Any:
    import lzma

    def pieces() -> Iterator[bytes]:
        try:
            yield from streams.joined_streams(file, lzma.LZMADecompressor)
        except lzma.LZMAError as error:
            raise OSError(str(error)) from None

    return PieceReader(pieces())


def _lz4_reader(file: BufferedReader) -> Any:
    """Opens an .lz4 file, which is in either the lz4 command's format or Hadoop's."""
    if file.peek().startswith(_LZ4_FRAME):
        return _arrow_reader("lz4", file)
    return PieceReader(streams.hadoop_blocks(file, streams.lz4_chunk))


def _snappy_reader(file: BufferedReader) -> Any:
    return PieceReader(streams.hadoop_blocks(file, streams.snappy_chunk))


def _zlib_at_once(window_bits: int) -> tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]]:
    return partial(zlib_ng.compress, wbits=window_bits), partial(streams.inflate, window_bits)


def _hadoop_codec(
    extension: str, reader: Callable[[BufferedReader], Any], name: str, chunk: Callable[..., bytes]
) -> CompressionCodec:
    """A codec in Hadoop's block format. pyarrow's codec `name` writes what `chunk` reads."""

    def decompress(raw: bytes) -> bytes:
        return streams.joined(streams.hadoop_blocks(BytesIO(raw), chunk))

    at_once = partial(streams.as_hadoop_blocks, name), decompress
    return CompressionCodec((extension,), reader, partial(streams.HadoopBlockWriter, name), at_once)


CODECS = {
    "gzip": CompressionCodec(
        (".gz", ".gzip"),
        partial(_open_gzip, "rb"),
        partial(_open_gzip, "wb"),
        _zlib_at_once(streams.GZIP),
    ),
    "bzip2": CompressionCodec((".bz2", ".bzip2"), _bzip2_reader, _bzip2_writer),
    "zstd": CompressionCodec((".zst", ".zstd"), partial(_arrow_reader, "zstd"), _zstd_writer),
    "deflate": CompressionCodec(
        (".deflate",), _deflate_reader, streams.deflate_writer, _zlib_at_once(streams.ZLIB)
    ),
    "xz": CompressionCodec((".xz", ".lzma"), _xz_reader),
    "lz4": _hadoop_codec(".lz4", _lz4_reader, "lz4_raw", streams.lz4_chunk),
    "snappy": _hadoop_codec(".snappy", _snappy_reader, "snappy", streams.snappy_chunk),
    "brotli": CompressionCodec((".br",), partial(_arrow_reader, "brotli")),
}
_ALIASES = {suffix[1:]: name for name, codec in CODECS.items() for suffix in codec.extensions}


def compression_of(path: str) -> str | None:
    """Returns the name of the codec that a path's extension selects, if any."""
    _, dot, extension = path.rpartition(".")
    return _ALIASES.get(extension.lower()) if dot else None


def check_compression(name: str | None) -> str | None:
    """Validates a writer's `compression=`, and returns the codec's canonical name."""
    written = [known for known, codec in CODECS.items() if codec.writer]
    if name is not None and _ALIASES.get(name) not in written:
        raise ValueError(f"compression must be one of {', '.join(written)} or None, not {name!r}")
    return name and _ALIASES[name]
