"""Translates the expressions of one SELECT."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pyarrow as pa
from sqlglot import exp

from mrfast.frames.api.frame import Frame
from mrfast.frames.expressions.graph import Recursion, run_recursion
from mrfast.frames.expressions.tree import Expr, lit
from mrfast.frames.expressions.typed_columns import TypedColumn
from mrfast.sql.casts import ComputedTime, number_literal
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, unknown, unsupported
from mrfast.sql.functions import RULES
from mrfast.sql.functions.general import COMPARISONS
from mrfast.sql.functions.numbers import with_text_as_numbers
from mrfast.sql.parsing import UDF_PREFIX
from mrfast.sql.subqueries import Lookups, TranslatedQuery
from mrfast.sql.syntax import check_parts, refusal, shown, unwrapped
from mrfast.sql.udfs import RowFunction
from mrfast.sql.values import folded

_OPPOSITES = {exp.EQ: exp.NEQ, exp.LT: exp.GTE, exp.GT: exp.LTE}
_OPPOSITE: dict[Any, Any] = {**_OPPOSITES, **{b: a for a, b in _OPPOSITES.items()}}
_LISTS = (list, tuple, set, frozenset)
_TAKE_INTERVALS = (exp.Add, exp.Sub, exp.DateAdd)


@dataclass
class QueryState:
    """What all the parts of one statement share."""

    dialect_rules: DialectRules
    params: Mapping[str, object]
    functions: Mapping[str, RowFunction]
    table_functions: Sequence[Callable[[Frame], Frame]] = ()
    """See `queries.TABLE_FUNCTION`."""
    reducers: int | None = None
    """How many partitions DISTRIBUTE BY makes, and the most that a sort does."""
    now: datetime = field(default_factory=lambda: datetime.now().astimezone())
    """The statement's current time. It has the local offset, so it also gives the local date."""
    _names: set[str] = field(default_factory=set)

    def new_field(self, hint: str, kind: pa.DataType, is_stored: bool = False) -> TypedColumn:
        """Makes a column whose name, based on `hint`, is unique in the statement."""
        name = hint if "." in hint and hint not in self._names else f"{hint}#{len(self._names)}"
        self._names.add(name)
        is_clock_time = pa.types.is_timestamp(kind) and not kind.tz
        if is_clock_time and not (is_stored or self.dialect_rules.refuses_offsets):
            return ComputedTime(name, kind)
        return TypedColumn(name, kind)


class Scope:
    """The names that one SELECT can see. It translates that SELECT's expressions."""

    def __init__(
        self,
        statement: QueryState,
        outer: Scope | None,
        translate_query: Callable[[exp.Expr, Scope], TranslatedQuery],
    ) -> None:
        self._statement, self.outer, self._translate_query = statement, outer, translate_query
        self.lookups = Lookups(statement.new_field)
        self.tables: dict[str, dict[str, Expr]] = {}
        self.aliases: dict[str, Expr | None] = {}
        """The SELECT list, as ORDER BY sees it. None marks a name that is there twice."""
        self.grouped: dict[exp.Expr, Expr] | None = None
        """After GROUP BY, the keys and the aggregates, which are then all that can be read."""
        self.computed: dict[exp.Expr, Expr] = {}
        """Expressions that already have a column."""

    def subquery(self, node: exp.Expr) -> TranslatedQuery:
        """Translates a query that is nested in this one, and may read its columns."""
        return self._translate_query(node, self)

    def value(self, node: exp.Expr) -> Expr:
        """Translates an expression, however deeply it is nested."""
        return run_recursion(self._value(node))

    def _value(self, node: exp.Expr) -> Recursion[Expr]:
        node = unwrapped(node)
        known = self.computed if self.grouped is None else self.grouped
        if node in known:
            return known[node]
        with blaming(node):
            return folded((yield from self._translated(node)))

    def _translated(self, node: exp.Expr) -> Recursion[Expr]:
        match node:
            case exp.Column():
                return self._column(node)
            case exp.Literal():
                return lit(node.this) if node.is_string else number_literal(node.this)
            case exp.Boolean() | exp.Null():
                return lit(node.to_py())
            case exp.Placeholder() | exp.Parameter():
                return self._parameter(node.name)
            case exp.CurrentDate() | exp.CurrentTimestamp():
                check_parts(node)
                now = self._statement.now
                return lit(now.date() if isinstance(node, exp.CurrentDate) else now)
            case exp.Escape():
                return (yield from self._by_rule(node.this, escape=node.expression))
            case exp.Anonymous():
                return (yield from self._call(node))
            case exp.Interval():
                raise unsupported(f"{shown(node)} by itself", "add it to a date or a time")
            case exp.Window():
                raise SqlError(
                    f"the window function {shown(node)} cannot be used here; "
                    "use QUALIFY, or compute it in a subquery"
                )
            case exp.RowNumber() | exp.Rank() | exp.DenseRank() | exp.Lag() | exp.Lead():
                raise SqlError(f"{shown(node)} needs an OVER clause")
            case exp.AggFunc() | exp.Filter() | exp.IgnoreNulls():
                raise SqlError(f"the aggregate {shown(node)} cannot be used here")
        return self._of_subquery(node) if _has_subquery(node) else (yield from self._by_rule(node))

    def _column(self, node: exp.Column) -> Expr:
        """Resolves a column: as an ORDER BY alias, in this query, or in an enclosing one."""
        if not node.table and node.name in self.aliases:
            if (value := self.aliases[node.name]) is None:
                raise SqlError(f"more than one column is called {node.name!r}")
            return value
        if not self._has(node):
            outer = self.outer
            while outer is not None and not outer._has(node):
                outer = outer.outer
            if outer is None:
                raise self._unknown(node)
            return outer.value(node)
        if self.grouped is not None:
            raise SqlError(f"{shown(node)} must be in GROUP BY, or inside an aggregate")
        return self.tables[node.table][node.name]

    def _has(self, node: exp.Column) -> bool:
        return node.name in self.tables.get(node.table, ())

    def _unknown(self, node: exp.Column) -> SqlError:
        if node.table and node.table not in self.tables:
            return unknown("table", node.table, self.tables)
        owners = [f"{t}.{node.name}" for t, names in self.tables.items() if node.name in names]
        if len(owners) > 1:
            return SqlError(f"column {node.name!r} is ambiguous: write {' or '.join(owners)}")
        tables = [self.tables[node.table]] if node.table else self.tables.values()
        return unknown("column", node.name, dict.fromkeys(name for t in tables for name in t))

    def _parameter(self, name: str) -> Expr:
        if name == "?":
            raise unsupported("the parameter ?", "give it a name, as in :name")
        if name not in self._statement.params:
            raise unknown("parameter", name, self._statement.params)
        return lit(self._statement.params[name])

    def _call(self, node: exp.Anonymous) -> Recursion[Expr]:
        """Translates a call of a user's function, or of one that sqlglot has no class for."""
        name = node.name.lower()
        function = self._statement.functions.get(name.removeprefix(UDF_PREFIX))
        if not function and name not in RULES:
            raise unsupported(f"the function {name.upper()}", "pass your own in functions=")
        args = yield from self._values(node, node.expressions)
        if function:
            return function.of(args)
        build, signature, _ = RULES[name]
        named = {"rules": self._statement.dialect_rules} if "rules" in signature.parameters else {}
        signature.bind(*args, **named)
        return build(*args, **named)

    def _by_rule(self, node: exp.Expr, **more: exp.Expr) -> Recursion[Expr]:
        """Translates a node's parts, and passes them by name to the rule for its class."""
        if type(node) not in RULES:
            raise refusal(node)
        build, signature, ignoring = RULES[type(node)]
        check_parts(node, *signature.parameters, *ignoring)
        given = {}
        for name, part in (node.args | more).items():
            if part and name not in ignoring:
                given[name] = yield self._part(node, part)
        if self._statement.dialect_rules.like_hive:
            given = with_text_as_numbers(node, given)
        if "rules" in signature.parameters:
            given["rules"] = self._statement.dialect_rules
        try:
            signature.bind(**given)
        except TypeError:
            raise refusal(node) from None
        return build(**given)

    def _part(self, parent: exp.Expr, part: Any) -> Recursion[Any]:
        """Translates one part of a node into what a rule takes: see `functions.rules`."""
        if isinstance(part, list):
            return (yield from self._values(parent, part))
        if isinstance(part, exp.Var | exp.Identifier):
            return part.name
        if isinstance(part, exp.DataType) or not isinstance(part, exp.Expr):
            return part
        if isinstance(parent, _TAKE_INTERVALS) and isinstance(unwrapped(part), exp.Interval):
            return (yield from self._by_rule(unwrapped(part)))
        return (yield self._value(part))

    def _values(self, parent: exp.Expr, nodes: Sequence[exp.Expr]) -> Recursion[list[Expr]]:
        """Translates a list. A WHEN gives two values, and `IN (:name)` gives any number."""
        values: list[Expr] = []
        for node in nodes:
            is_list = isinstance(parent, exp.In) and isinstance(
                node, exp.Placeholder | exp.Parameter
            )
            if is_list and isinstance(given := self._statement.params.get(node.name), _LISTS):
                values += map(lit, given)
            elif isinstance(parent, exp.Case):
                values += (yield self._value(node.this)), (yield self._value(node.args["true"]))
            else:
                values.append((yield self._value(node)))
        return values

    def _of_subquery(self, node: exp.Expr) -> Expr:
        """Translates a scalar subquery, or EXISTS, IN, ANY or ALL over a subquery."""
        lookups = self.lookups
        if isinstance(node, exp.Query):
            return lookups.scalar(self.subquery(node), _is_one_row(node.unnest()))
        if isinstance(node, exp.Exists):
            return lookups.exists(self.subquery(node.this))
        value = self.value(node.this)
        if isinstance(node, exp.In):
            return lookups.is_in(value, self.subquery(node.args["query"]))
        rows = self.subquery(node.expression.this)
        if isinstance(node.expression, exp.Any):
            return lookups.any(COMPARISONS[type(node)], value, rows)
        return ~lookups.any(COMPARISONS[_OPPOSITE[type(node)]], value, rows)


def _has_subquery(node: exp.Expr) -> bool:
    if type(node) in COMPARISONS:
        return isinstance(node.expression, exp.Any | exp.All)
    return isinstance(node, exp.Query | exp.Exists) or bool(node.args.get("query"))


def _is_one_row(node: exp.Expr) -> bool:
    """Whether a query is sure to give at most one row."""
    if not isinstance(node, exp.Select) or node.args.get("group"):
        return False
    return isinstance(node.selects[0].unalias(), exp.AggFunc)


@contextmanager
def blaming(node: exp.Expr) -> Iterator[None]:
    """Turns an error from building a Frame into a SqlError that quotes this part of the query."""
    try:
        yield
    except SqlError:
        raise
    except (TypeError, ValueError, ArithmeticError, pa.ArrowException) as error:
        raise SqlError(f"cannot compute {shown(node)}: {str(error).splitlines()[0]}") from None
