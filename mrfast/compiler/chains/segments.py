"""Cuts a chain into segments that are compiled, and segments that are interpreted."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from mrfast.compiler.chains.neighbours import check_neighbours
from mrfast.compiler.compiling import Compiled, compile_chain
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.transforms import Ending, Shape, Transform

OBJECTS = Ending(Shape.OBJECT)

# From objects to objects, a program must do this much to pay for converting them.
_LEAST_WORK = 8


class Input(NamedTuple):
    are_objects: bool
    are_pairs: bool = False


class ChainSegment(NamedTuple):
    transforms: Sequence[Transform]
    compiled: Compiled | None
    reaches_sink: bool
    """If not, it gives Python objects."""


class Division(NamedTuple):
    segments: list[ChainSegment]
    refusals: dict[int, NotCompilable]
    """By the transform's position. That after the last is for the ending's functions."""


def divide(source: Input, transforms: Sequence[Transform], ending: Ending) -> Division:
    refusals = {i: NotCompilable(t.obstacle) for i, t in enumerate(transforms) if t.obstacle}
    if ending.shape is Shape.INTERPRETED:
        refusals[len(transforms)] = NotCompilable("is not compiled")
    while True:
        try:
            return Division(_segments(source, transforms, ending, refusals), refusals)
        except NotCompilable as error:
            assert error.transform is not None and error.transform not in refusals
            refusals[error.transform] = error


def _segments(
    source: Input,
    transforms: Sequence[Transform],
    ending: Ending,
    refusals: dict[int, NotCompilable],
) -> list[ChainSegment]:
    last = len(transforms)
    functions = [*(transform.function for transform in transforms), ending.arguments]
    segments = []
    programs: dict[int, Compiled] = {}
    # By position: the functions that could change a captured value, when Python runs them.
    changers = {index: functions[index] for index in refusals}
    for is_refused, run in groupby(range(last + 1), key=refusals.__contains__):
        start, stop = (places := list(run))[0], places[-1] + 1
        own, own_ending = transforms[start:stop], ending if stop > last else OBJECTS
        own_source = source if start == 0 else Input(are_objects=True)
        only_converts = not own and not any(map(callable, own_ending.arguments))
        if is_refused or (only_converts and (own_source.are_objects or own_ending is OBJECTS)):
            segments.append(ChainSegment(own, None, False))
            continue
        try:
            compiled = compile_chain(own_source.are_pairs, own, own_ending)
            if own_source.are_objects and own_ending.shape is Shape.OBJECT:
                _check_worth(compiled)
        except NotCompilable as error:
            error.transform = start + (error.transform or 0)
            raise
        segments.append(ChainSegment(own, compiled, stop > last))
        programs[start] = compiled
        if compiled.may_change_captured:
            changers[start] = functions[start:stop]
    for start, compiled in programs.items():
        if others := [changers[index] for index in changers if index != start]:
            check_neighbours(compiled, others, start)
    return segments


def _check_worth(compiled: Compiled) -> None:
    code = compiled.program.code
    loops = sum(
        step.opcode == Opcode.JUMP and (step.target or 0) <= at for at, step in enumerate(code)
    )
    if loops < 2 and sum(bool(step.primitive) for step in code) < _LEAST_WORK:
        raise NotCompilable("does too little to gain, since it takes and gives Python objects")
