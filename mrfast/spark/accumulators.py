"""Spark's accumulators."""

from __future__ import annotations

from typing import Any, Generic, Self, TypeVar

import mrfast

T = TypeVar("T")


class AccumulatorParam(Generic[T]):
    """Defines how an accumulator adds values. Subclass it for a type of your own."""

    def zero(self, value: T) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define zero(value)")

    def addInPlace(self, value1: T, value2: T) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define addInPlace(value1, value2)")


class AddingAccumulatorParam(AccumulatorParam[Any]):
    """Accumulates with `+=`."""

    def __init__(self, zero_value: Any) -> None:
        self.zero_value = zero_value

    def zero(self, value: Any) -> Any:
        return self.zero_value

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1 += value2
        return value1


class Accumulator(mrfast.Accumulator[T]):
    """A variable that tasks add to and the driver reads, with PySpark's interface."""

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        super().__init__(value, accum_param.zero(value), accum_param.addInPlace)
        self.aid, self.accum_param = aid, accum_param

    def __iadd__(self, term: T) -> Self:
        self.add(term)
        return self

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self.value}>"


def default_param(value: object) -> AccumulatorParam[Any]:
    """Returns the AccumulatorParam for a number. Other types have no default."""
    for number in (int, float, complex):
        if isinstance(value, number):
            return AddingAccumulatorParam(number())
    raise TypeError(f"an accumulator of {type(value).__name__} needs an AccumulatorParam")
