"""Carries out `skip_bad_records`, for Jobs and Datasets."""

from __future__ import annotations

import errno
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

from mrfast.api.arguments import record_count
from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.context import SkippedRecord, increment_counter, task
from mrfast.errors import RecordError, is_disk_full, message_of
from mrfast.kernels import steps
from mrfast.kernels.objects.values import Values, decode_values, encode_values, snapshot
from mrfast.plan import operators
from mrfast.plan.operators import Operator
from mrfast.runtime import scheduler
from mrfast.runtime.os_errors import is_outage, is_refusal
from mrfast.runtime.reporting.skipped import save_skipped
from mrfast.runtime.tasks import user_traceback
from mrfast.shuffle.grouping import LongValues

_OUT_OF_RESOURCES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE)


@dataclass(frozen=True, eq=False)
class Skipper:
    """The guard of one step. It skips the records on which the step's function fails."""

    step: str
    limit: int
    backoff: Sequence[float] = field(default_factory=lambda: scheduler.BACKOFF_SECONDS)
    incidental = ("step", "backoff")

    def renamed(self, step: str) -> Skipper:
        return replace(self, step=step)

    def around(self, transform: Transform) -> Transform:
        """Compiled code hands a record that fails to the interpreter, so only that skips any."""
        verb, function = transform.verb, transform.function
        # Outputs are held back until the call has ended, so that a skipped record leaves none.
        hold: Function = held_back
        if verb is Verb.EMIT:
            verb = Verb.EMIT_ALL_OR_NONE
        elif verb in (Verb.FLAT_MAP, Verb.FLAT_MAP_VALUES):
            function = partial(_all_outputs, function)
        else:
            hold = list
        interpreter = partial(steps.FlatMap, partial(self._outputs, transform.interpret, hold))
        return replace(transform, verb=verb, function=function, interpreter=interpreter)

    def _outputs(self, interpret: Function, hold: Function, record: Any) -> Any:
        failures = 0
        while True:
            try:
                return hold(interpret([record]))
            except RecordError as blamed:
                error, failures = blamed.__cause__ or blamed, failures + 1
            if (wait := self.wait_after(error, failures)) is None:
                self.skip(record, error)
                return ()
            time.sleep(wait)

    def wait_after(self, error: BaseException, failures: int) -> float | None:
        """Returns the seconds to wait before a failed call is repeated, or None if it is not."""
        if not isinstance(error, OSError) or is_refusal(error) or failures > len(self.backoff):
            return None
        return self.backoff[failures - 1] if is_outage(error) else 0.0

    def skip(self, record: Any, error: BaseException) -> None:
        """Counts and saves a bad record. Raises if it is one too many, or is not at fault."""
        if _is_fault_of_machine(error):
            raise error
        context, reason = task(), f"{type(error).__name__}: {message_of(error)}"
        skipped = SkippedRecord(self.step, self.limit, context.file, _shown(record), reason)
        increment_counter("mrfast", "skipped_records")
        if save_skipped(context, skipped) > self.limit:
            raise skipped.one_too_many(user_traceback(error)) from error


def per_record(verb: Verb, function: Function, skip_bad_records: int, step: str = "") -> Operator:
    """Returns the operator for a function of one record, which may fail on so many of them."""
    plain = operators.transforming(verb, function)
    if not (limit := record_count(skip_bad_records)):
        return plain
    return replace(plain, guard=Skipper(step or plain.label, limit))


def _all_outputs(function: Function, record: Any) -> list[Any]:
    return [snapshot(output) for output in function(record)]


def _is_fault_of_machine(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or is_disk_full(error)
        or (isinstance(error, OSError) and error.errno in _OUT_OF_RESOURCES)
    )


def _shown(record: Any) -> str:
    """Returns a record's repr. A group may be huge, so its values are only counted."""
    if type(record) is tuple and len(record) == 2 and isinstance(record[1], Values):
        return repr((record[0], f"{len(record[1])} values"))
    return repr(record)


def held_back(outputs: Iterable[Any]) -> Iterable[Any]:
    """Reads the outputs to their end. Those that do not fit in memory go to disk."""
    columns = encode_values(outputs, task().batch_bytes)
    first, second = next(columns, None), next(columns, None)
    if first is None or second is None:
        return decode_values(first) if first else ()
    held = LongValues(task().memory // 16)
    for column in chain([first, second], columns):
        held.extend(decode_values(column))
    return held
