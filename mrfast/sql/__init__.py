"""SQL, translated into Frame operations.

`import mrfast` imports this module, and binds the name `mrfast.sql` to the function below.
So nothing heavy is imported until that is called.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mrfast.sql.errors import SqlError

if TYPE_CHECKING:
    from mrfast.frames.api.frame import Frame
    from mrfast.frames.expressions.tree import Expr
    from mrfast.sql.udfs import Udf


def sql(
    query: str,
    tables: Mapping[str, object] | None = None,
    /,
    *,
    dialect: str = "hive",
    params: Mapping[str, object] | None = None,
    functions: Mapping[str, Udf] | None = None,
    **named_tables: object,
) -> Frame:
    """The Frame of a SELECT's rows. A query that is wrong or unsupported raises SqlError at once.

    A table is a Frame, the path of table or text files, or anything that `from_arrow` takes.
    `params` holds the value of each `:name`. `functions` holds Python functions, each with a
    return annotation or as a pair (function, type).

    >>> sales = {"sku": ["a", "b", "a"], "qty": [1, 2, 3]}
    >>> query = "SELECT sku, sum(qty) AS total FROM sales GROUP BY sku HAVING total > :least"
    >>> sql(query, sales=sales, params={"least": 2}).to_arrow().to_pydict()
    {'sku': ['a'], 'total': [4]}
    """
    check_installed()
    from mrfast.sql.statement import translate

    try:
        return translate(query, {**(tables or {}), **named_tables}, dialect, params, functions)
    except RecursionError:
        raise SqlError("the query is nested too deeply; pass parts of it in as Frames") from None


def expr(text: str, *, dialect: str = "hive") -> Expr:
    """An expression for a Frame, written in SQL. It cannot hold an aggregate or a subquery.

    >>> from mrfast import from_arrow
    >>> from_arrow({"a": [1, 2]}).select(b=expr("if(a > 1, 'big', 'small')")).head().to_pydict()
    {'b': ['small', 'big']}
    """
    check_installed()
    from mrfast.sql.clauses.expression_text import deferred

    return deferred(text, dialect)


def check_installed() -> None:
    """Raises unless the `sql` extra is installed."""
    if find_spec("sqlglot") is None:
        raise SqlError("SQL needs the sqlglot package: pip install '.[sql]' in mrfast's folder")
