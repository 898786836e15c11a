"""Column expressions: a small tree, evaluated a batch at a time by pyarrow.compute."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial, reduce
from types import NoneType
from typing import Any, NoReturn
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import abbreviate, name_of
from mrfast.frames.expressions.casts import HIVE_RULES
from mrfast.frames.expressions.comparisons import (
    COMPARISONS,
    chosen,
    key_or_null,
    key_type,
    meeting_type,
)
from mrfast.frames.expressions.functions import CORRECTED, FUNCTIONS, NEVER_FAIL, QUICKER, as_mask
from mrfast.frames.expressions.operands import REFUSALS, Datum, as_array, is_text
from mrfast.frames.interchange import schemas
from mrfast.frames.interchange.casts import exact_cast
from mrfast.frames.interchange.columns import to_column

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
    def method(self: Expr, other: object) -> Expr:
        if other is None and name in COMPARISONS:
            raise TypeError(
                f"{self} {_SYMBOLS[name]} None is null in every row; use is_null() or is_valid()"
            )
        return Call(name, (lit(other), self) if reflected else (self, lit(other)))

    return method


class Expr:
    """A value for each row. It has Python's operators, with `&`, `|` and `~` for logic.

    Any element-wise function of pyarrow.compute is a method: `col("name").utf8_upper()`.
    """

    args: tuple[Expr, ...] = ()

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
        return Logic("and", (self, lit(other)))

    def __or__(self, other: object) -> Expr:
        return Logic("or", (self, lit(other)))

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
        if name.startswith("_") or not (name in FUNCTIONS or hasattr(pc, name)):
            raise AttributeError(f"pyarrow.compute has no function called {name!r}")
        return partial(_call, name, self)

    def cast(self, type: pa.DataType | str, *, safe: bool = True) -> Expr:
        """A value that would change is an error, unless `safe` is false."""
        cast = Call("cast", (self,), (schemas.plain_type(schemas.as_type(type)), safe))
        return Literal(cast.evaluate(None)) if isinstance(self, Literal) else cast

    def try_cast(self, type: pa.DataType | str) -> Expr:
        """Hive's and Spark's CAST, from text or between numbers: a bad value becomes null."""
        return Call("sql_cast", (self,), (schemas.plain_type(schemas.as_type(type)), HIVE_RULES))

    def is_in(self, values: Iterable[object]) -> Expr:
        """As SQL's IN: null for a null, and for a value not found among values that hold None."""
        if isinstance(values, str | bytes):
            raise TypeError("is_in takes a collection of values, not one string")
        lists = [values] if isinstance(values, pa.Array) else _arrays_by_type(values)
        tests: list[Expr] = [Call("is_in", (self,), (listed,)) for listed in lists]
        return reduce(Expr.__or__, tests)

    def between(self, low: object, high: object) -> Expr:
        """Both ends are included."""
        return (self >= low) & (self <= high)

    def fill_null(self, value: object) -> Expr:
        return Call("coalesce", (self, lit(value)))

    def coalesce(self, *others: object) -> Expr:
        """The first of these that is not null."""
        values = (_BareText(pa.scalar(o)) if isinstance(o, str) else lit(o) for o in others)
        return Call("coalesce", (self, *values))

    def apply(self, function: Callable[..., Any], *others: object, type: pa.DataType | str) -> Expr:
        """Calls `function` with an Arrow array of this and of each other, for a value a row."""
        kind = schemas.plain_type(schemas.as_type(type))
        return UserCall(function, (self, *map(lit, others)), kind)

    # What the planner asks

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        raise NotImplementedError

    def with_args(self, args: tuple[Expr, ...]) -> Expr:
        """The same operation on other operands."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), args=args)
        return twin

    def array(self, batch: pa.RecordBatch) -> pa.Array:
        return as_array(self.evaluate(batch), len(batch))

    def type_in(self, schema: pa.Schema) -> pa.DataType:
        """Raises if a column is missing, or if a function does not take its operands."""
        names = sorted(self.columns())
        schemas.check_names(names, schema)
        if isinstance(self, Col):
            return schema.field(self.name).type
        for part in self.walk():
            if isinstance(part, _BareText):
                part.check_is_no_column(schema)
        try:
            return self.evaluate(schemas.empty_batch(schemas.narrowed(schema, names))).type
        except (*REFUSALS, TypeError) as error:
            raise TypeError(f"cannot compute {self}: {error}") from None

    def walk(self) -> Iterator[Expr]:
        pending: list[Expr] = [self]
        while pending:
            yield (expression := pending.pop())
            pending += expression.args

    def columns(self) -> frozenset[str]:
        return frozenset(part.name for part in self.walk() if isinstance(part, Col))

    def substitute(self, replacements: Mapping[str, Expr]) -> Expr:
        """With other expressions in place of some columns."""
        if isinstance(self, Col):
            return replacements.get(self.name, self)
        return self.with_args(tuple(arg.substitute(replacements) for arg in self.args))

    def is_harmless(self, schema: pa.Schema | None = None) -> bool:
        """Whether it neither fails nor runs user code, whatever rows it is given.

        Without the schema of those rows, whatever might convert a value is taken to fail.
        """
        return not any(part.can_fail(schema) for part in self.walk())

    def can_fail(self, schema: pa.Schema | None) -> bool:
        """Whether this one operation might fail on some row, its operands aside."""
        return False

    def is_native(self) -> bool:
        return not any(isinstance(part, UserCall) for part in self.walk())


class Col(Expr):
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        return batch.column(self.name)


class Literal(Expr):
    def __init__(self, value: pa.Scalar) -> None:
        self.value = value

    def __repr__(self) -> str:
        value = self.value.as_py()
        return abbreviate(value) if isinstance(value, str) else str(value)

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        return self.value


class _BareText(Literal):
    """A str in a place where PySpark and Polars would take it for the name of a column."""

    def check_is_no_column(self, schema: pa.Schema) -> None:
        if self.value.as_py() in schema.names:
            raise TypeError(
                f"{self} could be a column or a text here; write col({self}) or lit({self})"
            )

    def substitute(self, replacements: Mapping[str, Expr]) -> Expr:
        # It has been checked, and may now move to a place where other columns are in sight.
        return Literal(self.value)


class Call(Expr):
    """A function of ours or of pyarrow.compute. `options` follow the operands in the call."""

    def __init__(
        self,
        function: str,
        args: tuple[Expr, ...],
        options: Sequence[Any] = (),
        named: Mapping[str, Any] | None = None,
    ) -> None:
        self.function, self.args, self.options, self.named = function, args, options, named or {}

    def __repr__(self) -> str:
        if self.function in _SYMBOLS:
            return f"({self.args[0]} {_SYMBOLS[self.function]} {self.args[1]})"
        options = (o.to_pylist() if isinstance(o, pa.Array) else o for o in self.options)
        named = (f"{name}={abbreviate(value)}" for name, value in self.named.items())
        shown = [*map(repr, self.args), *map(abbreviate, options), *named]
        return f"{self.function}({', '.join(shown)})"

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        values = [arg.evaluate(batch) for arg in self.args]
        if self.function in QUICKER and len(self.options) == 1 and not any(self.named.values()):
            return QUICKER[self.function](*values, *self.options)
        ours = FUNCTIONS.get(self.function) or CORRECTED.get(self.function)
        return (ours or getattr(pc, self.function))(*values, *self.options, **self.named)

    def can_fail(self, schema: pa.Schema | None) -> bool:
        if self.function in NEVER_FAIL or not self.columns():
            return False
        if self.function in ("coalesce", "greatest", "least"):
            return _might_not_convert(self.args, schema)
        if self.function == "sql_cast":
            kind, rules = self.options
            # Even a lenient cast refuses a time that is out of range.
            from_text = schema is not None and is_text(self.args[0].type_in(schema))
            return not (rules.lenient and (from_text or not types.is_timestamp(kind)))
        return True


class UserCall(Expr):
    def __init__(self, function: Callable[..., Any], args: tuple[Expr, ...], kind: Any) -> None:
        self.function, self.args, self.kind = function, args, kind

    def __repr__(self) -> str:
        return f"{name_of(self.function)}({', '.join(map(repr, self.args))})"

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        operands = [arg.array(batch) for arg in self.args]
        if not len(batch):
            return pa.nulls(0, self.kind)
        values = exact_cast(to_column(self.function(*operands)), self.kind)
        if len(values) != len(batch):
            raise ValueError(f"{self} gave {len(values)} values for {len(batch)} rows")
        return values

    def can_fail(self, schema: pa.Schema | None) -> bool:
        return True


class Logic(Expr):
    """SQL's AND or OR. An operand cannot fail on a row that those before it have decided."""

    def __init__(self, function: str, args: tuple[Expr, ...]) -> None:
        self.function = function
        self.args = tuple(part for arg in args for part in operands(function, arg))

    def __repr__(self) -> str:
        return f"({(' & ' if self.function == 'and' else ' | ').join(map(repr, self.args))})"

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        result = as_mask(self.args[0].evaluate(batch))
        for arg in self.args[1:]:
            result = self.step(result, arg, batch)
        return result

    def step(self, so_far: Datum, arg: Expr, batch: pa.RecordBatch) -> Datum:
        value = _where_needed(arg, batch, partial(self._undecided, so_far))
        return pc.call_function(f"{self.function}_kleene", [so_far, as_mask(value)])

    def _undecided(self, so_far: Datum) -> Datum:
        return pc.coalesce(so_far if self.function == "and" else pc.invert(so_far), True)


class Case(Expr):
    """Its operands are conditions and values in turn, then the value for all other rows."""

    def __init__(self, args: tuple[Expr, ...]) -> None:
        self.args = args

    def when(self, condition: Expr, value: object) -> Case:
        return Case((*self.args[:-1], lit(condition), lit(value), self.args[-1]))

    def otherwise(self, value: object) -> Expr:
        return Case((*self.args[:-1], lit(value)))

    def __repr__(self) -> str:
        return f"case({', '.join(map(repr, self.args))})"

    def evaluate(self, batch: pa.RecordBatch) -> Datum:
        remaining, masks, values = pa.scalar(True), [], []
        for condition, value in zip(self.args[:-1:2], self.args[1::2], strict=True):
            holds = as_mask(_where_needed(condition, batch, remaining))
            masks.append(pc.and_(remaining, pc.coalesce(holds, False)))
            values.append(_where_needed(value, batch, masks[-1]))
            remaining = pc.and_not(remaining, masks[-1])
        values.append(_where_needed(self.args[-1], batch, remaining))
        return chosen([*masks, remaining], values)

    def can_fail(self, schema: pa.Schema | None) -> bool:
        return _might_not_convert([*self.args[1::2], self.args[-1]], schema)


def col(name: str) -> Expr:
    """The column of that name."""
    if not isinstance(name, str):
        raise TypeError(f"a column is named by a str, not by {type(name).__name__}")
    return Col(name)


def lit(value: object, type: pa.DataType | str | None = None) -> Expr:
    """The same value for every row."""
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
    """SQL's CASE: go on with `.when(...)` and `.otherwise(...)`. Other rows are null."""
    return Case((lit(None),)).when(condition, value)


def operands(function: str, expression: Expr) -> tuple[Expr, ...]:
    """What a chain of "and", or of "or", joins."""
    chained = isinstance(expression, Logic) and expression.function == function
    return expression.args if chained else (expression,)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return reduce(Expr.__and__, conditions)


def comparable_keys(keys: Sequence[Expr], kinds: Sequence[pa.DataType]) -> Sequence[Expr]:
    """Two join keys of these types, converted so that equal values are encoded alike."""
    if all(map(types.is_integer, kinds)) or all(map(is_text, kinds)):
        return keys
    pairs = zip(keys, kinds, strict=True)
    if shared := key_type(kinds):
        return [key if k == shared else Call("key_or_null", (key,), (shared,)) for key, k in pairs]
    common = schemas.common_type(kinds)
    return [key if kind == common else key.cast(common) for key, kind in pairs]


def _arrays_by_type(values: Iterable[object]) -> list[pa.Array]:
    """No one array holds large integers beside floats, or times with and without a zone."""
    groups: dict[object, list[object]] = {}
    for value in values:
        value = str(value) if isinstance(value, UUID) else value
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            value = Decimal(value)
        groups.setdefault((type(value), getattr(value, "tzinfo", None)), []).append(value)
    nulls = groups.pop((NoneType, None), [])
    return [to_column([*group, *nulls[:1]]) for group in groups.values()] or [pa.array(nulls)]


def _might_not_convert(values: Sequence[Expr], schema: pa.Schema | None) -> bool:
    """Whether bringing the values to one type can fail, as for a large integer beside a float."""
    if schema is None:
        return True
    kinds = [value.type_in(schema) for value in values]
    kind = meeting_type(kinds)
    at_risk = (
        value
        for value, own in zip(values, kinds, strict=True)
        if own != kind and not types.is_floating(own) and key_type([own, kind])
    )
    return not all(isinstance(v, Literal) and key_or_null(v.value, kind).is_valid for v in at_risk)


def _call(name: str, *args: object, **named: object) -> Expr:
    if name in FUNCTIONS:
        return Call(name, tuple(map(lit, args)), (), named)
    function = pc.get_function(name.rstrip("_"))
    if function.kind != "scalar":
        raise TypeError(f"{name} is not element-wise; use group_by(...).agg or map_batches")
    arity = len(args) if function.arity is Ellipsis else function.arity
    return Call(name, tuple(map(lit, args[:arity])), args[arity:], named)


def _where_needed(expression: Expr, batch: pa.RecordBatch, needed: Any) -> Datum:
    """Right where the mask `needed` (or the mask that it returns) is true, and anything elsewhere.

    Evaluating every row is quickest, but must not be the cause of an error.
    """
    if expression.is_native():
        try:
            return expression.evaluate(batch)
        except pa.ArrowInvalid:
            pass
    mask = Literal(needed() if callable(needed) else needed).array(batch)
    values = expression.array(batch.filter(mask))
    places = pc.subtract(pc.cumulative_sum(mask.cast(pa.int64())), 1)
    return values.take(pc.if_else(mask, places, None))
