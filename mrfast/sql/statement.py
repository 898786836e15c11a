"""From a statement's text to its Frame."""

import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from sqlglot import Dialect, exp

from mrfast.frames.api.frame import Frame, composed
from mrfast.frames.api.recipes import Doubt, NewColumns, remarks_on
from mrfast.sql import parsing
from mrfast.sql.casts import OffsetMayBeLostError
from mrfast.sql.clauses.pivots import keep_spellings
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, UnknownNameError, UnsupportedSqlError, unknown
from mrfast.sql.queries import NamedTables
from mrfast.sql.scope import QueryState, blaming
from mrfast.sql.sources import SqlTable
from mrfast.sql.syntax import check_parts, refusal
from mrfast.sql.tables import as_frame
from mrfast.sql.udfs import RowFunction, Udf

Translated = TypeVar("Translated")

_HIVE_VARIABLE = re.compile(r"\$\{(hiveconf:|hivevar:)?([\w.]+)\}")
_OTHER_PARAMETER = re.compile(r"(?:[:$@]|\{+ ?)(\w+)(?: ?\}+)?")


def translate(
    query: str,
    tables: Mapping[str, object],
    dialect_name: str,
    params: Mapping[str, object] | None,
    functions: Mapping[str, Udf] | None,
) -> Frame:
    """Parses a query, opens the tables that it names, and returns its Frame."""
    if not isinstance(query, str):
        raise TypeError(f"a query is a str, not {type(query).__name__}")
    dialect = parsing.find_dialect(dialect_name)
    udfs = row_functions(functions)
    # The query may be translated again later, when the caller's own objects may have changed.
    values = {name: copy.copy(value) for name, value in (params or {}).items()}
    tree = parsing.parse(query, dialect, udfs)
    _refuse_quoted_parameters(tree, values)
    return translate_tree(tree, tables, dialect, QueryState(DialectRules.of(dialect), values, udfs))


def row_functions(functions: Mapping[str, Udf] | None) -> dict[str, RowFunction]:
    """Checks the user's functions, and returns them by their names in lower case."""
    return {n: RowFunction(n, udf) for n, udf in _folded("functions", functions or {}).items()}


def translate_tree(
    tree: exp.Query, tables: Mapping[str, object], dialect: Dialect, statement: QueryState
) -> Frame:
    """Returns the Frame of a query that has been parsed."""
    aliases = [*(node.alias for node in tree.find_all(exp.Alias)), *keep_spellings(tree)]
    tree = parsing.lowercased(tree, dialect)
    opened = _opened(tree, _folded("tables", tables))

    def build(*frames: Frame) -> Frame:
        named = dict(zip(opened, frames, strict=True))
        remarks = {name: remarks_on([frame._recipe]) for name, frame in opened.items()}
        return _frame_of(tree.copy(), dialect, statement, named, aliases, remarks)

    return composed(build, list(opened.values()), _new_columns(tree), _doubt)


def _frame_of(
    tree: exp.Query,
    dialect: Dialect,
    statement: QueryState,
    frames: Mapping[str, Frame],
    aliases: Sequence[str],
    remarks: Mapping[str, Mapping[str, str]],
) -> Frame:
    if empty := [name for name, frame in frames.items() if not frame.columns]:
        raise SqlError(f"table {empty[0]!r} has no columns; read it with schema= and pass that in")
    columns = {
        name: list(_folded(f"columns of {name}", dict.fromkeys(frame.columns)))
        for name, frame in frames.items()
    }
    stored = {
        name: SqlTable(f, columns[name], True, [remarks[name].get(c, "") for c in f.columns])
        for name, f in frames.items()
    }

    def translated(tree: exp.Query) -> SqlTable:
        with blaming(tree):
            try:
                return NamedTables(replace(statement, _names=set()), stored).table(tree)
            except OffsetMayBeLostError:
                rules = statement.dialect_rules._replace(refuses_offsets=True)
                careful = replace(statement, dialect_rules=rules, _names=set())
                return NamedTables(careful, stored).table(tree)

    tree = parsing.qualified(tree, dialect, columns)
    # The query as written is translated in any case, so that errors are about what the user wrote.
    result = translated(tree)
    if not tree.find(exp.Pivot) and (flat := parsing.flattened(tree)) != tree:
        result = translated(flat)

    spellings = [*(name for frame in frames.values() for name in frame.columns), *aliases[::-1]]
    spelled = {name.lower(): name for name in spellings}
    names = _distinct(spelled.get(name, name) for name in result.names)
    return result.frame.rename(dict(zip(result.frame.columns, names, strict=True)))


def _new_columns(tree: exp.Query) -> NewColumns:
    """A further column in a table matters to `*`, NATURAL JOIN, PIVOT and a subquery's names."""
    has_star = any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
    is_natural = any(join.method for join in tree.find_all(exp.Join))
    is_nested = len(list(tree.find_all(exp.Select))) > 1
    uses_all = has_star or is_natural or is_nested or tree.find(exp.Pivot)
    return NewColumns.USED if uses_all else NewColumns.IGNORED


def _doubt(error: Exception) -> Doubt:
    if isinstance(error, UnknownNameError):
        return Doubt.COLUMN_LIST if error.kind == "column" else Doubt.NONE
    return Doubt.NONE if isinstance(error, UnsupportedSqlError) else Doubt.TYPES


def _refuse_quoted_parameters(tree: exp.Query, params: Collection[str]) -> None:
    """Hive would put the value into '${name}'. Here it would be plain text, and match nothing."""
    used = {node.name for node in tree.find_all(exp.Placeholder, exp.Parameter)}
    for text in (node.name for node in tree.find_all(exp.Literal) if node.is_string):
        names = [name for space, name in _HIVE_VARIABLE.findall(text) if space or name in params]
        if (whole := _OTHER_PARAMETER.fullmatch(text)) and whole[1] in params:
            names += {whole[1]} - used
        if names:
            raise SqlError(
                f"the string {text!r} is plain text, and parameters are not put into it; write "
                f":{names[0]} without quotes, and use concat() to join it to other text"
            )


def _opened(tree: exp.Query, tables: Mapping[str, object]) -> dict[str, Frame]:
    """Opens the tables that the query names, and no others."""
    defined = [cte.alias for cte in tree.find_all(exp.CTE)]
    used = {}
    for node in tree.find_all(exp.Table):
        if not isinstance(node.this, exp.Identifier):
            raise refusal(node)
        check_parts(node, "this", "alias", "joins", "laterals", "pivots")
        if node.name in tables:
            used[node.name] = tables[node.name]
        elif node.name not in defined:
            raise unknown("table", node.name, [*tables, *defined])
    return {name: as_frame(table) for name, table in used.items()}


def _folded(kind: str, named: Mapping[str, Translated]) -> dict[str, Translated]:
    """Lowercases the keys of a mapping, and refuses two that then collide."""
    folded: dict[str, Translated] = {}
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
