"""Cuts record batches by the bytes that a step will make of them, before it makes them.

A batch of a megabyte can become gigabytes: through a long literal, hundreds of computed columns,
`repeat`, or `explode`. The estimates here err on the high side, which only makes batches smaller.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import MB, task
from mrfast.frames.expressions.analysis import is_native, probes
from mrfast.frames.expressions.evaluation import evaluate
from mrfast.frames.expressions.graph import post_order
from mrfast.frames.expressions.tree import Call, Col, Expr, Literal
from mrfast.frames.operators.batches import working_bytes
from mrfast.frames.operators.row_sizes import RowSizes
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import coalesced

Size = Counter[str | None]
"""A number of bytes, as a linear function of a batch. Under a column's name is the factor for that
column's bytes. Under None are the bytes for each row."""

_LARGEST_OUTPUT = 32 * MB
_STREAMED_PER_HELD_BYTE, _LARGEST_STREAMED_TASK = 64, 256 * MB
_SHORT_TEXT = 32  # The bytes of a number or a time, written out.
_FIRST_ROWS = 64
_CONCATENATING = ("add", "binary_join_element_wise", "make_struct", "make_list", "make_map")
_PADDING = ("lpad", "rpad", "center", "zero_fill", "zfill")


def output_limit() -> int:
    """The most bytes that one step of the running task should make at a time."""
    return max(working_bytes(), min(task().memory // 8, _LARGEST_OUTPUT))


def in_larger_tasks(runner: Runner, flow: Flow, held_bytes: int) -> Flow:
    """Joins partitions, until each is large enough to repay loading a side input of this size."""
    if flow.layout is not None:
        return flow
    size = min(_STREAMED_PER_HELD_BYTE * held_bytes + 1, _LARGEST_STREAMED_TASK)
    return coalesced(flow, runner.workers * (1 + flow.nbytes // (size * runner.workers)))


def bounded(
    batches: Iterable[pa.RecordBatch], cost: Callable[[pa.RecordBatch], float]
) -> Iterator[pa.RecordBatch]:
    """Halves each batch until every piece is one row, or has a cost within the output limit."""
    limit = output_limit()
    for pending in ([batch] for batch in batches):
        while pending:
            if len(piece := pending.pop()) <= 1 or cost(piece) <= limit:
                yield piece
            else:
                pending += piece[len(piece) // 2 :], piece[: len(piece) // 2]


def fixed_width(kind: pa.DataType) -> int | None:
    """The bytes that one value takes, or None if values differ in that."""
    if pa.types.is_null(kind):
        return 0
    try:
        return max(1, int(kind.bit_width) // 8)
    except ValueError:
        return None


def exploded_bytes(name: str, batch: pa.RecordBatch) -> float:
    """At most what the other columns take, once each row is repeated for each item of a list."""
    rows = len(batch) + (pc.sum(pc.list_value_length(batch.column(name))).as_py() or 0)
    return float(rows * RowSizes(batch.drop_columns([name]).columns).largest)


def in_growing_steps(
    compute: Callable[[pa.RecordBatch], Iterable[pa.RecordBatch]], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Runs user code, whose output size is unknown, on slices sized by the previous result."""
    limit, rows = output_limit(), _FIRST_ROWS
    for batch in batches:
        while len(batch):
            piece, batch = batch[:rows], batch[rows:]
            for result in compute(piece):
                yield result
            rows = max(1, min(16 * rows, limit * len(result) // max(1, result.nbytes)))


class ComputedBytes:
    """Estimates the memory that it takes to compute some expressions on a batch.

    That is the sum of their results, whose types are `kinds`, and their largest intermediate value.
    """

    def __init__(self, values: Sequence[Expr], kinds: Sequence[pa.DataType], schema: pa.Schema):
        self._values, self._kinds, self._probes = values, kinds, probes(values, schema)
        self._depends_on_values = False
        self._size = self._estimate(None)

    def __call__(self, batch: pa.RecordBatch) -> float:
        size = self._estimate(batch) if self._depends_on_values else self._size
        amounts = (len(batch) if name is None else batch.column(name).nbytes for name in size)
        return float(sum(n * amount for n, amount in zip(size.values(), amounts, strict=True)))

    def _estimate(self, batch: pa.RecordBatch | None) -> Size:
        sizes: dict[int, Size] = {}  # By id, since == on expressions makes an expression.
        largest = Size()
        for part in post_order(self._values):
            operands = [sizes[id(arg)] for arg in part.args]
            sizes[id(part)] = size = self._size_of(part, operands, batch)
            largest |= size if part.args else Size()
        for value, kind in zip(self._values, self._kinds, strict=True):
            width = fixed_width(kind)
            largest.update({None: width} if width is not None else _or_short(sizes[id(value)]))
        return largest

    def _size_of(self, part: Expr, operands: list[Size], batch: pa.RecordBatch | None) -> Size:
        """The bytes of one node's values. Those of a fixed width count as none."""
        is_fixed = fixed_width(self._probes[id(part)].type) is not None
        if isinstance(part, Col):
            return Size([] if is_fixed else [part.name])
        if isinstance(part, Literal):
            return Size({} if is_fixed else {None: pa.repeat(part.value, 1).nbytes})
        size: Size = reduce(or_, operands, Size())
        if not isinstance(part, Call):
            return size
        if part.function in _CONCATENATING:
            return sum(operands, Size()) if size and not is_fixed else Size()
        if part.function == "binary_repeat":
            times = self._greatest(part.args[1], batch)
            return Size({name: n * times for name, n in _or_short(operands[0]).items()})
        if part.function == "binary_join":
            return size + _for_each_byte(operands[0], operands[1][None] // 4)
        return size + _added_by_options(part, size)

    def _greatest(self, count: Expr, batch: pa.RecordBatch | None) -> int:
        """The most times that `repeat` is to repeat a value."""
        if not is_native(count):
            return 1
        if isinstance(constant := self._probes[id(count)], pa.Scalar):
            return max(1, constant.as_py() or 1)
        self._depends_on_values = True
        if batch is not None:
            # A count that fails is in a branch that is not taken, or will fail again later.
            with suppress(pa.ArrowInvalid):
                return max(1, pc.max(evaluate(count, batch)).as_py() or 1)
        return 1


def _added_by_options(call: Call, operand: Size) -> Size:
    """What padding and replacing add. A replacement is taken not to feed on an earlier one."""
    if call.function.endswith(_PADDING):
        padding = _option(call, 1, "padding") or " "
        return Size({None: (_option(call, 0, "width") or 0) * len(_encoded(padding))})
    if call.function.startswith("replace_substring"):
        new = len(_encoded(_option(call, 1, "replacement")))
        old = 1 if call.function.endswith("regex") else len(_encoded(_option(call, 0, "pattern")))
        return _for_each_byte(operand, new // max(1, old)) + Size({None: new})
    if call.function.endswith("replace_slice"):
        return Size({None: len(_encoded(_option(call, 2, "replacement")))})
    if call.function == "strftime":
        return Size({None: _SHORT_TEXT + len(_encoded(_option(call, 0, "format")))})
    return Size()


def _for_each_byte(size: Size, added: int) -> Size:
    """`added` bytes for each byte of the columns, or the literals, that a value is made from."""
    columns = [name for name in size if name is not None]
    return Size(dict.fromkeys(columns, added)) if columns else Size({None: added * size[None]})


def _or_short(size: Size) -> Size:
    return size or Size({None: _SHORT_TEXT})


def _option(call: Call, position: int, name: str) -> Any:
    return call.options[position] if position < len(call.options) else call.named.get(name)


def _encoded(text: str | bytes | None) -> bytes:
    return text.encode() if isinstance(text, str) else text or b""
