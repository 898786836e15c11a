"""SQL's percentiles, approximate counts, and aggregates of two columns."""

from collections.abc import Callable
from typing import Protocol

from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.tree import Expr, when
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.frames.kernels.type_tests import is_number
from mrfast.sql.casts import as_number
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import unsupported
from mrfast.sql.functions import RULES
from mrfast.sql.syntax import check_parts, refusal, shown, unwrapped

_OF_PAIRS: dict[type[exp.Expr], str] = {
    exp.Corr: "corr",
    exp.CovarSamp: "covariance",
    exp.CovarPop: "covariance_pop",
}
_PERCENTILES = (exp.Quantile, exp.PercentileCont, exp.PercentileDisc)
CALLS = (
    *_OF_PAIRS,
    *_PERCENTILES,
    *(exp.Median, exp.WithinGroup, exp.ApproxDistinct, exp.ArgMin, exp.ArgMax),
)
"""The calls that `StatisticCall` translates."""


class AddAggregate(Protocol):
    def __call__(self, value: Expr | None, how: str, *others: Expr) -> Expr: ...


class StatisticCall:
    """Translates one call. `condition` is its FILTER, and `value_of` translates its arguments."""

    def __init__(
        self,
        add: AddAggregate,
        value_of: Callable[[exp.Expr], Expr],
        condition: Expr | None,
        rules: DialectRules,
    ) -> None:
        self._add, self._value_of, self._condition, self._rules = add, value_of, condition, rules

    def translate(self, node: exp.Expr) -> Expr:
        """Requests the call's aggregates, and returns the expression that reads its result."""
        if isinstance(node, exp.WithinGroup):
            return self._within_group(node)
        check_parts(node, "this", "expression", "quantile", "accuracy", "null_on_zero_variance")
        value = self._argument(node.this)
        match node:
            case exp.Median():
                return self._add(as_number(value), "median")
            case exp.ApproxDistinct():  # An exact result meets any accuracy that is asked for.
                is_exact = node.args.get("accuracy")
                return self._add(value, "count_distinct" if is_exact else "approx_count_distinct")
            case exp.ArgMin() | exp.ArgMax():
                by = self._argument(node.expression)
                # Spark's min_by may return a null value. DuckDB's passes over its row.
                by = by if self._rules.like_hive else when(value.is_valid(), by)
                return self._add(value, "min_by" if isinstance(node, exp.ArgMin) else "max_by", by)
        if type(node) in _OF_PAIRS:
            other = as_number(self._argument(node.expression))
            return self._add(as_number(value), _OF_PAIRS[type(node)], other)
        if (fractions := node.args.get("quantile") or node.expression) is None:
            raise refusal(node)
        return self._percentiles(node, value, fractions)

    def _argument(self, node: exp.Expr) -> Expr:
        value = self._value_of(node)
        return value if self._condition is None else when(self._condition, value)

    def _within_group(self, node: exp.WithinGroup) -> Expr:
        call, (term, *more) = node.this, node.expression.expressions
        if more or not isinstance(call, exp.PercentileCont | exp.PercentileDisc):
            raise refusal(node)
        check_parts(call, "this")
        value = self._argument(term.this)
        if not term.args.get("desc"):
            return self._percentiles(call, value, call.this)
        if not is_number(type_of(value)) or isinstance(unwrapped(call.this), exp.Array):
            raise unsupported(f"DESC in {shown(node)}")
        return (-self._percentiles(call, -value, call.this) + 0).cast(
            type_of(value) if isinstance(call, exp.PercentileDisc) else "float64"
        )

    def _percentiles(self, call: exp.Expr, value: Expr, fractions: exp.Expr) -> Expr:
        """One percentile or, for an array of fractions, an array of them."""
        if not isinstance(listed := unwrapped(fractions), exp.Array) or not listed.expressions:
            return self._percentile(call, value, self._value_of(fractions))
        items = [self._percentile(call, value, self._value_of(f)) for f in listed.expressions]
        return when(items[0].is_valid(), RULES[exp.Array].build(items))

    def _percentile(self, call: exp.Expr, value: Expr, fraction: Expr) -> Expr:
        kind = type_of(value)
        if isinstance(call, exp.ApproxQuantile):
            if call.args.get("accuracy") or not is_number(kind):
                result = self._add(value, "percentile_disc", fraction)
            else:
                result = self._add(value, "approx_percentile", fraction)
                result = result.round() if types.is_integer(kind) else result
            return result.cast(
                "float64" if self._rules.is_hive and is_number(kind) else kind, safe=False
            )
        # QUANTILE is Hive's PERCENTILE, which interpolates, or else DuckDB's, which does not.
        if isinstance(call, exp.PercentileCont) or (
            type(call) is exp.Quantile and self._rules.like_hive
        ):
            return self._add(as_number(value), "percentile", fraction)
        return self._add(value, "percentile_disc", fraction)
