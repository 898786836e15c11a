"""Values that tasks add to and the driver reads."""

from __future__ import annotations

import copy
import itertools
import threading
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from mrfast.context import running_task
from mrfast.errors import MrfastError

T = TypeVar("T")

_serial = itertools.count()
_on_driver: WeakValueDictionary[int, Accumulator[Any]] = WeakValueDictionary()
# A task may add from threads of its own. Reentrant, since `add` may add to another accumulator.
_adding = threading.RLock()


class Accumulator(Generic[T]):
    """A counter of any type. `add(total, term)` also joins the totals of tasks."""

    def __init__(self, initial: T, zero: T, add: Callable[[T, Any], T]) -> None:
        self._number = next(_serial)
        self._value = initial
        self._zero = zero
        self._add = add
        _on_driver[self._number] = self

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_value": None}

    @property
    def value(self) -> T:
        _refuse_in_task()
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        _refuse_in_task()
        self._value = value

    def add(self, term: Any) -> None:
        """Adds a term. Any thread of a task or of the driver may call it."""
        context = running_task()
        with _adding:
            if context is None:
                self._value = self._add(self._value, term)
                return
            totals = context.effects.accumulated
            if self._number not in totals:
                totals[self._number] = copy.deepcopy(self._zero)
            totals[self._number] = self._add(totals[self._number], term)


def merge(into: dict[int, Any], totals: Mapping[int, Any]) -> None:
    """Adds a finished task's totals to those of earlier tasks, by accumulator number."""
    for number, total in totals.items():
        if (accumulator := _on_driver.get(number)) is not None:
            into[number] = accumulator._add(into[number], total) if number in into else total


def credit(totals: Mapping[int, Any]) -> None:
    """Adds the totals of finished tasks to the driver's accumulators."""
    for number, total in totals.items():
        if (accumulator := _on_driver.get(number)) is not None:
            accumulator.add(total)


def _refuse_in_task() -> None:
    if running_task() is not None:
        raise MrfastError("tasks can add to an accumulator, but only the driver has its value")
