"""Where Spark's `partitionBy` puts a key."""

import sys
import zlib
from numbers import Number

from mrfast.kernels.keys import encode_key


def portable_hash(x: object) -> int:
    """A hash that every worker agrees on. Key 0, 1, 2... goes to partition 0, 1, 2...

    >>> portable_hash(7), portable_hash(None)
    (7, 0)
    """
    if isinstance(x, (int, str, bytes)):
        return hash(x)
    if isinstance(x, tuple):
        mixed = 0x345678
        for item in x:
            mixed = (mixed ^ portable_hash(item)) * 1000003 & sys.maxsize
        return mixed ^ len(x)
    # Python hashes None and NaN by address, and with them whatever holds one.
    if x is None or x != x:
        return 0
    return hash(x) if isinstance(x, Number) else zlib.crc32(encode_key(x))
