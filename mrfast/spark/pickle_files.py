"""The files of `saveAsPickleFile`: each line is a pickled list of records, in Base64."""

import base64
import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import cloudpickle

from mrfast import InputError

T = TypeVar("T")

# A pickle starts with the byte 0x80, and then its protocol.
_PICKLE_START = b"gA"


def batches(size: int, records: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(records)
    while batch := list(islice(remaining, size)):
        yield batch


def to_lines(batch_size: int, records: Iterable[Any]) -> Iterator[bytes]:
    return (base64.b64encode(cloudpickle.dumps(batch)) for batch in batches(batch_size, records))


def from_line(line: bytes) -> Any:
    if not line.startswith(_PICKLE_START):
        raise InputError("pickleFile reads only what mrfast.spark's saveAsPickleFile has written")
    return pickle.loads(base64.b64decode(line, validate=True))
