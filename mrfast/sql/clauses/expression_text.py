"""Translates the text of one SQL expression, for `mrfast.expr`."""

from functools import partial
from typing import NoReturn

import pyarrow as pa
from sqlglot import Dialect, exp

from mrfast.frames.expressions.tree import Deferred, Expr
from mrfast.frames.expressions.typed_columns import TypedColumn
from mrfast.sql import parsing
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.scope import QueryState, Scope
from mrfast.sql.syntax import check_parts

_TABLE = "frame"


def deferred(text: str, dialect_name: str) -> Expr:
    """Parses the text now. It is translated once a Frame says what its columns' types are."""
    if not isinstance(text, str):
        raise TypeError(f"an expression's text is a str, not {type(text).__name__}")
    dialect = parsing.find_dialect(dialect_name)
    query = parsing.parse(f"SELECT {text}", dialect, ())
    if not isinstance(query, exp.Select) or len(query.selects) != 1 or query.is_star:
        raise SqlError(f"expr takes one expression, not {text!r}")
    check_parts(query, "expressions")
    if isinstance(query.selects[0], exp.Alias):
        raise unsupported("AS in expr", "name the column with a keyword, as in select(total=...)")
    query = parsing.lowercased(query.from_(_TABLE), dialect)
    statement = QueryState(DialectRules.of(dialect), {}, {})
    return Deferred(text, partial(_translated, query, dialect, statement))


def _translated(
    query: exp.Query, dialect: Dialect, statement: QueryState, schema: pa.Schema
) -> Expr:
    columns: dict[str, Expr] = {}
    used = {name.name for name in query.find_all(exp.Identifier)}
    for field in schema:
        if (name := field.name.lower()) in columns and name in used:
            raise SqlError(f"two columns are called {name!r}, since SQL ignores case; rename one")
        columns[name] = TypedColumn(field.name, field.type)
    scope = Scope(statement, None, _refuse_subquery)
    scope.tables[_TABLE] = columns
    query = parsing.qualified(query.copy(), dialect, {_TABLE: list(columns)})
    return scope.value(query.selects[0].unalias())


def _refuse_subquery(node: exp.Expr, scope: Scope) -> NoReturn:
    raise unsupported("a subquery in expr", "use mrfast.sql")
