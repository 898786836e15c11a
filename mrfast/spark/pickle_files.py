"""The files of `saveAsPickleFile`: each line is a pickled list of records, in Base64."""

import base64
import io
import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import cloudpickle

import mrfast
from mrfast import InputError

T = TypeVar("T")

# A pickle starts with the byte 0x80, and then its protocol.
_PICKLE_START = b"gA"


def batches(size: int, records: Iterable[T]) -> Iterator[list[T]]:
    """Yields lists of `size` consecutive records. The last may be shorter."""
    remaining = iter(records)
    while batch := list(islice(remaining, size)):
        yield batch


def to_lines(batch_size: int, records: Iterable[Any]) -> Iterator[bytes]:
    """Encodes records as lines, `batch_size` to a line."""
    return (base64.b64encode(cloudpickle.dumps(batch)) for batch in batches(batch_size, records))


def from_line(line: bytes) -> Any:
    """Decodes one line into its list of records."""
    if not line.startswith(_PICKLE_START):
        raise InputError("pickleFile reads only what mrfast.spark's saveAsPickleFile has written")
    return _NameUnpickler(io.BytesIO(base64.b64decode(line, validate=True))).load()


class _NameUnpickler(pickle.Unpickler):
    """Finds mrfast's public names, such as `desc`, wherever this version defines them.

    A pickle names the module that defined a class when the file was written.
    """

    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            if module.startswith("mrfast.") and name in mrfast.__all__:
                return getattr(mrfast, name)
            raise
