"""Python functions called from SQL. Workers import this module too."""

import inspect
from collections.abc import Callable, Sequence
from datetime import date, datetime
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin

import pyarrow as pa

from mrfast.errors import RecordError
from mrfast.frames.expressions.tree import Expr, lit
from mrfast.frames.interchange.objects import from_objects, to_objects
from mrfast.frames.interchange.schemas import as_type
from mrfast.sql.errors import SqlError

Udf: TypeAlias = Callable[..., Any] | tuple[Callable[..., Any], Any]
"""A function with a return annotation, or a function and its Arrow or Python type."""

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
}


class RowFunction:
    """Called once for each row, with None for a null."""

    def __init__(self, name: str, udf: Udf) -> None:
        function, returns = udf if isinstance(udf, tuple) else (udf, None)
        if not callable(function):
            raise TypeError(f"function {name!r} must be callable, not {type(function).__name__}")
        if returns is None:
            returns = inspect.get_annotations(function, eval_str=True).get("return")
        self.__qualname__, self._function, self._kind = name, function, _arrow_type(name, returns)

    def of(self, args: Sequence[Expr]) -> Expr:
        # The first operand only gives the number of rows, for a function of no arguments.
        return lit(None).apply(self, *args, type=self._kind)

    def __call__(self, *arrays: pa.Array) -> pa.Array:
        results = []
        for _, *row in zip(*map(to_objects, arrays), strict=True):
            try:
                results.append(self._function(*row))
            except Exception as error:
                raise RecordError(tuple(row)) from error
        # The caller casts these to the declared type, which may also parse or print them.
        return from_objects(results)


def _arrow_type(name: str, returns: Any) -> pa.DataType:
    if isinstance(returns, pa.DataType | str):
        return as_type(returns)
    options = [option for option in get_args(returns) if option is not NoneType]
    if len(options) == 1 and get_origin(returns) in (Union, UnionType, list):
        inner = _arrow_type(name, options[0])
        return pa.list_(inner) if get_origin(returns) is list else inner
    if returns not in _TYPES:
        raise SqlError(
            f"function {name!r} needs a return annotation such as str or list[int], "
            "or to be passed as (function, Arrow type)"
        )
    return _TYPES[returns]
