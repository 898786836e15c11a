"""From a statement's text to its Frame."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import TypeVar

from sqlglot import exp

from mrfast.api.frame import Frame
from mrfast.sql import parsing
from mrfast.sql.dialects import Habits
from mrfast.sql.errors import SqlError, unknown
from mrfast.sql.queries import Catalog
from mrfast.sql.scope import Statement, blaming
from mrfast.sql.sources import Table
from mrfast.sql.syntax import check_parts, refusal
from mrfast.sql.tables import as_frame
from mrfast.sql.udfs import RowFunction, Udf

Value = TypeVar("Value")


def translate(
    query: str,
    tables: Mapping[str, object],
    dialect_name: str,
    params: Mapping[str, object] | None,
    functions: Mapping[str, Udf] | None,
) -> Frame:
    if not isinstance(query, str):
        raise TypeError(f"a query is a str, not {type(query).__name__}")
    dialect = parsing.find_dialect(dialect_name)
    udfs = {n: RowFunction(n, udf) for n, udf in _folded("functions", functions or {}).items()}
    tree = parsing.parse(query, dialect, udfs)
    aliases = [node.alias for node in tree.find_all(exp.Alias)]
    tree = parsing.lowercased(tree, dialect)

    frames = _opened(tree, _folded("tables", tables))
    columns = {
        name: list(_folded(f"columns of {name}", dict.fromkeys(frame.columns)))
        for name, frame in frames.items()
    }
    stored = {name: Table(f, columns[name], f.estimated_rows()) for name, f in frames.items()}

    def translated(tree: exp.Query) -> Table:
        with blaming(tree):
            return Catalog(Statement(Habits.of(dialect), params or {}, udfs), stored).table(tree)

    tree = parsing.qualified(tree, dialect, columns)
    # The query as written is translated in any case, so that errors are about what the user wrote.
    result = translated(tree)
    if (flat := parsing.flattened(tree)) != tree:
        result = translated(flat)

    spellings = [*(name for frame in frames.values() for name in frame.columns), *aliases[::-1]]
    spelled = {name.lower(): name for name in spellings}
    names = _distinct(spelled.get(name, name) for name in result.names)
    return result.frame.rename(dict(zip(result.frame.columns, names, strict=True)))


def _opened(tree: exp.Query, tables: Mapping[str, object]) -> dict[str, Frame]:
    """Only the tables that the query names."""
    defined = [cte.alias for cte in tree.find_all(exp.CTE)]
    used = {}
    for node in tree.find_all(exp.Table):
        if not isinstance(node.this, exp.Identifier):
            raise refusal(node)
        check_parts(node, "this", "alias", "joins", "laterals")
        if node.name in tables:
            used[node.name] = tables[node.name]
        elif node.name not in defined:
            raise unknown("table", node.name, [*tables, *defined])
    frames = {name: as_frame(table) for name, table in used.items()}
    if empty := [name for name, frame in frames.items() if not frame.columns]:
        raise SqlError(f"table {empty[0]!r} has no columns; read it with schema= and pass that in")
    return frames


def _folded(kind: str, named: Mapping[str, Value]) -> dict[str, Value]:
    folded: dict[str, Value] = {}
    for name, value in named.items():
        if name.lower() in folded:
            raise SqlError(f"two {kind} are called {name!r}, since SQL ignores case; rename one")
        folded[name.lower()] = value
    return folded


def _distinct(names: Iterable[str]) -> list[str]:
    """A Frame cannot have two columns of one name: the second `id` becomes `id_1`."""
    wanted, given = list(names), list[str]()
    for name in wanted:
        spares = (s for number in count(1) if (s := f"{name}_{number}") not in wanted + given)
        given.append(next(spares) if name in given else name)
    return given
