"""Compiles a run of transforms into a program, or finds it among those already compiled."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mrfast.compiler.bindings import (
    VARIABLE_READERS,
    Binding,
    Bindings,
    Variable,
    fingerprint,
    is_users_data,
    read_again,
)
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.transforms import Ending, Transform

if TYPE_CHECKING:
    from mrfast.compiler.passes import Translation
    from mrfast.compiler.program import Program

_MOST_CHAINS, _MOST_VARIANTS = 256, 8

STRICT = os.environ.get("MRFAST_STRICT_COMPILER") == "1"
"""For tests: a fault in the compiler is raised, and not taken as a reason to interpret."""


class Compiled(NamedTuple):
    program: Program
    may_change_captured: bool
    bindings: list[Binding]
    values: list[Any]
    """What the bindings hold for these very functions."""

    def variables(self) -> list[Variable]:
        """The globals, cells and attributes whose values the program has taken as constants."""
        return [
            Variable(read, owner, key, value)
            for (read, at, key, _, _), value in zip(self.bindings, self.values[1:], strict=True)
            if read in VARIABLE_READERS and is_users_data(owner := self.values[at or 0], value)
        ]


_cache: dict[object, list[tuple[list[Binding], Translation | NotCompilable]]] = {}


def compile_chain(are_pairs: bool, transforms: Sequence[Transform], ending: Ending) -> Compiled:
    """Raises NotCompilable, which says which transform is at fault. The ending comes last."""
    roots = [*(transform.function for transform in transforms), *ending.arguments]
    verbs = tuple((transform.verb, transform.set_later) for transform in transforms)
    key = are_pairs, verbs, ending.shape, tuple(map(fingerprint, roots))
    variants = _cache[key] = _cache.pop(key, [])
    if len(_cache) > _MOST_CHAINS:
        _cache.pop(next(iter(_cache)), None)
    for entries, outcome in variants:  # noqa: B007
        if (values := read_again(entries, roots)) is not None:
            break
    else:
        bound = Bindings(roots)
        outcome = _translated(bound, are_pairs, transforms, ending)
        entries, values = bound.entries, bound.values
        variants[:] = [(entries, outcome), *variants[: _MOST_VARIANTS - 1]]
    if isinstance(outcome, NotCompilable):
        raise NotCompilable(outcome.reason, outcome.line, outcome.transform)
    return Compiled(*outcome, entries, values)


def _translated(
    bound: Bindings, are_pairs: bool, transforms: Sequence[Transform], ending: Ending
) -> Translation | NotCompilable:
    # Imported here, since a job that has no functions to compile should not pay for it.
    from mrfast.compiler.passes import translate

    try:
        return translate(bound, are_pairs, transforms, ending)
    except Exception as error:
        if STRICT:
            raise
        return NotCompilable(f"met a fault in the compiler: {error!r}", None, 0)
