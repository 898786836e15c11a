"""Checks of arguments, made when a plan is built rather than when it runs."""

import operator


def partition_count(partitions: int) -> int:
    """Returns a number of partitions as an int, or raises if it is not valid."""
    if operator.index(partitions) < 1:
        raise ValueError(f"the number of partitions must be at least 1, not {partitions}")
    return operator.index(partitions)


def optional_partition_count(partitions: int | None) -> int | None:
    """Checks a number of partitions that may be None."""
    return None if partitions is None else partition_count(partitions)


def record_count(count: int) -> int:
    """Returns a number of records as an int, or raises if it is not valid."""
    if operator.index(count) < 0:
        raise ValueError(f"the number of records cannot be negative: {count}")
    return operator.index(count)


def delimiter_bytes(delimiter: bytes) -> bytes:
    """Returns a delimiter as bytes, or raises if it is of another type."""
    if not isinstance(delimiter, bytes | bytearray):
        raise TypeError(f"delimiter must be bytes, not {type(delimiter).__name__}")
    return bytes(delimiter)
