"""Column expressions: the Expr class that users build with, and its kinds of node.

Nodes only hold data. `analysis` types and rewrites them, and `evaluation` computes them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial, reduce
from operator import getitem, or_
from types import NoneType
from typing import Any, NoReturn, TypeAlias
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import abbreviate, name_of
from mrfast.frames.expressions.casts import HIVE_RULES
from mrfast.frames.expressions.comparisons import COMPARISONS, key_type
from mrfast.frames.expressions.conversions import convert
from mrfast.frames.expressions.functions import method_names, operand_count
from mrfast.frames.expressions.graph import Expressions, fold, post_order
from mrfast.frames.expressions.library.hashes import RandomNumbers
from mrfast.frames.expressions.operands import Datum
from mrfast.frames.interchange import schemas
from mrfast.frames.interchange.columns import to_column
from mrfast.frames.kernels.arrow_codec import sort_orders
from mrfast.frames.kernels.type_tests import is_string
from mrfast.frames.suggestions import FOR_EXPRESSIONS, unknown_method

TypeLike: TypeAlias = pa.DataType | str | type

_LONGEST_REPR = 1000
_SYMBOLS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "modulo": "%",
    "power": "**",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}


def _operator(name: str, reflected: bool = False) -> Callable[[Expr, object], Expr]:
    """Makes the method for a binary operator. `reflected` is for `1 + expression` and the like."""

    def method(self: Expr, other: object) -> Expr:
        if other is None and name in COMPARISONS:
            raise TypeError(
                f"{self} {_SYMBOLS[name]} None is null in every row; use is_null() or is_valid()"
            )
        return Call(name, (lit(other), self) if reflected else (self, lit(other)))

    return method


def _window_aggregate(name: str) -> Callable[[Expr], Expr]:
    """Makes the method for an aggregate over a window."""

    def method(self: Expr) -> Expr:
        return WindowCall(name, (self,))

    method.__name__ = name
    method.__doc__ = f"The {name} of the values in each row's frame, ignoring nulls. See `over`."
    return method


class Expr:
    """A value for each row. It has Python's operators, with `&`, `|` and `~` for logic.

    Any element-wise function of pyarrow.compute is a method: `col("name").utf8_upper()`.
    """

    def __init__(self, *args: Expr) -> None:
        self.args = args
        self.probe: Datum | None = None  # See `typed_columns.probe_of`.

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("modulo"), _operator("modulo", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]

    def __and__(self, other: object) -> Expr:
        return Logic("and", self, lit(other))

    def __or__(self, other: object) -> Expr:
        return Logic("or", self, lit(other))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Expr:
        return Call("invert", (self,))

    def __neg__(self) -> Expr:
        return Call("negate", (self,))

    def __abs__(self) -> Expr:
        return Call("abs", (self,))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no single truth value; use &, | and ~, with each comparison "
            "in parentheses, in place of and, or and not"
        )

    def __getattr__(self, name: str) -> Callable[..., Expr]:
        if name.startswith("_"):
            raise AttributeError(name)
        if not (name in method_names() or hasattr(pc, name)):
            raise unknown_method("an expression", name, dir(self), FOR_EXPRESSIONS)
        return partial(_call, name, self)

    def __getitem__(self, key: object) -> Expr:
        """A list's item, a map's value or a struct's field. An item that is missing is null."""
        if isinstance(key, slice):
            raise TypeError("an expression cannot be sliced; use list_slice or substring")
        return Call("item", (self, lit(key)))

    __iter__ = None  # Otherwise Python would iterate through __getitem__, for ever.

    def __dir__(self) -> list[str]:
        """Lists what a user can call, for tab completion. A node's own data is left out."""
        return list({*dir(type(self)), *method_names()})

    def __repr__(self) -> str:
        return fold([self], _text)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return getitem, (Expressions([self]), 0)

    def cast(self, type: TypeLike, *, safe: bool = True) -> Expr:
        """Converts to another type. A value that would change is an error, unless `safe=False`."""
        kind = _plain_type(type)
        if isinstance(self, Literal):
            return Literal(convert(self.value, kind, safe))
        return Call("cast", (self,), (kind, safe))

    def try_cast(self, type: TypeLike) -> Expr:
        """Converts text or a number as Hive's and Spark's CAST does: a bad value becomes null."""
        return Call("sql_cast", (self,), (_plain_type(type), HIVE_RULES))

    def is_in(self, values: Iterable[object]) -> Expr:
        """Tests whether the value is among `values`, as SQL's IN does.

        A null gives null. So does a value that is not found, if `values` holds None.
        """
        if isinstance(values, str | bytes):
            raise TypeError("is_in takes a collection of values, not one string")
        lists = [values] if isinstance(values, pa.Array) else _arrays_by_type(values)
        return reduce(or_, (Call("is_in", (self,), (listed,)) for listed in lists))

    def between(self, low: object, high: object) -> Expr:
        """Tests whether the value is at least `low` and at most `high`."""
        return (self >= low) & (self <= high)

    def fill_null(self, value: object) -> Expr:
        """Replaces nulls with `value`, which may be an expression."""
        return Call("coalesce", (self, lit(value)))

    def coalesce(self, *others: object) -> Expr:
        """Gives the first value that is not null, of this one and then `others`."""
        values = (BareText(pa.scalar(o)) if isinstance(o, str) else lit(o) for o in others)
        return Call("coalesce", (self, *values))

    def apply(self, function: Callable[..., Any], *others: object, type: pa.DataType | str) -> Expr:
        """Calls a Python function on each batch of rows.

        The function gets an Arrow array for this expression, and one for each of `others`. It must
        return one value for each row. Those are converted to `type`.
        """
        return UserCall(function, (self, *map(lit, others)), _plain_type(type))

    # Window functions

    sum, count, mean = map(_window_aggregate, ["sum", "count", "mean"])
    min, max, stddev = map(_window_aggregate, ["min", "max", "stddev"])
    variance, count_distinct = map(_window_aggregate, ["variance", "count_distinct"])

    def over(
        self,
        partition_by: str | Expr | Sequence[str | Expr] = (),
        order_by: str | Expr | Sequence[str | Expr] = (),
        *,
        descending: bool | Sequence[bool] = False,
        nulls_last: bool | Sequence[bool] | None = None,
        rows: tuple[int | None, int | None] | None = None,
        range: tuple[Any, Any] | None = None,
    ) -> Expr:
        """Computes the window functions in this expression, within each partition of the rows.

        `rows=(-2, 0)` makes each row's frame the two rows before it and itself; None is unbounded.
        `range` is alike, with offsets from the row's `order_by` value. By default, the frame
        reaches from the partition's start to the last row that ties with this one.
        """
        keys, order = _columns(partition_by), _columns(order_by)
        options = {"keys": len(keys), "orders": sort_orders(descending, nulls_last, len(order))}
        return WindowCall(
            "over", (self, *keys, *order), (), options | {"rows": rows, "range": range}
        )

    def lag(self, offset: int = 1, default: object = None, *, ignore_nulls: bool = False) -> Expr:
        """The value `offset` rows earlier in the partition, or else `default`. See `over`."""
        return _shift("lag", self, offset, default, ignore_nulls)

    def lead(self, offset: int = 1, default: object = None, *, ignore_nulls: bool = False) -> Expr:
        """The value `offset` rows later in the partition, or else `default`. See `over`."""
        return _shift("lead", self, offset, default, ignore_nulls)

    def first_value(self, *, ignore_nulls: bool = False) -> Expr:
        """The first value in each row's frame. See `over`."""
        return WindowCall("first_value", (self,), (), {"place": 1, "ignore_nulls": ignore_nulls})

    def last_value(self, *, ignore_nulls: bool = False) -> Expr:
        """The last value in each row's frame. See `over`."""
        return WindowCall("last_value", (self,), (), {"place": -1, "ignore_nulls": ignore_nulls})

    def nth_value(self, place: int, *, ignore_nulls: bool = False) -> Expr:
        """The value at a place in each row's frame, counting from 1. See `over`."""
        options = {"place": whole_number("nth_value", place, least=1), "ignore_nulls": ignore_nulls}
        return WindowCall("nth_value", (self,), (), options)


class Col(Expr):
    """The values of a column."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


class Literal(Expr):
    """The same value for every row."""

    def __init__(self, value: pa.Scalar) -> None:
        super().__init__()
        self.value = value


class BareText(Literal):
    """A str in a place where PySpark and Polars would take it for the name of a column."""


class Call(Expr):
    """A call of a built-in function. `options` and `named` are its arguments that are constants."""

    def __init__(
        self,
        function: str,
        args: tuple[Expr, ...],
        options: Sequence[Any] = (),
        named: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(*args)
        self.function, self.options, self.named = function, options, named or {}


class WindowCall(Call):
    """A window function, or the "over" that gives its window. `windows.planning` replaces both."""


class UserCall(Expr):
    """A call of a Python function that takes Arrow arrays and returns values of type `kind`."""

    def __init__(self, function: Callable[..., Any], args: tuple[Expr, ...], kind: Any) -> None:
        super().__init__(*args)
        self.function, self.kind = function, kind


class Deferred(Expr):
    """An expression that can only be built once its Frame's schema is known. See `binding`."""

    def __init__(self, text: str, build: Callable[[pa.Schema], Expr]) -> None:
        super().__init__()
        self.text, self.build = text, build


class Logic(Expr):
    """SQL's AND or OR. The right operand cannot fail on a row that the left one has decided."""

    def __init__(self, function: str, left: Expr, right: Expr) -> None:
        super().__init__(left, right)
        self.function = function


class Case(Expr):
    """SQL's CASE. Its operands are conditions and values in turn, and then the default value."""

    def when(self, condition: Expr, value: object) -> Case:
        """Gives `value` to the rows that meet `condition` and no earlier condition."""
        return Case(*self.args[:-1], lit(condition), lit(value), self.args[-1])

    def otherwise(self, value: object) -> Expr:
        """Gives `value` to the rows that meet no condition."""
        return Case(*self.args[:-1], lit(value))


def col(name: str) -> Expr:
    """Refers to the column that has this name, or to a struct's field, as in "user.id"."""
    if not isinstance(name, str):
        raise TypeError(f"a column is named by a str, not by {type(name).__name__}")
    return Col(name)


def lit(value: object, type: pa.DataType | str | None = None) -> Expr:
    """Makes an expression that has the same value for every row."""
    if isinstance(value, Expr):
        return value if type is None else value.cast(type)
    if type is None and isinstance(value, int) and not -(2**63) <= value < 2**63:
        type = pa.uint64() if 0 <= value < 2**64 else pa.decimal128(38)
    kind = None if type is None else schemas.as_type(type)
    if isinstance(value, pa.Scalar):
        return Literal(value) if kind is None else Literal(value).cast(kind)
    if isinstance(value, UUID):
        value = str(value)
    # pyarrow's own conversion would drop nanoseconds, and cut a value short to fit the type.
    is_plain = kind is None and isinstance(value, str | int | float | NoneType)
    return Literal(pa.scalar(value) if is_plain else to_column([value], kind)[0])


def when(condition: Expr, value: object) -> Case:
    """Starts SQL's CASE. Continue with `.when(...)` and `.otherwise(...)`; the default is null."""
    return Case(lit(None)).when(condition, value)


def rand(seed: int | None = None) -> Expr:
    """A random double in [0, 1) for each row. A task that is retried draws the same numbers."""
    numbers = RandomNumbers(seed if seed is None else whole_number("rand", seed))
    # The optimizer never moves, copies or folds a UserCall. The operand gives the number of rows.
    return UserCall(numbers, (lit(None),), pa.float64())


def operands(function: str, expression: Expr) -> tuple[Expr, ...]:
    """Splits a chain of "and", or of "or", into its distinct terms, from left to right."""

    def is_term(node: Expr) -> bool:
        return not (isinstance(node, Logic) and node.function == function)

    terms = tuple(filter(is_term, post_order([expression], stop_at=is_term)))
    if not (terms[1:] and _random_nodes(expression)):
        return terms
    # Terms are computed one by one, so those that share a random number must stay together.
    drawn = list(map(_random_nodes, terms))
    uses = Counter(node for nodes in drawn for node in nodes)
    tied = [place for place, nodes in enumerate(drawn) if any(uses[node] > 1 for node in nodes)]
    if not tied:
        return terms
    first, stop = tied[0], tied[-1] + 1
    return (*terms[:first], reduce(partial(Logic, function), terms[first:stop]), *terms[stop:])


def _random_nodes(expression: Expr) -> list[int]:
    """The ids of the calls of `rand` in an expression."""
    calls = (node for node in post_order([expression]) if isinstance(node, UserCall))
    return [id(call) for call in calls if isinstance(call.function, RandomNumbers)]


def all_of(conditions: Iterable[Expr]) -> Expr:
    """Joins one or more conditions with AND."""
    return reduce(Expr.__and__, conditions)


def comparable_keys(keys: Sequence[Expr], kinds: Sequence[pa.DataType]) -> Sequence[Expr]:
    """Converts two join keys of the given types, so that equal values have equal encodings."""
    if all(map(types.is_integer, kinds)) or all(map(is_string, kinds)):
        return keys
    pairs = zip(keys, kinds, strict=True)
    if shared := key_type(kinds):
        return [key if k == shared else Call("key_or_null", (key,), (shared,)) for key, k in pairs]
    common = schemas.common_type(kinds)
    return [key if kind == common else key.cast(common) for key, kind in pairs]


def whole_number(function: str, given: object, least: int = -(2**62)) -> int:
    """Checks an integer argument of a function."""
    if not isinstance(given, int) or isinstance(given, bool):
        raise TypeError(f"{function} takes a whole number, not {given!r}")
    if not least <= given <= 2**62:
        raise ValueError(f"{function} takes a number from {least} to 2**62, not {given}")
    return given


def _shift(name: str, value: Expr, offset: int, default: object, ignore_nulls: bool) -> Expr:
    options = {"offset": whole_number(name, offset), "ignore_nulls": ignore_nulls}
    return WindowCall(name, (value,) if default is None else (value, lit(default)), (), options)


def _columns(given: Any) -> list[Expr]:
    """One or more names or expressions, as expressions."""
    values: Any = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [value if isinstance(value, Expr) else col(value) for value in values]


def _arrays_by_type(values: Iterable[object]) -> list[pa.Array]:
    """Puts the values into one array for each type.

    No single array could hold large integers beside floats, or times with and without a zone.
    """
    groups: dict[object, list[object]] = {}
    for value in values:
        value = str(value) if isinstance(value, UUID) else value
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            value = Decimal(value)
        variant = value.type if isinstance(value, pa.Scalar) else getattr(value, "tzinfo", None)
        groups.setdefault((type(value), variant), []).append(value)
    nulls = groups.pop((NoneType, None), [])
    return [to_column([*group, *nulls[:1]]) for group in groups.values()] or [pa.array(nulls)]


def _plain_type(given: TypeLike) -> pa.DataType:
    return schemas.plain_type(schemas.as_type(given))


def _call(name: str, *args: object, **named: object) -> Expr:
    count = operand_count(name) or len(args)
    return Call(name, tuple(map(lit, args[:count])), args[count:], named)


def _text(node: Expr, args: list[str]) -> str:
    """Prints one node. Long text loses its middle, since shared nodes can make it exponential."""
    match node:
        case Col():
            return node.name
        case Deferred():
            return f"expr({abbreviate(node.text)})"
        case UserCall(function=RandomNumbers()):
            return "rand()"
        case Call(function="item"):
            text = f"{args[0]}[{args[1]}]"
        case Literal():
            return abbreviate(value) if isinstance(value := node.value.as_py(), str) else str(value)
        case Logic():
            left = node.args[0]
            is_chain = isinstance(left, Logic) and left.function == node.function
            symbol = "&" if node.function == "and" else "|"
            text = f"({args[0][1:-1] if is_chain else args[0]} {symbol} {args[1]})"
        case WindowCall(function="over"):
            text = f"{args[0]}.over({', '.join(args[1:])})"
        case WindowCall():
            text = f"{node.function}({', '.join(args)})"
        case Call() if node.function in _SYMBOLS:
            text = f"({args[0]} {_SYMBOLS[node.function]} {args[1]})"
        case Call():
            args += (
                abbreviate(o.to_pylist() if isinstance(o, pa.Array) else o) for o in node.options
            )
            args += (f"{name}={abbreviate(value)}" for name, value in node.named.items())
            text = f"{node.function}({', '.join(args)})"
        case _:
            name = name_of(node.function) if isinstance(node, UserCall) else "case"
            text = f"{name}({', '.join(args)})"
    half = _LONGEST_REPR // 2
    return text if len(text) <= _LONGEST_REPR else f"{text[:half]} ... {text[-half:]}"
