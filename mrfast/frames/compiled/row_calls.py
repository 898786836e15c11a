"""Calls a user's function on each row of some columns, compiled if it can be."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import pyarrow as pa

from mrfast.compiler.chains.explaining import chain_refusals
from mrfast.compiler.chains.outputs import Output
from mrfast.compiler.chains.running import Source, run_chain
from mrfast.compiler.chains.segments import Input
from mrfast.compiler.compiling import compile_chain
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.transforms import Ending, Shape, Transform, Verb
from mrfast.context import running_task
from mrfast.errors import RecordError
from mrfast.frames.compiled.arrow_rows import is_readable
from mrfast.frames.compiled.column_sinks import ColumnSink
from mrfast.frames.compiled.layouts import TupleLayout
from mrfast.frames.compiled.results import built

_ENDING = Ending(Shape.RECORD)
_TUPLES = TupleLayout()
_CONTAINERS = (list, tuple, dict, set, frozenset)
# Copying an item into the machine costs about what compiling saves on this many rows.
_ROWS_PER_ITEM = 2
_FREE_ITEMS = 256


class RowCall:
    """A function for `Expr.apply`, made from one that takes and returns the values of one row."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.__qualname__, self._function = name, function

    def __call__(self, counted: pa.Array, *arguments: pa.Array) -> pa.Array:
        """`counted` only gives the number of rows, which a function of no arguments needs."""
        names = [""] * (1 + len(arguments))
        batch = pa.record_batch([counted, *arguments], names).select(range(1, len(names)))
        sink = ColumnSink()
        transform, context = self._transform(batch.schema.types), running_task()
        # Outside a task, the driver is computing a constant.
        if context and context.tuning.compile and _repays_loading(transform, len(batch)):
            source = Source(_objects(batch), map(_TUPLES.rows, [batch]))
            output = Output(_ENDING, lambda: sink, sink.put_objects)
            deque(run_chain(source, [transform], output), maxlen=0)
        else:
            sink.put_objects(self._interpret(_TUPLES.objects(batch)))
            if context:
                context.metrics.interpreted_records += len(batch)
        return built(sink.column)

    def refusal(self, kinds: Sequence[pa.DataType]) -> str | None:
        """Why it is not compiled for arguments of these types, or None if it is."""
        reason = chain_refusals(Input(are_objects=False), [self._transform(kinds)], _ENDING).get(0)
        return reason and f"{self.__qualname__}: {reason}"

    def _transform(self, kinds: Sequence[pa.DataType]) -> Transform:
        obstacle = next((f"takes a {kind}" for kind in kinds if not is_readable(kind)), None)
        return Transform(Verb.MAP, _spreader(len(kinds))(self._function), self._interpret, obstacle)

    def _interpret(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        function = self._function
        for row in rows:
            try:
                yield function(*row)
            except Exception as error:
                raise RecordError(row) from error


def _repays_loading(transform: Transform, rows: int) -> bool:
    """Whether the function compiles, and has so little data of its own that the machine is faster.

    A program is compiled once and cached. The lists, dicts and sets that it reads are copied into
    the machine for each batch, because another function of the query may have changed them.
    """
    if transform.obstacle:
        return False
    try:
        pending = compile_chain(False, [transform], _ENDING).values[1:]
    except NotCompilable:
        return False
    allowance = _FREE_ITEMS + rows // _ROWS_PER_ITEM
    for value in pending:
        if isinstance(value, _CONTAINERS):
            if (allowance := allowance - len(value)) < 0:
                return False
            pending += value.values() if isinstance(value, dict) else value
    return True


def _objects(batch: pa.RecordBatch) -> Iterator[Any]:
    """Converts the batch only if it is read."""
    yield from _TUPLES.objects(batch)


@cache
def _spreader(count: int) -> Any:
    """Makes `lambda row: function(*row)`, with the call spelled out as the compiler needs it."""
    arguments = ", ".join(f"row[{place}]" for place in range(count))
    return eval(f"lambda function: lambda row: function({arguments})", {"__name__": "row_call"})
