"""Tells `explain` whether the Python functions in a step's expressions are compiled."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa

from mrfast.frames.compiled.row_calls import RowCall
from mrfast.frames.expressions.analysis import is_native, types_in
from mrfast.frames.expressions.graph import Expressions, post_order
from mrfast.frames.expressions.tree import UserCall

Computed = Sequence[tuple[Expressions, pa.Schema]]
"""Groups of expressions, each with the schema of the rows that it reads."""


def refusal_of(computed: Computed) -> Callable[[], str | None] | None:
    """The `refusal` for the operator that computes these expressions, if they call user code."""
    calling = [(group, schema) for group, schema in computed if not is_native(*group)]
    return partial(_first_refusal, calling) if calling else None


def _first_refusal(computed: Computed) -> str | None:
    for expressions, schema in computed:
        for node in post_order(expressions):
            if not isinstance(node, UserCall):
                continue
            if not isinstance(node.function, RowCall):
                return ""  # It takes whole arrays, so there is nothing to compile.
            if reason := node.function.refusal(types_in(node.args[1:], schema)):
                return reason
    return None
