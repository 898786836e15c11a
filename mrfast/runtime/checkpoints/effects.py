"""Saves the counters, accumulators and skipped records of a checkpoint's steps.

A run that uses the checkpoint takes them over, and so ends with the totals of a run that did not.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from typing import Any

from mrfast import accumulators, shipping
from mrfast.context import MB
from mrfast.io.filesystems.locations import inside
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.saved.links import PartLoading, PartSaving
from mrfast.io.writing.replacing import SKIPPED
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import decode_value, encode_value
from mrfast.runtime.checkpoints.hashing import PlanHashes
from mrfast.runtime.reporting.skipped import SkippedRecords
from mrfast.runtime.reruns import ActionRun


@contextmanager
def counted_apart(action: ActionRun) -> Iterator[None]:
    """Inside the `with`, the action counts from nothing. Then it goes on from where it was.

    After a failure its totals stay those of the job that failed, for the report.
    """
    report = action.report
    before = report.counters, report.skipped, action.accumulated
    report.counters, report.skipped, action.accumulated = {}, SkippedRecords(), {}
    yield
    report.counters, report.skipped, action.accumulated = before


def to_json(action: ActionRun, plan: PlanHashes) -> dict[str, Any]:
    """Returns what the action has counted. Accumulators and classes go by their place in `plan`."""
    numbers = [accumulator._number for accumulator in plan.accumulators]
    totals = {i: action.accumulated[n] for i, n in enumerate(numbers) if n in action.accumulated}
    saving = PartSaving(plan.classes)
    with shipping.recording(set()):
        encoded = saving(Column([encode_value(totals)]))[0]
    return {
        "counters": action.report.counters,
        "skipped": len(action.report.skipped),
        "accumulators": b64encode(encoded).decode(),
        "unknown classes": len(saving.classes) - len(plan.classes),
    }


def take_over(
    action: ActionRun, plan: PlanHashes, saved: Mapping[str, Any], folder: str, temp_dir: str
) -> None:
    """Adds to an action what `to_json` gave for the checkpoint in `folder`."""
    for group, amounts in saved["counters"].items():
        counters = action.report.counters.setdefault(group, {})
        counters |= {name: counters.get(name, 0) + amount for name, amount in amounts.items()}
    with shipping.recording(set()):
        totals = decode_value(
            PartLoading(plan.classes)(Column([b64decode(saved["accumulators"])]))[0]
        )
    by_number = {plan.accumulators[place]._number: total for place, total in totals.items()}
    accumulators.merge(action.accumulated, by_number)
    if saved["skipped"]:
        with open_input(InputFile(name := inside(folder, SKIPPED), name, 0)) as file:
            pieces = iter(partial(BufferedReader(file, MB).readlines, MB), [])
            action.report.skipped.take_over(map(b"".join, pieces), temp_dir)
