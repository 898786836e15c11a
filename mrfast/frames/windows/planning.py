"""Turns the `over` nodes of expressions into Window relations."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.aggregates import AGGREGATES
from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.binding import bound
from mrfast.frames.expressions.graph import fold, post_order, with_args
from mrfast.frames.expressions.tree import Col, Expr, WindowCall, when
from mrfast.frames.interchange import schemas
from mrfast.frames.relations.basic import Relation, TableFilter, extended, selected, spare_names
from mrfast.frames.relations.ordering import SortKey
from mrfast.frames.windows.frames import WindowFrame, in_ticks
from mrfast.frames.windows.functions import RANKS, WindowFunction
from mrfast.frames.windows.relation import Window

_WHOLE = WindowFrame()
_UP_TO_PEERS = WindowFrame(None, 0, by_value=True)


class _Spec(NamedTuple):
    """What the functions of one Window relation share."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]


def with_windows(
    build: Callable[[Relation, Mapping[str, Expr]], Relation],
    source: Relation,
    columns: Mapping[str, Expr],
) -> Relation:
    """Calls `projected` or `extended`, for columns that may have window functions in them."""
    columns = dict(zip(columns, bound([*columns.values()], source.schema), strict=True))
    if not _has_windows(*columns.values()):
        return build(source, columns)
    rows, values = _planned(source, list(columns.values()), list(columns))
    result = build(rows, dict(zip(columns, values, strict=True)))
    own = {*source.schema.names, *columns}
    return selected(result, (name for name in result.schema.names if name in own))


def qualified(source: Relation, predicate: Expr) -> Relation:
    """Filters by a predicate that may have window functions in it, as SQL's QUALIFY does."""
    (predicate,) = bound([predicate], source.schema)
    if not _has_windows(predicate):
        return TableFilter(source, predicate)
    rows, (condition,) = _planned(source, [predicate], [])
    return selected(TableFilter(rows, condition), source.schema.names)


def _is_over(node: Expr) -> bool:
    return isinstance(node, WindowCall) and node.function == "over"


def _has_windows(*values: Expr) -> bool:
    return any(map(_is_over, post_order(values)))


def _planned(
    source: Relation, values: Sequence[Expr], taken: Sequence[str]
) -> tuple[Relation, list[Expr]]:
    """Adds a column for each window function, and rewrites the values to read those."""
    plan = _Windows(source, taken)
    values = fold(values, lambda n, args: plan.over(n, args) if _is_over(n) else with_args(n, args))
    return plan.relation(), values


class _Windows:
    """Collects basic window functions by their partition keys and order."""

    def __init__(self, source: Relation, taken: Sequence[str]) -> None:
        self._rows, self._spare = source, spare_names(*source.schema.names, *taken)
        self._computed: dict[int, tuple[str, Expr]] = {}
        self._key_lists: dict[frozenset[str], tuple[str, ...]] = {}
        self._pending: dict[_Spec, dict[str, WindowFunction]] = defaultdict(dict)

    def over(self, node: Any, args: list[Expr]) -> Expr:
        """Plans the window functions in one `over` node's first operand."""
        options, (value, *columns) = node.named, args
        names, cut = list(map(self._column, columns)), options["keys"]
        # The same keys in another order are the same partitions, and can share a shuffle.
        keys = self._key_lists.setdefault(frozenset(names[:cut]), (*dict.fromkeys(names[:cut]),))
        spec = _Spec(keys, tuple(map(SortKey, names[cut:], options["orders"])))
        frame = self._frame(options["rows"], options["range"], spec.order)
        if not any(isinstance(part, WindowCall) for part in post_order([value])):
            raise TypeError(
                f"over() needs a window function, such as sum() or lag(), and {value} has none"
            )

        def planned(call: Expr, operands: list[Expr]) -> Expr:
            if isinstance(call, WindowCall):
                return self._function(spec, frame, call.function, operands, **call.named)
            return with_args(call, operands) if operands else call

        return fold([value], planned)[0]

    def relation(self) -> Relation:
        """The rows with all the functions so far. Windows on the same keys are neighbours."""
        for spec in [spec for spec in self._pending if not spec.order]:
            # An aggregate of whole partitions can use the sort of any window on the same keys.
            host = next((s for s in self._pending if s.order and s.keys == spec.keys), None)
            functions = self._pending[spec].values()
            if host and all(function.ignores_order for function in functions):
                self._pending[host] |= self._pending.pop(spec)
        # Without keys a single task does the work, so that comes last.
        for spec in sorted(self._pending, key=lambda s: (not s.keys, len(s.keys), s.keys)):
            self._rows = Window(self._rows, *spec, self._pending.pop(spec))
        return self._rows

    def _function(
        self, spec: _Spec, frame: WindowFrame, how: str, args: list[Expr], **options: Any
    ) -> Expr:
        """One of the user's functions, as an expression over basic ones."""

        def basic(*fields: Any) -> Expr:
            return self._add(spec, WindowFunction(*fields))

        if how in RANKS:
            return basic(how)
        match how:
            case "percent_rank":
                others = basic("count") - 1
                return when(others > 0, (basic("rank") - 1) / others).otherwise(0.0)
            case "cume_dist":
                return basic("count", None, _UP_TO_PEERS) / basic("count")
            case "ntile":
                return _tile(basic("row_number") - 1, basic("count"), options["tiles"])
            case "count" if not args:
                return basic(how, None, frame)
            case "lag" | "lead":
                distance = options["offset"] * (-1 if how == "lag" else 1)
                return self._shifted(spec, distance, options["ignore_nulls"], *args)
        column = self._column(args[0])
        if how.endswith("_value"):
            return basic("nth", column, frame, options["place"], options["ignore_nulls"])
        kind = self._rows.schema.field(column).type
        if not AGGREGATES[how](kind):
            raise TypeError(f"cannot take the {how} of {args[0]}, which is {kind}")
        match how:
            case "sum" if types.is_duration(kind) or kind == pa.uint64():
                return basic(how, column, frame).cast(kind)
            case "mean":
                return basic("wide_sum", column, frame) / basic("count", column, frame)
            case "stddev":
                return basic("variance", column, frame).sqrt()
            case "count_distinct":
                return self._distinct_count(spec, frame, column)
        return basic(how, column, frame)

    def _shifted(
        self, spec: _Spec, distance: int, ignore_nulls: bool, value: Expr, *default: Expr
    ) -> Expr:
        """The value so many rows ahead, which is the nth of the rows on that side of this one."""
        if not distance:
            return value
        side = WindowFrame(1, None) if distance > 0 else WindowFrame(None, -1)
        nth = WindowFunction("nth", self._column(value), side, distance, ignore_nulls)
        found = self._add(spec, nth)
        if not default:
            return found
        if ignore_nulls:
            return found.fill_null(default[0])
        available = self._add(spec, WindowFunction("count", None, side))
        return when(available >= abs(distance), found).otherwise(default[0])

    def _distinct_count(self, spec: _Spec, frame: WindowFrame, column: str) -> Expr:
        """Counts the rows that are the first with their value, which takes two windows."""
        if frame.start is not None or not (frame.end is None or frame.by_value):
            raise ValueError("count_distinct needs a whole partition, or a range from its start")
        by_value = _Spec((*dict.fromkeys([*spec.keys, column]),), spec.order)
        is_first = self._add(by_value, WindowFunction("row_number")) == 1
        firsts = self._column(when(is_first, Col(column)))
        return self._add(spec, WindowFunction("count", firsts, frame))

    def _add(self, spec: _Spec, function: WindowFunction) -> Expr:
        functions = self._pending[spec]
        name = next((n for n, f in functions.items() if f == function), None) or next(self._spare)
        functions[name] = function
        return Col(name)

    def _column(self, value: Expr) -> str:
        """The name of a column that holds a value. It is computed first if need be."""
        reads = columns_in(value)
        if any(not reads.isdisjoint(functions) for functions in self._pending.values()):
            self.relation()  # It reads another window function.
        if isinstance(value, Col):
            schemas.check_names([value.name], self._rows.schema)
            return value.name
        if id(value) not in self._computed:
            self._computed[id(value)] = (name := next(self._spare)), value
            self._rows = extended(self._rows, {name: value})
        return self._computed[id(value)][0]

    def _frame(self, rows: Any, span: Any, order: Sequence[SortKey]) -> WindowFrame:
        """Checks the `rows` and `range` options."""
        if rows is None and span is None:
            return _UP_TO_PEERS if order else _WHOLE
        given = span if rows is None else rows
        if not isinstance(given, tuple) or len(given) != 2 or None not in (rows, span):
            raise ValueError("a window's frame is either rows=(start, end) or range=(start, end)")
        frame = WindowFrame(given[0], given[1], by_value=rows is None)
        offsets = [offset for offset in given if offset is not None]
        if not frame.by_value and not all(type(offset) is int for offset in offsets):
            raise TypeError(f"rows takes whole numbers or None, not {rows}")
        if frame.has_value_offsets:
            if len(order) != 1:
                raise ValueError("a range with an offset needs exactly one column to order by")
            kind = self._rows.schema.field(order[0].name).type
            offsets = [in_ticks(offset, kind) if offset else 0 for offset in offsets]
        if any(offsets) and offsets != sorted(offsets):
            raise ValueError(f"a frame cannot start after it ends, as {frame} does")
        return frame if offsets else _WHOLE


def _tile(index: Expr, count: Expr, tiles: int) -> Expr:
    """NTILE. Where the rows do not divide evenly, the first tiles have one more."""
    size, larger = count // tiles, count % tiles
    in_larger = index < larger * (size + 1)
    return when(in_larger, index // (size + 1)).otherwise((index - larger) // size) + 1
