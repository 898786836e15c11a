"""Runs a chain: in the machine where it can, and in the interpreter where it must."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from mrfast.compiler.bindings import are_unchanged
from mrfast.compiler.chains.outputs import Output
from mrfast.compiler.chains.segments import OBJECTS, ChainSegment, Input, divide
from mrfast.compiler.compiling import Compiled
from mrfast.compiler.machine.folding import FoldSink
from mrfast.compiler.machine.heap import Heap
from mrfast.compiler.machine.machine import Machine, Stop
from mrfast.compiler.machine.rows import ObjectRows, Rows
from mrfast.compiler.machine.sinks import ObjectSink, Sink
from mrfast.compiler.transforms import Transform, interpret
from mrfast.context import MB, increment_counter, task
from mrfast.kernels import steps

OnCount = Callable[[int], None]

_OBJECTS_AT_A_TIME = 256
_OBJECTS_IN_A_BATCH = 4096
# A record that leaves costs several times what the interpreter alone would take.
_LEAVES_ALLOWED, _ONE_IN = 4, 12
_LONGEST_PAUSE = 64


class Source(NamedTuple):
    records: Iterable[Any]
    batches: Iterable[Rows] | None = None
    """The same records in the machine's form, if they have one. Only one of the two is read."""
    are_pairs: bool = False


def run_chain(
    source: Source,
    transforms: Sequence[Transform],
    output: Output | None,
    report: OnCount | None = None,
) -> Iterator[Any]:
    """The pieces that the output's sink gives or, without an output, the records themselves.

    `report` is called with numbers that add up to that of the records that come out.
    """
    return chain.from_iterable(_deferred(source, transforms, output, report))


def _deferred(
    source: Source, transforms: Sequence[Transform], output: Output | None, report: OnCount | None
) -> Iterator[Iterable[Any]]:
    """Compiles only when the first piece is asked for, as an interpreted chain would start."""
    described, ending = (
        Input(source.batches is None, source.are_pairs),
        output.ending if output else OBJECTS,
    )
    segments = [ChainSegment(transforms, None, False)]
    if task().tuning.compile:
        segments = divide(described, transforms, ending).segments
    for segment in segments:
        if segment.compiled is None:
            if segment.transforms:
                source = Source(interpret(segment.transforms, _counted(source.records)))
        elif segment.reaches_sink and output:
            yield _Run(segment, output.sink(), output.from_objects, report).pieces(source)
            return
        else:
            # Running ahead would show, in a counter or in what an earlier function has done.
            may_run_ahead = source.batches is not None and not segment.compiled.program.has_effects
            sink = ObjectSink(_OBJECTS_AT_A_TIME if may_run_ahead else 1)
            source = Source(chain.from_iterable(_Run(segment, sink, _whole).pieces(source)))
    records = steps.Counted(report, source.records) if report else source.records
    yield output.from_objects(records) if output else records


def new_machine(compiled: Compiled, sink: Sink) -> Machine:
    context = task()
    heap = Heap(max(1 * MB, context.memory // 8), not context.tuning.portable)
    constants = compiled.program.constants(compiled.values)
    return Machine(compiled.program, constants, heap, sink, context.tuning.forced_exits)


def commit_counts(machine: Machine, compiled: Compiled) -> None:
    for number, amount in machine.take_counts():
        increment_counter(*compiled.program.counters[number], amount)


def _whole(records: Iterable[Any]) -> list[Iterable[Any]]:
    return [records]


class _Run:
    """One compiled segment, over one partition."""

    def __init__(
        self,
        segment: ChainSegment,
        sink: Sink,
        from_objects: Callable[[Iterable[Any]], Iterable[Any]],
        report: OnCount | None = None,
    ) -> None:
        self._report = report
        assert segment.compiled
        self._compiled, self._transforms = segment.compiled, segment.transforms
        self._sink, self._from_objects = sink, from_objects
        self._machine = new_machine(segment.compiled, sink)
        self._metrics, self._variables = task().metrics, segment.compiled.variables()
        # A conversion alone runs none of the user's functions.
        self._is_counted = (
            bool(segment.transforms)
            or isinstance(sink, FoldSink)
            or any(map(callable, segment.compiled.values[0]))
        )
        self._has_counters = bool(segment.compiled.program.counters)

    def pieces(self, source: Source) -> Iterator[Any]:
        batches = iter(source.batches if source.batches is not None else _batched(source.records))
        pause = 1
        for rows in batches:
            if not self._is_stale() and (yield from self._run_batch(rows, batches)):
                pause = 1
                continue
            # So many records leave that the machine is not worth trying for a while.
            for paused in chain([rows], islice(batches, pause)):
                yield from self._interpreted(paused.rest())
            pause = min(2 * pause, _LONGEST_PAUSE)
        yield from self._sink.take()

    def _run_batch(self, rows: Rows, later: Iterator[Rows]) -> Any:
        """Yields the sink's pieces. Returns False if it leaves the rest of the batch to Python."""
        machine, metrics, left, counted_so_far = self._machine, self._metrics, 0, 0
        while True:
            stop = machine.run(rows)
            left += stop == Stop.LEFT
            metrics.native_records += self._is_counted * (rows.taken - left - counted_so_far)
            counted_so_far = rows.taken - left
            if self._report:
                self._report(machine.take_outputs())
            if self._has_counters:
                commit_counts(machine, self._compiled)
            if stop == Stop.FULL:
                yield from self._sink.take()
                continue
            metrics.python_calls += machine.take_python_calls()
            if stop == Stop.EXHAUSTED:
                return True
            current = [rows.current()] if stop == Stop.LEFT else []
            if stop == Stop.BROKEN or self._compiled.program.spans_records:
                others = chain.from_iterable(each.rest() for each in chain([rows], later))
                yield from self._interpreted(chain(current, others), machine.outputs)
                return True
            yield from self._interpreted(current, machine.outputs)
            if self._is_stale():
                return False
            if left > _LEAVES_ALLOWED + rows.taken // _ONE_IN:
                return False

    def _is_stale(self) -> bool:
        return bool(self._variables) and not are_unchanged(self._variables)

    def _interpreted(self, records: Iterable[Any], already_given: int = 0) -> Iterable[Any]:
        outputs = interpret(self._transforms, _counted(records) if self._is_counted else records)
        if already_given:
            outputs = islice(outputs, already_given, None)
        if self._report:
            outputs = steps.Counted(self._report, outputs)
        return self._sink.absorb(self._from_objects(outputs))


def _counted(records: Iterable[Any]) -> Iterator[Any]:
    return steps.Counted(partial(task().metrics.increase, "interpreted_records"), records)


def _batched(records: Iterable[Any]) -> Iterator[Rows]:
    remaining = iter(records)
    while True:
        yield (rows := ObjectRows(remaining, _OBJECTS_IN_A_BATCH))
        if rows.is_exhausted:
            return
