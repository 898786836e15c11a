"""What the planner asks about expressions: their types, their columns, and whether they can fail.

An expression is typed by computing it on no rows. The result is called its probe: an empty array
of its type or, for a constant, the scalar that is its value. So no function needs a typing rule.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.comparisons import key_or_null, key_type, meeting_type
from mrfast.frames.expressions.evaluation import compute
from mrfast.frames.expressions.functions import NEVER_FAIL
from mrfast.frames.expressions.graph import fold, post_order, with_args
from mrfast.frames.expressions.operands import CAST_ERRORS, Datum
from mrfast.frames.expressions.tree import BareText, Call, Case, Col, Expr, Literal, UserCall
from mrfast.frames.interchange.schemas import check_names
from mrfast.frames.kernels.type_tests import is_string


def columns_in(*expressions: Expr) -> frozenset[str]:
    """The names of the columns that the expressions read."""
    return frozenset(node.name for node in post_order(expressions) if isinstance(node, Col))


def is_native(*expressions: Expr) -> bool:
    """Whether the expressions call no user code."""
    return not any(isinstance(node, UserCall) for node in post_order(expressions))


def substitute(expression: Expr, replacements: Mapping[str, Expr]) -> Expr:
    """Puts other expressions in place of the columns that `replacements` names."""

    def rewritten(node: Expr, args: list[Expr]) -> Expr:
        if isinstance(node, Col):
            return replacements.get(node.name, node)
        # A BareText has been checked, and may now move to where a column has its name.
        return Literal(node.value) if isinstance(node, BareText) else with_args(node, args)

    return fold([expression], rewritten)[0]


def type_in(expression: Expr, schema: pa.Schema) -> pa.DataType:
    """The type of an expression over rows of this schema. Raises as `probes` does."""
    return types_in([expression], schema)[0]


def types_in(expressions: Sequence[Expr], schema: pa.Schema) -> list[pa.DataType]:
    """Like `type_in`, for several expressions."""
    found = probes(expressions, schema)
    return [found[id(expression)].type for expression in expressions]


def probes(expressions: Sequence[Expr], schema: pa.Schema) -> dict[int, Datum]:
    """The probe of every node, by id.

    Raises UnknownColumnError for a missing column, and TypeError for unsuitable operands.
    """
    order, found = post_order(expressions), dict[int, Datum]()
    check_names((node.name for node in order if isinstance(node, Col)), schema)
    for node in order:
        if isinstance(node, BareText) and schema.get_field_index(node.value.as_py()) >= 0:
            raise TypeError(
                f"{node} could be a column or a text here; write col({node}) or lit({node})"
            )
        try:
            if isinstance(node, Col):
                found[id(node)] = pa.nulls(0, schema.field(node.name).type)
            else:
                found[id(node)] = compute(node, [found[id(arg)] for arg in node.args], 0)
        except (*CAST_ERRORS, TypeError) as error:
            raise TypeError(f"cannot compute {node}: {error}") from None
    return found


def is_harmless(expression: Expr, schema: pa.Schema) -> bool:
    """Whether it neither fails nor calls user code, whatever rows it is given.

    The optimizer may test such a filter on rows that the user's plan would have dropped first.
    """
    found = probes([expression], schema)
    return not any(
        _can_fail(node, [found[id(arg)] for arg in node.args]) for node in post_order([expression])
    )


def _can_fail(node: Expr, operands: Sequence[Datum]) -> bool:
    """Whether one node might fail on some row, given the probes of its operands."""
    if isinstance(node, Case):
        return _might_not_convert([*operands[1::2], operands[-1]])
    if not isinstance(node, Call):
        return isinstance(node, UserCall)
    if node.function in NEVER_FAIL or all(isinstance(value, pa.Scalar) for value in operands):
        return False
    if node.function in ("coalesce", "greatest", "least"):
        return _might_not_convert(operands)
    if node.function == "sql_cast":
        kind, rules = node.options
        if rules.refuses_offsets and types.is_timestamp(kind):
            return True
        # Even a lenient cast refuses a time that is out of range.
        return not (rules.lenient and (is_string(operands[0].type) or not types.is_timestamp(kind)))
    return True


def _might_not_convert(values: Sequence[Datum]) -> bool:
    """Whether bringing the values to one type can fail, as for a large integer beside a float."""
    kind = meeting_type([value.type for value in values])
    at_risk = (
        value
        for value in values
        if value.type != kind and not types.is_floating(value.type) and key_type([value.type, kind])
    )
    return not all(isinstance(v, pa.Scalar) and key_or_null(v, kind).is_valid for v in at_risk)
