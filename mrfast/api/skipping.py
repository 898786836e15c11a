"""Carries out a Job's `skip_bad_records`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from mrfast.context import SkippedRecord, increment_counter, task
from mrfast.errors import MrfastError
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import Values, decode_values, encode_values
from mrfast.plan.streams import Function
from mrfast.runtime.reporting.skipped import save_skipped
from mrfast.shuffle.grouping import LongValues


def call_or_skip(step: str, limit: int, function: Function, key: Any, value: Any) -> Iterable[Any]:
    """Returns the outputs of `function(key, value)`. If that raises, it notes the record instead.

    The outputs are held back until the call has ended, so that a skipped record leaves none.
    """
    context = task()
    try:
        outputs = _held(encode_values(function(key, value) or (), context.batch_bytes))
    except (MrfastError, MemoryError, OSError):
        raise  # These are no fault of the record.
    except Exception as error:
        shown = f"{len(value)} values" if isinstance(value, Values) else value
        reason = f"{type(error).__name__}: {error}"
        skipped = SkippedRecord(step, limit, context.file, repr((key, shown)), reason)
        increment_counter("mrfast", "skipped_records")
        if save_skipped(context, skipped) > limit:
            raise skipped.one_too_many() from error
        return ()
    return outputs


def _held(columns: Iterator[Column]) -> Iterable[Any]:
    """Reads the encoded outputs to their end. Those that do not fit in memory go to disk."""
    first, second = next(columns, None), next(columns, None)
    if first is None or second is None:
        return decode_values(first) if first else ()
    held = LongValues(task().memory // 16)
    for column in chain([first, second], columns):
        held.extend(decode_values(column))
    return held
