"""Fuses a chain of transforms into one loop over the records, from the input to the sink."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mrfast.compiler import bindings
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.frame import OnYield, generator_loop
from mrfast.compiler.frontend.symbols import (
    ABSENT,
    NONE,
    Collector,
    Lazy,
    Loop,
    Symbol,
    Tuple,
    is_none,
    items_of,
)
from mrfast.compiler.instructions import Block, Constant, Register
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.transforms import Shape, Verb
from mrfast.kernels.objects.values import snapshot

_AT_MOST_ONE = (Verb.MAP, Verb.FILTER, Verb.KEY_BY, Verb.MAP_VALUES, Verb.FOLD)
# It would catch the errors of whatever comes before it, and end its partition early.
_READS_IN_TRY = "reads its partition inside a try statement"


class Fusion:
    """The bindings' roots are the transforms' functions, and then the ending's arguments."""

    def __init__(self, builder: Builder, collecting: frozenset[int]) -> None:
        self._builder = builder
        self._collecting = collecting
        """The transforms over a partition that fill a list, where a generator would yield."""
        self._verbs: Sequence[Verb] = ()
        self.record_block: Block | None = None
        self.after_last_record = Block()
        self.after_appends: list[tuple[Block, int]] = []
        """Where each function that fills a list goes on after an append, and its position."""

    def translate(
        self, are_pairs: bool, verbs: Sequence[Verb], shape: Shape, arguments: int
    ) -> None:
        builder, self._verbs = self._builder, verbs
        records = builder.lazy(partial(self._read, are_pairs))
        for index, verb in enumerate(verbs):
            records = builder.lazy(partial(self._transform, index, verb, records))
        loop = builder.loop(records, Block())
        builder.bindings.transform, builder.line = len(verbs), None
        builder.loops = self._loops_before(len(verbs))
        given = [self._root(len(verbs) + place) for place in range(arguments)]
        builder.emit(Opcode.EMIT, self._for_sink(loop.item, shape, given))
        builder.jump(loop.again)

    def _root(self, index: int) -> Constant:
        return self._builder.bindings.read(bindings.item, self._builder.bindings.roots, index)

    def _read(self, are_pairs: bool, done: Block) -> Loop:
        builder = self._builder
        builder.collector = None
        if builder.handler:
            raise builder.refuse(_READS_IN_TRY)
        self.record_block, self.after_last_record = Block(), done
        builder.enter(self.record_block)
        builder.emit(Opcode.RECORD, [])
        return Loop(
            Tuple(list(builder.inputs)) if are_pairs else builder.inputs[0], self.record_block
        )

    def _transform(self, index: int, verb: Verb, records: Lazy, done: Block) -> Loop:
        builder = self._builder
        if builder.handler:
            raise builder.refuse(_READS_IN_TRY)
        with builder.keeping_context():
            builder.line, builder.bindings.transform = None, index
            function = self._root(index)
            if verb is Verb.MAP_PARTITIONS:
                return self._over_partition(index, function, records, done)
            loop = builder.loop(records, done)
            builder.loops = self._loops_before(index)
            return self._per_record(verb, function, loop)

    def _loops_before(self, index: int) -> frozenset[object]:
        """The earlier transforms that may give one generator twice, which cannot be read twice."""
        return frozenset(
            at for at, verb in enumerate(self._verbs[:index]) if verb not in _AT_MOST_ONE
        )

    def _per_record(self, verb: Verb, function: Symbol, loop: Loop) -> Loop:
        builder, record, again = self._builder, loop.item, loop.again
        if verb is Verb.MAP:
            return Loop(builder.call(function, record), again)
        if verb is Verb.FLAT_MAP:
            return builder.loop(builder.call_for_items(function, record), again)
        if verb is Verb.FILTER:
            builder.branch(builder.call(function, record), False, again)
            return loop
        if verb is Verb.KEY_BY:
            return Loop(Tuple([builder.call(function, record), record]), again)
        key, value = self._pair(record)
        if verb is Verb.FOLD:
            return Loop(builder.call(function, key, value), again)
        if verb is Verb.MAP_VALUES:
            return Loop(Tuple([key, builder.call(function, value)]), again)
        if verb is Verb.FLAT_MAP_VALUES:
            values = builder.loop(builder.call_for_items(function, value), again)
            return Loop(Tuple([key, values.item]), values.again)
        return self._emitted(verb, builder.call(function, key, value), key, again)

    def _emitted(self, verb: Verb, outputs: Symbol, key: Symbol, again: Block) -> Loop:
        builder = self._builder
        if is_none(outputs):
            outputs = Constant(())
        elif isinstance(outputs, Register):
            builder.branch(builder.is_same(outputs, NONE), True, again)
        if verb is Verb.EMIT_ALL_OR_NONE:
            outputs = builder.collected(builder.apply(map, Constant(snapshot), outputs))
        pairs = builder.loop(outputs, again)
        new_key, value = self._pair(pairs.item)
        if verb is Verb.COMBINE and new_key is not key:
            builder.leave_unless(builder.primitive("eq", None, new_key, key))
        return Loop(Tuple([key if verb is Verb.COMBINE else new_key, value]), pairs.again)

    def _over_partition(self, index: int, function: Symbol, records: Lazy, done: Block) -> Loop:
        builder = self._builder
        if index not in self._collecting:
            return builder.loop(builder.call(function, records), done)

        def run(on_yield: OnYield) -> None:
            def append(item: Symbol) -> None:
                on_yield(item)
                self.after_appends.append((builder.block, index))

            builder.collector = collector = Collector(append)
            if builder.call(function, records) is not collector:
                raise builder.refuse("does not return the list that it fills")

        return generator_loop(builder, run, done)

    def _pair(self, record: Symbol) -> list[Symbol]:
        if (items := items_of(record)) is not None and len(items) == 2:
            return items
        return self._builder.items(self._builder.primitive("unpack_pair", None, record), 2)

    def _for_sink(self, record: Symbol, shape: Shape, arguments: list[Constant]) -> list[Symbol]:
        builder = self._builder

        def ranks(function: Constant, value: Symbol) -> list[Symbol]:
            return [] if function.value is None else [builder.call(function, value)]

        if shape is Shape.PAIR or (shape is Shape.LINE and len(items_of(record) or ()) == 2):
            return self._pair(record)
        if shape is Shape.KEY:
            return [record, *arguments]
        if shape is Shape.RANKED:
            return [*(ranks(arguments[0], record) or [record]), record]
        if shape is Shape.COMPOUND:
            key, value = self._pair(record)
            return [Tuple([*ranks(arguments[0], key), key, *ranks(arguments[1], value)]), value]
        return [record, ABSENT]
