"""The compiler's passes, in order: translate and fuse, check effects, optimize and link."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mrfast.compiler import effects, optimizer
from mrfast.compiler.bindings import Bindings
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.fusion import Fusion
from mrfast.compiler.instructions import Instruction, reachable
from mrfast.compiler.library.instances import tags_near
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.program import Program, link
from mrfast.compiler.transforms import Ending, Shape, Transform, Verb
from mrfast.compiler.translator import Translator


class Translation(NamedTuple):
    program: Program
    may_change_captured: bool
    """Whether a record that leaves the machine might change a container that was captured."""


def translate(
    bound: Bindings, are_pairs: bool, transforms: Sequence[Transform], ending: Ending
) -> Translation | NotCompilable:
    """Tries with a guess at the classes of the input, and then without, in case it was wrong."""
    guessing = _translate(bound, are_pairs, transforms, ending, guesses=True)
    has_guessed = any(
        binding.key is tags_near and tags
        for binding, tags in zip(bound.entries, bound.values[1:], strict=True)
    )
    if isinstance(guessing, Translation) or not has_guessed:
        return guessing
    plain = _translate(bound, are_pairs, transforms, ending, guesses=False)
    if isinstance(plain, Translation) or (plain.transform or 0) > (guessing.transform or 0):
        return plain
    return guessing


def _translate(
    bound: Bindings, are_pairs: bool, transforms: Sequence[Transform], ending: Ending, guesses: bool
) -> Translation | NotCompilable:
    """A function over a partition is tried as a generator, and then as one that fills a list."""
    collecting: dict[int, NotCompilable] = {}
    while True:
        try:
            return _translation(
                bound, are_pairs, transforms, ending, frozenset(collecting), guesses
            )
        except NotCompilable as error:
            index = min(error.transform or 0, len(transforms) - (not ending.arguments))
            refusal = NotCompilable(error.reason, error.line, index)
        if index in collecting:
            return collecting[index] if "the list that it fills" in refusal.reason else refusal
        if index == len(transforms) or transforms[index].verb is not Verb.MAP_PARTITIONS:
            return refusal
        collecting[index] = refusal


def _translation(
    bound: Bindings,
    are_pairs: bool,
    transforms: Sequence[Transform],
    ending: Ending,
    collecting: frozenset[int],
    guesses: bool,
) -> Translation:
    verbs = [transform.verb for transform in transforms]
    set_later = [each.set_later for each in transforms if each.set_later is not None]
    builder = Translator(bound, frozenset().union(*set_later) if set_later else None, guesses)
    builder.is_fold = ending.shape is Shape.STATE
    fusion = Fusion(builder, collecting)
    fusion.translate(are_pairs, verbs, ending.shape, len(ending.arguments))
    blocks = list(dict.fromkeys([*reachable(builder.entry), *reachable(fusion.after_last_record)]))
    optimizer.remove_unused(blocks)
    instructions = optimizer.instructions_in(reachable(builder.entry))
    over_partition = [index for index, verb in enumerate(verbs) if verb is Verb.MAP_PARTITIONS]
    try:
        _check_effects(builder, fusion, over_partition)
        if ending.shape is Shape.OBJECT:
            _check_may_stop_early(fusion)
        changes = effects.may_change_captured(instructions)
        copying = effects.copying_for(instructions, changes or ending.shape is Shape.OBJECT)
    finally:
        # An objection says more than a refusal for effects does, so it takes its place.
        effects.cut_after_leaving(blocks)
        blocks = reachable(builder.entry)
        optimizer.remove_unused(blocks)
        instructions = optimizer.instructions_in(blocks)
        _raise_objections(instructions)
    uses = optimizer.uses_in(instructions)
    optimizer.narrow_json(instructions, uses)
    optimizer.remove_moves(blocks, uses)
    reads_csv = any(instruction.primitive == "csv_row" for instruction in instructions)
    spans_records = bool(collecting) or (reads_csv and bool(over_partition))
    program = link(builder, copying, spans_records)
    return Translation(program, changes)


def _check_effects(builder: Translator, fusion: Fusion, over_partition: Sequence[int]) -> None:
    record = fusion.record_block
    if record is None or record not in reachable(builder.entry):
        raise NotCompilable("does not loop over its partition", None, over_partition[-1])
    effects.check_generators_finish(builder.guarded_loops, record)
    if over_partition:
        last = over_partition[-1]
        effects.check_plain_loop(builder.entry, record, fusion.after_last_record, last)
    for block, transform in fusion.after_appends:
        effects.check_after_append(block, record, transform)


def _check_may_stop_early(fusion: Fusion) -> None:
    """Python code, such as `take`, need not read all that a program gives it."""
    assert fusion.record_block
    if fusion.after_appends:
        _, transform = fusion.after_appends[0]
        raise NotCompilable("fills a list for code that may stop reading", None, transform)
    effects.check_may_stop_early(fusion.record_block)


def _raise_objections(instructions: Sequence[Instruction]) -> None:
    always_leaves = not any(instruction.opcode == Opcode.EMIT for instruction in instructions)
    for instruction in instructions:
        if reason := instruction.objection or (instruction.reason if always_leaves else None):
            raise NotCompilable(reason, instruction.line, instruction.transform)
