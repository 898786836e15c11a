"""Rules out files and row groups in which no row can pass a filter."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow as pa

from mrfast.frames.expressions.evaluation import evaluate
from mrfast.frames.expressions.graph import fold
from mrfast.frames.expressions.tree import Call, Col, Expr, Literal, Logic
from mrfast.frames.formats.format import Bounds
from mrfast.frames.operators.batches import record_batch

BoundsOf = Callable[[str], Bounds | None]

_MIRRORED = {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
    "equal": "equal",
}
_MOST_CHOICES = 256


def may_pass(
    predicates: Sequence[Expr], schema: pa.Schema, bounds_of: BoundsOf, count: int
) -> list[bool]:
    """Tells, for each of `count` row groups, whether any of its rows may pass all the predicates.

    `schema` has the types in which rows will be compared.
    """

    def possible(predicate: Expr, of_operands: list[list[bool]]) -> list[bool]:
        if isinstance(predicate, Logic):
            join = all if predicate.function == "and" else any
            return list(map(join, zip(*of_operands, strict=True)))
        names = [arg.name for arg in predicate.args if isinstance(arg, Col)]
        if isinstance(predicate, Call) and len(names) == 1 and (bounds := bounds_of(names[0])):
            # If the bounds are not of a type that can be compared, the rows decide.
            with suppress(ValueError, TypeError, NotImplementedError):
                return _within(predicate, bounds, schema.field(names[0])) or [True] * count
        return [True] * count

    return list(map(all, zip(*fold(predicates, possible), strict=True)))


def _within(predicate: Call, bounds: Bounds, field: pa.Field) -> list[bool] | None:
    """Tests a comparison of one column with constants against its bounds. None if it cannot."""
    function, args = predicate.function, predicate.args
    if isinstance(args[-1], Col) and function in _MIRRORED:
        function, args = _MIRRORED[function], args[::-1]
    if not (isinstance(args[0], Col) and all(isinstance(arg, Literal) for arg in args[1:])):
        return None
    if function in ("is_null", "is_valid") and not (predicate.options or predicate.named):
        return bounds.has_nulls if function == "is_null" else bounds.has_values
    if _depends_on_clock_changes(predicate, field.type):
        return None
    if bounds.least.type != field.type:
        if not _keeps_order(bounds.least.type, field.type):
            return None
        bounds = bounds._replace(
            least=bounds.least.cast(field.type), greatest=bounds.greatest.cast(field.type)
        )

    def holds(function: str, value: Expr) -> list[bool]:
        if function == "equal":
            both = zip(holds("less_equal", value), holds("greater_equal", value), strict=True)
            return list(map(all, both))
        end = bounds.least if function.startswith("less") else bounds.greatest
        ends = record_batch([end], pa.schema([field]), len(end))
        results = evaluate(Call(function, (args[0], value)), ends).to_pylist()
        return [r is not False and any_ for r, any_ in zip(results, bounds.has_values, strict=True)]

    if function in _MIRRORED:
        return holds(function, args[1])
    # A NaN is outside the bounds, and yet can be among the choices.
    if function != "is_in" or pa.types.is_floating(field.type):
        return None
    if len(choices := predicate.options[0]) > _MOST_CHOICES:
        return None
    return list(map(any, zip(*(holds("equal", Literal(c)) for c in choices), strict=True)))


def _depends_on_clock_changes(predicate: Call, kind: pa.DataType) -> bool:
    """Whether a column without a zone is read in a literal's zone, where DST can reorder it."""
    if not pa.types.is_timestamp(kind) or kind.tz:
        return False
    values = [arg.value for arg in predicate.args if isinstance(arg, Literal)]
    values += [option for option in predicate.options if isinstance(option, pa.Array)]
    return any(getattr(value.type, "tz", None) not in (None, "UTC") for value in values)


def _keeps_order(found: pa.DataType, kind: pa.DataType) -> bool:
    families = (pa.types.is_integer, pa.types.is_timestamp, pa.types.is_date)
    return any(is_member(found) and is_member(kind) for is_member in families)
