"""Fingerprints, which tell a file that has been appended to from one that has been rewritten."""

import os
from collections.abc import Callable
from functools import partial

from zlib_ng import zlib_ng

ReadAt = Callable[[int, int], bytes]
"""A function that takes a size and an offset, and returns the bytes there."""

_END_BYTES = 4096


def fingerprint(read_at: ReadAt, size: int) -> str:
    """Returns a checksum of both ends of a file's first `size` bytes."""
    checksum = zlib_ng.crc32(read_at(min(size, _END_BYTES), 0)) if size else 0
    if size > _END_BYTES:
        checksum = zlib_ng.crc32(read_at(_END_BYTES, size - _END_BYTES), checksum)
    return f"{checksum:08x}"


def local_fingerprint(descriptor: int, size: int) -> str:
    """Returns the `fingerprint` of an open local file."""
    return fingerprint(partial(os.pread, descriptor), size)
