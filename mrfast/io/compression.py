"""Compressed files. The extension, in either case, decides how one is read."""

import sys
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any, BinaryIO, NamedTuple

from zlib_ng import zlib_ng

from mrfast.io import compressed_streams as streams
from mrfast.io.compressed_streams import PieceReader

DAMAGE: tuple[Any, ...] = (EOFError, OSError, zlib_ng.error)
"""What decompressors raise. Their OSErrors have no errno."""

_LZ4_FRAME = b"\x04\x22\x4d\x18"


class CompressionCodec(NamedTuple):
    extensions: tuple[str, ...]
    reader: Callable[[BufferedReader], Any]
    """Gives a file object of the decompressed bytes."""
    writer: Callable[[BinaryIO], Any] | None = None
    """None for a format that is only read."""


def _gzip_reader(file: BinaryIO) -> Any:
    from zlib_ng.gzip_ng import GzipNGFile

    return GzipNGFile("", "rb", fileobj=file)  # type: ignore[no-untyped-call]


def _gzip_writer(file: BinaryIO) -> Any:
    from zlib_ng.gzip_ng import GzipNGFile

    # No name and no time in the header: the same records give the same bytes.
    return GzipNGFile("", "wb", compresslevel=6, fileobj=file, mtime=0)  # type: ignore[no-untyped-call]


def _bzip2_reader(file: BinaryIO) -> Any:
    import bz2

    return PieceReader(streams.joined_streams(file, bz2.BZ2Decompressor))


def _bzip2_writer(file: BinaryIO) -> Any:
    import bz2

    return bz2.open(file, "wb")


def _arrow_reader(file: BinaryIO, codec: str) -> Any:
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
    """The lz4 command and Hadoop use one extension for two formats."""
    if file.peek().startswith(_LZ4_FRAME):
        return _arrow_reader(file, "lz4")
    return PieceReader(streams.hadoop_blocks(file, streams.lz4_chunk))


def _snappy_reader(file: BufferedReader) -> Any:
    return PieceReader(streams.hadoop_blocks(file, streams.snappy_chunk))


CODECS = {
    "gzip": CompressionCodec((".gz", ".gzip"), _gzip_reader, _gzip_writer),
    "bzip2": CompressionCodec((".bz2", ".bzip2"), _bzip2_reader, _bzip2_writer),
    "zstd": CompressionCodec(
        (".zst", ".zstd"), lambda file: _arrow_reader(file, "zstd"), _zstd_writer
    ),
    "deflate": CompressionCodec((".deflate",), _deflate_reader, streams.DeflateWriter),
    "xz": CompressionCodec((".xz", ".lzma"), _xz_reader),
    "lz4": CompressionCodec((".lz4",), _lz4_reader),
    "snappy": CompressionCodec((".snappy",), _snappy_reader),
    "brotli": CompressionCodec((".br",), lambda file: _arrow_reader(file, "brotli")),
}
_ALIASES = {suffix[1:]: name for name, codec in CODECS.items() for suffix in codec.extensions}
_EXTENSIONS = tuple(f".{alias}" for alias in _ALIASES)


def compression_of(path: str) -> str | None:
    path = path.lower()
    return _ALIASES[path.rpartition(".")[2]] if path.endswith(_EXTENSIONS) else None


def check_compression(name: str | None) -> str | None:
    """The canonical name of a writer's `compression=`."""
    written = [known for known, codec in CODECS.items() if codec.writer]
    if name is not None and _ALIASES.get(name) not in written:
        raise ValueError(f"compression must be one of {', '.join(written)} or None, not {name!r}")
    return name and _ALIASES[name]
