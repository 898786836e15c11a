"""SQL's aggregate functions, in terms of the Frame's."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.api.frame import from_arrow
from mrfast.frames.expressions.tree import Expr, Literal, col, lit, when
from mrfast.frames.expressions.typed_columns import TypedColumn, type_of
from mrfast.sql import hive_decimals
from mrfast.sql.casts import as_number, text_as_double
from mrfast.sql.clauses import statistics
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import unsupported
from mrfast.sql.syntax import check_parts, refusal, shown
from mrfast.sql.values import by_row

NewField = Callable[[str, pa.DataType], TypedColumn]

_OF_ANY_TYPE: dict[type[exp.Expr], str] = {
    exp.Min: "min",
    exp.Max: "max",
    exp.AnyValue: "min",
    exp.LogicalAnd: "min",
    exp.LogicalOr: "max",
}
_OF_NUMBERS: dict[type[exp.Expr], str] = {
    exp.Sum: "sum",
    exp.Avg: "mean",
    exp.Stddev: "stddev",
    exp.StddevSamp: "stddev",
    exp.Variance: "variance",
}


def find_aggregates(nodes: Iterable[exp.Expr]) -> Iterator[exp.Expr]:
    """Finds the outermost aggregate calls, leaving out those of subqueries and windows."""
    calls = exp.AggFunc, exp.Filter, exp.IgnoreNulls, exp.WithinGroup
    others = exp.Query, exp.Window
    for node in nodes:
        parts = node.walk(prune=lambda part: isinstance(part, calls + others))
        yield from (part for part in parts if isinstance(part, calls))


class AggregateCalls:
    """Collects a SELECT's aggregates, as the arguments for one call of a Frame's `agg`."""

    def __init__(self, new_field: NewField) -> None:
        self._new_field = new_field
        self.requests: dict[str, tuple[list[Expr] | None, str]] = {}
        self.groupings: dict[str, tuple[Sequence[Expr], str]] = {}
        """The calls of GROUPING, which read keys rather than the input's columns."""

    def add(self, value: Expr | None, how: str, *others: Expr) -> Expr:
        """Requests one aggregate, and returns the expression that reads its result."""
        arguments = [lit(0) if value is None else value, *others]
        empty = {str(place): pa.nulls(0, type_of(a)) for place, a in enumerate(arguments)}
        read = [a if isinstance(a, Literal) else col(str(n)) for n, a in enumerate(arguments)]
        probe = from_arrow(empty).agg(total=(read, how))
        field = self._new_field(how, probe.schema.types[0])
        self.requests[field.name] = None if value is None else [value, *others], how
        # A count must be 0, and a set empty, where an outer join finds no group for a row.
        if how == "collect_set":
            return field.fill_null(lit([], type_of(field)))
        return field.fill_null(0) if "count" in how else field

    def add_grouping(self, keys: Sequence[Expr]) -> Expr:
        """Requests GROUPING of some keys, and returns the expression that reads its result."""
        field = self._new_field("grouping", pa.int64())
        self.groupings[field.name] = keys, "grouping"
        return field

    @property
    def inputs(self) -> list[Expr]:
        """The expressions that are aggregated."""
        return [value for values, _ in self.requests.values() for value in values or ()]

    def translate(
        self, node: exp.Expr, value_of: Callable[[exp.Expr], Expr], rules: DialectRules
    ) -> Expr:
        """Translates an aggregate call. `value_of` translates its argument and its FILTER."""
        condition = None
        if isinstance(node, exp.Filter):
            node, condition = node.this, value_of(node.expression.this)
        skips_nulls = isinstance(node, exp.IgnoreNulls)
        if skips_nulls and isinstance(node.this, exp.AnyValue | exp.First | exp.Last):
            node = node.this
        if isinstance(node, statistics.CALLS):
            return statistics.StatisticCall(self.add, value_of, condition, rules).translate(node)
        argument, distinct = node.this, isinstance(node.this, exp.Distinct)
        argument, *others = argument.expressions if distinct else [argument]
        if others and not isinstance(node, exp.Count):
            raise refusal(node)
        check_parts(node, "this", "big_int", "nulls_excluded")
        is_star = argument is None or isinstance(argument, exp.Star)
        if isinstance(node, exp.Count) and is_star and not distinct:
            return self.add(None if condition is None else when(condition, 1), "count")
        if argument is None:
            raise refusal(node)
        value = value_of(argument)
        if isinstance(node, exp.First | exp.Last) and skips_nulls:
            value = value if condition is None else when(condition, value)
            return self.add(value, f"{node.key}_valid")
        if condition is not None:
            if isinstance(node, exp.First | exp.Last | exp.ArrayAgg):
                raise unsupported(f"FILTER on {shown(node)}")
            value = when(condition, value)
        if others:
            return self.add(value, "count_distinct", *map(value_of, others))
        return self._aggregate(node, value, distinct, rules)

    def _aggregate(self, node: exp.Expr, value: Expr, distinct: bool, rules: DialectRules) -> Expr:
        if type(node) in _OF_ANY_TYPE:
            return self.add(value, _OF_ANY_TYPE[type(node)])
        if rules.like_hive and isinstance(node, (*_OF_NUMBERS, exp.VariancePop, exp.StddevPop)):
            value = text_as_double(value)
        suffix = "_distinct" if distinct else ""
        match node:
            case exp.Count():
                return self.add(value, f"count{suffix}")
            case exp.ArrayUniqueAgg():
                return self.add(value, "collect_set")
            case exp.ArrayAgg():
                return self._collected(value, distinct, bool(node.args.get("nulls_excluded")))
            case _ if distinct and not isinstance(node, exp.Sum | exp.Avg):
                raise refusal(node)
            case exp.First() | exp.Last():
                return self.add(value, node.key)
            case exp.CountIf():
                return self.add(when(value, 1), "count")
            case exp.Sum() if rules.like_hive and hive_decimals.are_decimals(value):
                return self.add(value, f"sum{suffix}").cast(hive_decimals.sum_type(value))
            case exp.Avg() if rules.like_hive and hive_decimals.are_decimals(value):
                total, count = self.add(value, f"sum{suffix}"), self.add(value, f"count{suffix}")
                return hive_decimals.mean(value, total, count)
            case exp.VariancePop() | exp.StddevPop():
                count, sample = self.add(value, "count"), self.add(as_number(value), "variance")
                variance = when(count == 1, 0.0).when(count > 1, sample * (count - 1) / count)
                return variance if isinstance(node, exp.VariancePop) else variance.sqrt()
        if type(node) not in _OF_NUMBERS:
            raise refusal(node)
        is_flag = isinstance(node, exp.Sum) and types.is_boolean(type_of(value))
        return self.add(value if is_flag else as_number(value), _OF_NUMBERS[type(node)] + suffix)

    def _collected(self, value: Expr, distinct: bool, skips_nulls: bool) -> Expr:
        """Translates ARRAY_AGG or COLLECT_LIST."""

        def tidied(items: list[object]) -> list[object]:
            kept = [item for item in items if item is not None or not skips_nulls]
            return list(dict.fromkeys(kept)) if distinct else kept

        items = self.add(value, "list")
        kind = type_of(items)
        if distinct or skips_nulls:
            items = by_row(tidied, kind, items)
        return items.fill_null(lit([], kind)) if skips_nulls else items
