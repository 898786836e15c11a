"""Compiles a run of transforms into a program, or finds it among those already compiled."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from mrfast.compiler import effects, optimizer
from mrfast.compiler.bindings import Binding, Bindings, fingerprint, read_again
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.fusion import Fusion
from mrfast.compiler.instructions import Instruction, reachable
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.program import Program, link
from mrfast.compiler.transforms import Ending, Shape, Transform, Verb
from mrfast.compiler.translator import Translator

_MOST_CHAINS, _MOST_VARIANTS = 256, 8

STRICT = os.environ.get("MRFAST_STRICT_COMPILER") == "1"
"""For tests: a fault in the compiler is raised, and not taken as a reason to interpret."""


class Compiled(NamedTuple):
    program: Program
    bindings: list[Binding]
    values: list[Any]
    """What the bindings hold for these very functions."""


_cache: dict[object, list[tuple[list[Binding], Program | NotCompilable]]] = {}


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
        outcome = _outcome(bound, are_pairs, transforms, ending)
        entries, values = bound.entries, bound.values
        variants[:] = [(entries, outcome), *variants[: _MOST_VARIANTS - 1]]
    if isinstance(outcome, NotCompilable):
        raise NotCompilable(outcome.reason, outcome.line, outcome.transform)
    return Compiled(outcome, entries, values)


def _outcome(
    bound: Bindings, are_pairs: bool, transforms: Sequence[Transform], ending: Ending
) -> Program | NotCompilable:
    """A function over a partition is tried as a generator, and then as one that fills a list."""
    collecting: dict[int, NotCompilable] = {}
    while True:
        try:
            return _compiled(bound, are_pairs, transforms, ending, frozenset(collecting))
        except NotCompilable as error:
            index = min(error.transform or 0, len(transforms) - (not ending.arguments))
            refusal = NotCompilable(error.reason, error.line, index)
        except Exception as error:
            if STRICT:
                raise
            return NotCompilable(f"met a fault in the compiler: {error!r}", None, 0)
        if index in collecting:
            return collecting[index] if "the list that it fills" in refusal.reason else refusal
        if index == len(transforms) or transforms[index].verb is not Verb.MAP_PARTITIONS:
            return refusal
        collecting[index] = refusal


def _compiled(
    bound: Bindings,
    are_pairs: bool,
    transforms: Sequence[Transform],
    ending: Ending,
    collecting: frozenset[int],
) -> Program:
    verbs = [transform.verb for transform in transforms]
    set_later = [each.set_later for each in transforms if each.set_later is not None]
    builder = Translator(bound, frozenset().union(*set_later) if set_later else None)
    fusion = Fusion(builder, collecting)
    fusion.translate(are_pairs, verbs, ending.shape, len(ending.arguments))
    blocks = list(dict.fromkeys([*reachable(builder.entry), *reachable(fusion.after_last_record)]))
    optimizer.remove_unused(blocks)
    instructions = optimizer.instructions_in(reachable(builder.entry))
    _raise_objections(instructions)
    over_partition = [index for index, verb in enumerate(verbs) if verb is Verb.MAP_PARTITIONS]
    if over_partition:
        if fusion.record_block not in reachable(builder.entry):
            raise NotCompilable("does not loop over its partition", None, over_partition[-1])
        assert fusion.record_block
        effects.check_plain_loop(
            builder.entry,
            fusion.record_block,
            fusion.after_last_record,
            fusion.after_appends,
            over_partition[-1],
        )
    uses = optimizer.uses_in(instructions)
    optimizer.narrow_json(instructions, uses)
    copying = effects.copying_for(instructions, uses, ending.shape is Shape.OBJECT)
    optimizer.remove_moves(blocks, uses)
    reads_csv = any(instruction.primitive == "csv_row" for instruction in instructions)
    return link(builder, copying, spans_records=reads_csv and bool(over_partition))


def _raise_objections(instructions: Sequence[Instruction]) -> None:
    always_leaves = not any(instruction.opcode == Opcode.EMIT for instruction in instructions)
    for instruction in instructions:
        if reason := instruction.objection or (instruction.reason if always_leaves else None):
            raise NotCompilable(reason, instruction.line, instruction.transform)
