"""The exceptions that mrfast raises."""

import errno
import re
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

# Control characters, apart from tabs and line ends, and the marks that reorder text on a screen.
_UNSAFE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


class MrfastError(Exception):
    """The base of every error that mrfast raises on purpose."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class InputError(MrfastError):
    """The input is missing, damaged or not in the stated encoding."""


class OutputError(MrfastError):
    """The output cannot be written where it was asked for."""


class ClusterError(MrfastError):
    """The cluster cannot be reached, or one of its nodes cannot run mrfast."""


class DiskFullError(MrfastError):
    """The temporary folder or the output ran out of space."""


class RecordTooLargeError(MrfastError):
    """One record, key or value is larger than 1 GiB, or a JSON row than the budget allows."""


class ShippingError(MrfastError, TypeError):
    """A function holds something that cannot be sent to a worker."""


class TaskError(MrfastError):
    """A task failed. The first line says why; the rest is the traceback in the user's code."""

    record: str | None = None
    """The abbreviated repr of the record on which a function failed."""
    file: str | None = None
    """The input file that the task was reading."""


class KeyTypeError(TaskError, TypeError):
    """A key has a type that the shuffle cannot compare."""


class BlockLostError(MrfastError):
    """Stored data is gone or corrupt. The scheduler recomputes the task that made it."""

    def __init__(self, reason: str, producer: tuple[int, int] | None = None) -> None:
        super().__init__(reason)
        self.producer = producer
        """The stage and the task that stored it, or None for a task's own scratch."""


class RerunError(MrfastError):
    """The action must be planned and run again. The message goes into its report."""


class BlockChangedError(RerunError):
    """A lost block was recomputed and came out different, as with random numbers."""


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


@contextmanager
def reporting_output_errors(folder: str) -> Iterator[None]:
    """Turns an OSError into an OutputError."""
    try:
        with reporting_full_disk(f"the output folder {folder}"):
            yield
    except OSError as error:
        raise OutputError(f"cannot write {folder!r}: {error.strerror or error}") from error


def printable(name: str) -> str:
    r"""Escapes whatever a terminal would act on, and keeps the text on one line.

    >>> print(printable("caf\xe9\x1b[2J\n"))
    café\x1b[2J\n
    """
    return name if name.isprintable() else "".join(map(_escaped, name))


def printable_lines(text: str) -> str:
    """As `printable`, for a message whose own line ends and tabs must stay."""
    return _UNSAFE.sub(lambda found: _escaped(found[0]), text)


def _escaped(character: str) -> str:
    return character if character.isprintable() else repr(character)[1:-1]


def abbreviate(record: object) -> str:
    """A repr short enough for a message."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 160
    return short.repr(record)


def message_of(error: BaseException) -> str:
    """Returns `str(error)`, even if that raises."""
    try:
        return str(error)
    except Exception:
        return "(its message cannot be shown)"


def name_of(function: object) -> str:
    """What to call a user's function in a message or a plan."""
    return getattr(function, "__qualname__", None) or abbreviate(function)
