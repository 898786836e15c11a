"""Python functions called from SQL."""

import inspect
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin

import pyarrow as pa

from mrfast.frames.compiled.row_calls import RowCall
from mrfast.frames.expressions.tree import Expr, lit
from mrfast.frames.interchange.schemas import DECLARED_TYPES, as_type
from mrfast.sql.errors import SqlError

Udf: TypeAlias = Callable[..., Any] | tuple[Callable[..., Any], Any]
"""A function with a return annotation, or a function and its Arrow or Python type."""


class RowFunction:
    """A Python function that SQL calls once for each row, with None for a null."""

    def __init__(self, name: str, udf: Udf) -> None:
        function, returns = udf if isinstance(udf, tuple) else (udf, None)
        if not callable(function):
            raise TypeError(f"function {name!r} must be callable, not {type(function).__name__}")
        if returns is None:
            returns = inspect.get_annotations(function, eval_str=True).get("return")
        self._call, self._kind = RowCall(name, function), _arrow_type(name, returns)

    def of(self, args: Sequence[Expr]) -> Expr:
        """The expression that calls it. Its results are cast to the declared type."""
        return lit(None).apply(self._call, *args, type=self._kind)


def _arrow_type(name: str, returns: Any) -> pa.DataType:
    if isinstance(returns, pa.DataType | str):
        return as_type(returns)
    options = [option for option in get_args(returns) if option is not NoneType]
    if len(options) == 1 and get_origin(returns) in (Union, UnionType, list):
        inner = _arrow_type(name, options[0])
        return pa.list_(inner) if get_origin(returns) is list else inner
    if returns not in DECLARED_TYPES:
        raise SqlError(
            f"function {name!r} needs a return annotation such as str or list[int], "
            "or to be passed as (function, Arrow type)"
        )
    return DECLARED_TYPES[returns]
