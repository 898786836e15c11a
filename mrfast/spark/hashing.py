"""The hash by which Spark's `partitionBy` assigns keys to partitions."""

import sys
import zlib
from decimal import Decimal

from mrfast.kernels.objects.key_forms import OwnOrder, restate
from mrfast.kernels.objects.keys import desc, encode_key


def portable_hash(x: object) -> int:
    """Returns a hash that is the same for equal keys in every worker. An int hashes to itself.

    >>> portable_hash(7), portable_hash(None)
    (7, 0)
    """
    if type(x) in (int, str, bytes, bool):
        return hash(x)
    if isinstance(x, tuple):
        mixed = 0x345678
        for item in x:
            mixed = (mixed ^ portable_hash(item)) * 1000003 & sys.maxsize
        return mixed ^ len(x)
    # Python hashes None and NaN by address, and with them whatever holds one.
    if x is None:
        return 0
    if type(x) in (float, Decimal):
        return hash(x) if x == x else 0
    return zlib.crc32(encode_key(x)) if (plain := _built_in(x)) is x else portable_hash(plain)


def _built_in(key: object) -> object:
    """Converts a NumPy scalar or a subclass to the equal built-in value, if there is one."""
    if isinstance(key, Decimal):
        return Decimal(key)
    if type(key) in (list, frozenset, desc):
        return key
    plain = restate(key)
    plain = plain.plain if isinstance(plain, OwnOrder) else plain
    return plain if type(plain) in (int, float, bool, str, bytes, tuple) else key
