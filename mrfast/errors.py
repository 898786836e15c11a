"""The exceptions that mrfast raises."""

import errno
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager


class MrfastError(Exception):
    """The base of every error that mrfast raises on purpose."""


class InputError(MrfastError):
    """The input is missing, damaged or not in the stated encoding."""


class OutputError(MrfastError):
    """The output cannot be written where it was asked for."""


class ClusterError(MrfastError):
    """The cluster cannot be reached, or one of its nodes cannot run mrfast."""


class DiskFullError(MrfastError):
    """The temporary folder or the output ran out of space."""


class RecordTooLargeError(MrfastError):
    """One record, key or value is larger than the limit of 1 GiB."""


class ShippingError(MrfastError, TypeError):
    """A function holds something that cannot be sent to a worker."""


class TaskError(MrfastError):
    """A task failed. The first line says why; the rest is the traceback in the user's code."""


class KeyTypeError(TaskError, TypeError):
    """A key has a type that the shuffle cannot compare."""


class BlockLostError(MrfastError):
    """Stored data is gone or corrupt. The scheduler recomputes the task that made it."""

    def __init__(self, reason: str, producer: tuple[int, int] | None = None) -> None:
        super().__init__(reason)
        self.producer = producer
        """The stage and the task that stored it, or None for a task's own scratch."""


class RecordError(Exception):
    """Carries the record that a user's function failed on. The failure is its `__cause__`."""

    def __init__(self, record: object) -> None:
        super().__init__(abbreviate(record))


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def reporting_full_disk(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise DiskFullError(
            f"no room is left in {place} ({error.strerror}); free some space or choose another"
        ) from None


def abbreviate(record: object) -> str:
    """A repr short enough for a message."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 160
    return short.repr(record)


def name_of(function: object) -> str:
    """What to call a user's function in a message or a plan."""
    return getattr(function, "__qualname__", None) or abbreviate(function)
