"""Says, in the driver, which functions a task will compile, and why it will not compile others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mrfast.compiler.chains.folds import compile_fold
from mrfast.compiler.chains.segments import Input, divide
from mrfast.compiler.compiling import compile_chain
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.transforms import Ending, Shape, Transform


def chain_refusals(
    source: Input, transforms: Sequence[Transform], ending: Ending
) -> dict[int, str]:
    """By the transform's position. That after the last is for the ending's functions."""
    return {index: str(why) for index, why in divide(source, transforms, ending).refusals.items()}


def fold_refusal(create: Callable[..., Any] | None, add: Callable[..., Any]) -> str | None:
    try:
        compile_fold(create, add)
    except NotCompilable as error:
        return str(error)
    return None


def is_pure(transform: Transform) -> bool:
    """Whether it is known to do nothing but give its records, so that it is safe to run twice."""
    if transform.obstacle or transform.set_later is not None:
        return False
    try:
        return compile_chain(False, [transform], Ending(Shape.RECORD)).program.is_pure
    except NotCompilable:
        return False


def is_pure_fold(create: Callable[..., Any] | None, add: Callable[..., Any]) -> bool:
    try:
        return all(compiled.program.is_pure for compiled in compile_fold(create, add))
    except NotCompilable:
        return False
