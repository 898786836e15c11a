"""Compressed files. The extension, in either case, decides how one is read."""

import sys
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from zlib_ng import zlib_ng

DAMAGE: tuple[Any, ...] = (EOFError, OSError, zlib_ng.error)
"""What decompressors raise. Their OSErrors have no errno."""


class Codec(NamedTuple):
    extensions: tuple[str, ...]
    wrap: Callable[[BinaryIO, str], Any]
    """Opens a file object in mode "rb" or "wb"."""


def _gzip(file: BinaryIO, mode: str) -> Any:
    from zlib_ng.gzip_ng import GzipNGFile

    # No name and no time in the header: the same records give the same bytes.
    return GzipNGFile("", mode, compresslevel=6, fileobj=file, mtime=0)  # type: ignore[no-untyped-call]


def _bzip2(file: BinaryIO, mode: str) -> Any:
    import bz2

    return bz2.open(file, mode)


def _zstd(file: BinaryIO, mode: str) -> Any:
    if mode == "rb":
        import pyarrow

        return pyarrow.CompressedInputStream(pyarrow.PythonFile(file, "r"), "zstd")
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # pyarrow cannot write the checksum, without which a flipped bit reads back as other data.
    setting = zstd.CompressionParameter
    return zstd.ZstdFile(
        file, "wb", options={setting.checksum_flag: 1, setting.compression_level: 1}
    )


def _deflate(file: BinaryIO, mode: str) -> Any:
    from mrfast.io.deflate import DeflateReader, DeflateWriter

    return DeflateReader(file) if mode == "rb" else DeflateWriter(file)


CODECS = {
    "gzip": Codec((".gz", ".gzip"), _gzip),
    "bzip2": Codec((".bz2", ".bzip2"), _bzip2),
    "zstd": Codec((".zst", ".zstd"), _zstd),
    "deflate": Codec((".deflate",), _deflate),
}
_ALIASES = {suffix[1:]: name for name, codec in CODECS.items() for suffix in codec.extensions}
_EXTENSIONS = tuple(f".{alias}" for alias in _ALIASES)


def compression_of(path: str) -> str | None:
    path = path.lower()
    return _ALIASES[path.rpartition(".")[2]] if path.endswith(_EXTENSIONS) else None


def check_compression(name: str | None) -> str | None:
    """The canonical name of a writer's `compression=`."""
    if name is not None and name not in _ALIASES:
        raise ValueError(f"compression must be one of {', '.join(CODECS)} or None, not {name!r}")
    return name and _ALIASES[name]
