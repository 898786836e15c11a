"""Translates SQL's window functions into the Frame's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.api.frame import Frame, from_arrow
from mrfast.frames.expressions.tree import Expr, Literal, WindowCall
from mrfast.frames.expressions.typed_columns import fields_of, type_of
from mrfast.frames.windows import ranks
from mrfast.sql.aggregates import AggregateCalls
from mrfast.sql.errors import SqlError, unknown, unsupported
from mrfast.sql.scope import QueryState, Scope, blaming
from mrfast.sql.subqueries import check_local
from mrfast.sql.syntax import check_parts, refusal, shown
from mrfast.sql.values import constant

_RANKS: dict[type[exp.Expr], Callable[[], Expr]] = {
    exp.RowNumber: ranks.row_number,
    exp.Rank: ranks.rank,
    exp.DenseRank: ranks.dense_rank,
    exp.PercentRank: ranks.percent_rank,
    exp.CumeDist: ranks.cume_dist,
}
_AGGREGATES = ("sum", "count", "min", "max", "mean", "stddev", "variance", "count_distinct")
_TIME_UNITS = ("weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds")


def find_windows(nodes: Iterable[exp.Expr | None]) -> Iterator[exp.Window]:
    """Finds the outermost calls that have OVER, leaving out those of subqueries."""
    for node in filter(None, nodes):
        parts = node.walk(prune=lambda part: isinstance(part, exp.Query | exp.Window))
        yield from (part for part in parts if isinstance(part, exp.Window))


def window_operands(select: exp.Select) -> Iterator[exp.Expr]:
    """What a SELECT's windows read. An aggregate in there belongs to the query's GROUP BY."""
    for window in [*_calls_in(select), *select.args.get("windows", [])]:
        yield from (part for part in window.iter_expressions() if part is not window.this)
        function = window.this
        while isinstance(function, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
            yield from filter(None, [function.args.get("expression")])
            function = function.this
        yield from function.iter_expressions()


def with_windows(select: exp.Select, frame: Frame, scope: Scope, statement: QueryState) -> Frame:
    """Adds a column for each of a SELECT's window functions, and tells the scope of it."""
    calls = _WindowCalls(select.args.get("windows", []), scope, statement)
    known = scope.computed if scope.grouped is None else scope.grouped
    for node in dict.fromkeys(_calls_in(select)):
        with blaming(node):
            known[node] = calls.translate_window(node)
    values = list(calls.columns.values())
    frame = scope.lookups.provide(frame, values)
    check_local(frame, values, "a window function")
    return frame.with_columns(**calls.columns)


def has_windows(select: exp.Select) -> bool:
    """Whether a SELECT calls a window function."""
    return any(_calls_in(select))


def _calls_in(select: exp.Select) -> Iterator[exp.Window]:
    return find_windows([*select.selects, select.args.get("qualify"), select.args.get("order")])


class _WindowCalls(AggregateCalls):
    """Collects a SELECT's window functions. Aggregates are translated as for GROUP BY."""

    def __init__(self, named: Sequence[exp.Window], scope: Scope, statement: QueryState) -> None:
        super().__init__(statement.new_field)
        self._named, self._rules = (
            {window.name: window for window in named},
            statement.dialect_rules,
        )
        # Equal expressions become one object, by which the Frame knows that they are one key.
        self._value = cache(scope.value)
        self._over: Callable[[Expr], Expr]
        self.columns: dict[str, Expr] = {}

    def translate_window(self, node: exp.Window) -> Expr:
        """Requests one call, and returns the expression that reads its result."""
        check_parts(node, "this", "partition_by", "order", "spec", "alias", "over")
        if node.args.get("over", "OVER").upper() != "OVER":
            raise refusal(node)
        self._over = partial(Expr.over, **self._options(self._clauses(node)))
        if (function := self._function(node.this)) is not None:
            return self._column(function)
        return self.translate(node.this, self._value, self._rules)

    def add(self, value: Expr | None, how: str, *others: Expr) -> Expr:
        if how not in _AGGREGATES or others:
            raise unsupported(f"the aggregate {how} over a window")
        return self._column(WindowCall(how, () if value is None else (value,)))

    def _column(self, function: Expr) -> Expr:
        value = self._over(function)
        empty = {name: pa.nulls(0, field.kind) for name, field in fields_of([value]).items()}
        probe = from_arrow({"": pa.nulls(0), **empty}).select(result=value)
        field = self._new_field("window", probe.schema.types[0])
        self.columns[field.name] = value
        return field

    def _function(self, node: exp.Expr) -> Expr | None:
        """Translates a function that is not an aggregate."""
        ignore_nulls = isinstance(node, exp.IgnoreNulls)
        if isinstance(node, exp.IgnoreNulls | exp.RespectNulls):
            node = node.this
        if type(node) in _RANKS:
            check_parts(node)
            return _RANKS[type(node)]()
        match node:
            case exp.Ntile():
                return ranks.ntile(self._integer(node.this or exp.Null(), "NTILE's argument"))
            case exp.Lag() | exp.Lead():
                shift = Expr.lag if isinstance(node, exp.Lag) else Expr.lead
                offset, default = node.args.get("offset"), node.args.get("default")
                return shift(
                    self._value(node.this),
                    self._integer(offset, "an offset") if offset else 1,
                    self._value(default) if default else None,
                    ignore_nulls=ignore_nulls,
                )
            case exp.FirstValue() | exp.First() | exp.LastValue() | exp.Last():
                if node.expression:
                    ignore_nulls = constant(self._value(node.expression), bool, "a flag")
                is_first = isinstance(node, exp.FirstValue | exp.First)
                pick = Expr.first_value if is_first else Expr.last_value
                return pick(self._value(node.this), ignore_nulls=ignore_nulls)
            case exp.NthValue():
                check_parts(node, "this", "offset")
                if node.args.get("from_first") is False:
                    raise unsupported("NTH_VALUE with FROM LAST", "reverse the order")
                place = self._integer(node.args["offset"], "NTH_VALUE's place")
                return self._value(node.this).nth_value(place, ignore_nulls=ignore_nulls)
        return None

    def _integer(self, node: exp.Expr, role: str) -> int:
        return int(constant(self._value(node), int, role))

    def _clauses(self, node: exp.Window) -> dict[str, Any]:
        """A window's PARTITION BY, ORDER BY and frame, with those of the windows that it names."""
        clauses, unused = dict[str, Any](), dict(self._named)
        while True:
            for name in ("partition_by", "order", "spec"):
                if (part := node.args.get(name)) and clauses.setdefault(name, part) is not part:
                    raise SqlError(f"a window cannot replace a clause of the window {node.name}")
            if not node.alias:
                return clauses
            if node.alias not in unused:
                raise unknown("window", node.alias, unused)
            node = unused.pop(node.alias)

    def _options(self, clauses: dict[str, Any]) -> dict[str, Any]:
        """The arguments for `Expr.over`."""
        terms = clauses["order"].expressions if "order" in clauses else []
        for term in terms:
            check_parts(term, "this", "desc", "nulls_first")
        options = {
            "partition_by": list(map(self._value, clauses.get("partition_by", []))),
            "order_by": [self._value(term.this) for term in terms],
            "descending": [bool(term.args.get("desc")) for term in terms],
            "nulls_last": [not term.args.get("nulls_first") for term in terms],
        }
        if spec := clauses.get("spec"):
            check_parts(spec, "kind", "start", "start_side", "end", "end_side")
            if (kind := spec.text("kind").lower()) not in ("rows", "range"):
                raise unsupported(f"a frame of {kind.upper()}", "use ROWS or RANGE")
            options[kind] = self._offset(spec, "start"), self._offset(spec, "end")
        return options

    def _offset(self, spec: exp.WindowSpec, end: str) -> object:
        """One end of a frame: None if it is unbounded, and negative if it precedes the row."""
        given = spec.args.get(end) or "CURRENT ROW"
        precedes = spec.text(f"{end}_side").upper() == "PRECEDING"
        if isinstance(given, str):
            if given.upper() != "UNBOUNDED":
                return 0
            if precedes != (end == "start"):
                raise SqlError(f"a frame cannot {end} there: {shown(spec)}")
            return None
        is_interval = isinstance(given, exp.Interval)
        value = self._value(given.this if is_interval else given)
        if not isinstance(value, Literal):
            raise unsupported("a frame's offset that is not a constant")
        is_text = is_interval and types.is_string(type_of(value))
        amount = int(value.value.as_py()) if is_text else value.value.as_py()
        if not isinstance(amount, int | float | Decimal) or amount < 0:
            raise SqlError(f"a frame's offset must be a number that is not negative, not {value}")
        if is_interval:
            if (unit := given.text("unit").lower().removesuffix("s") + "s") not in _TIME_UNITS:
                raise unsupported(f"a frame of {shown(given)}", "use weeks or a smaller unit")
            amount = timedelta(**{unit: float(amount)})
        return -amount if precedes else amount
