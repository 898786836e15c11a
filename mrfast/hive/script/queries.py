"""Parses Hive's queries. Its own forms are first rewritten into SQL that sqlglot reads.

`FROM t SELECT a` has its clauses swapped. TRANSFORM, MAP and REDUCE become a call of a marker
function, and that SELECT then becomes a table function.
"""

import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from sqlglot import exp

from mrfast.hive.column_types import read_type
from mrfast.hive.script import clauses
from mrfast.hive.script.statements import Query, TransformClause
from mrfast.hive.tokens import SPACE, Token, TokenCursor, backquoted, text_of, tokenized
from mrfast.hive.warehouse.definitions import Storage, TableColumn
from mrfast.sql import parsing
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.queries import TABLE_FUNCTION

DIALECT = parsing.find_dialect("hive")
QUERY_STARTS = ("SELECT", "WITH", "FROM", "MAP", "REDUCE")

_MARKER = "mrfast_transform"
_SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT", "MINUS")
_AFTER_FROM = (
    *("LATERAL VIEW", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "LIMIT"),
    *("ORDER BY", "SORT BY", "DISTRIBUTE BY", "CLUSTER BY"),
)
_TABS = Storage("delimited", {"field.delim": "\t"})
_KEY_AND_VALUE = [TableColumn("key", "string"), TableColumn("value", "string")]


def parse_query(tokens: Sequence[Token], udfs: Collection[str], line: int = 1) -> Query:
    """Parses a query. `udfs` names the Python functions, and `line` is where the tokens begin."""
    transforms: list[TransformClause] = []
    text = "\n" * (line - 1) + text_of(_rewritten(tokens, transforms))
    tree = parsing.parse(text, DIALECT, udfs)
    for call in list(tree.find_all(exp.Anonymous))[::-1]:
        if call.name == _MARKER and transforms:
            select, outer = _as_table_function(call, transforms)
            tree = outer if select is tree else tree
    parsing.name_items(tree, "_c")
    return Query(text_of(tokens).strip(), tree, transforms)


def with_queries(tokens: Sequence[Token]) -> Iterator[tuple[str, list[Token]]]:
    """Takes a WITH clause apart. Gives each name, and a query for its rows."""
    cursor = TokenCursor(tokens)
    while cursor.accept("WITH", ","):
        name = TokenCursor(definition := cursor.until(",")).name()
        yield name, [Token("WITH"), *definition, *tokenized(f" SELECT * FROM {backquoted(name)}")]


def without_subqueries(
    source: Sequence[Token],
) -> tuple[list[Token], list[tuple[str, list[Token]]]]:
    """Replaces each subquery of a FROM clause with a name. Also returns those names and queries."""
    cursor, kept = TokenCursor(source), list[Token]()
    subqueries: list[tuple[str, list[Token]]] = []
    while cursor:
        follows_join = bool(kept) and kept[-1].word in ("FROM", "JOIN", ",")
        if (token := cursor.take()).text != "(":
            kept.append(token)
            continue
        inner, closing = cursor.until(")"), cursor.take()
        if follows_join and TokenCursor(inner).sees(*QUERY_STARTS):
            subqueries.append((f"from_{len(subqueries)}_", inner))
            kept += Token(subqueries[-1][0]), SPACE
        else:
            kept += token, *inner, closing
    return kept, subqueries


def _rewritten(tokens: Sequence[Token], transforms: list[TransformClause]) -> list[Token]:
    """Rewrites the queries in parentheses, and then those between the set operators."""
    cursor, flat, result = TokenCursor(tokens), list[Token](), list[Token]()
    while cursor:
        flat.append(token := cursor.take())
        if token.text == "(":
            flat += _rewritten(cursor.until(")"), transforms)
    cursor = TokenCursor(flat)
    while cursor:
        result += _select_first(cursor.until(*_SET_OPERATORS), transforms)
        result += [cursor.take()] if cursor else []
    return result


def _select_first(tokens: list[Token], transforms: list[TransformClause]) -> list[Token]:
    """Rewrites one SELECT, or returns tokens that are no query as they are."""
    cursor = TokenCursor(tokens)
    runs_command = any(a.word == "USING" and b.is_string for a, b in pairwise(tokens))
    starts = ("SELECT", "MAP", "REDUCE") if runs_command else ("SELECT",)
    before = cursor.until("FROM", *starts)
    source = cursor.until(*starts)
    if not cursor:
        return tokens
    if runs_command and cursor.accept("SELECT TRANSFORM", "MAP", "REDUCE"):
        select = _with_marker(cursor, transforms)
    else:
        select = cursor.until(*_AFTER_FROM)
    return [*before, SPACE, *select, SPACE, *source, SPACE, *cursor.until()]


def _with_marker(cursor: TokenCursor, transforms: list[TransformClause]) -> list[Token]:
    """Reads what follows TRANSFORM, and returns a SELECT list that stands for it."""
    arguments = cursor.until("USING", "ROW FORMAT", "RECORDWRITER")
    if (inside := TokenCursor(arguments)).accept("(") and len(inside.until(")")) == len(
        arguments
    ) - 2:
        arguments = arguments[1:-1]
    input = clauses.row_format(cursor, _TABS)
    cursor.expect("USING")
    try:
        command = shlex.split(cursor.string())
    except ValueError as error:
        raise SqlError(f"the command after USING cannot be read: {error}") from None
    if not command:
        raise SqlError("the command after USING is empty")
    if cursor.accept("AS"):
        columns = cursor.several(lambda: _output_column(cursor), "()" * bool(cursor.sees("(")))
        output = clauses.row_format(cursor, _TABS)
    else:
        columns, given = _KEY_AND_VALUE, clauses.row_format(cursor, _TABS)
        takes_rest = {"serialization.last.column.takes.rest": "true"}
        output = Storage(given.format, {**takes_rest, **given.properties})
    if {input.format, output.format} != {"delimited"} or cursor.sees("RECORDREADER"):
        raise unsupported("TRANSFORM with a format other than delimited text")
    transforms.append(TransformClause(command, columns, input, output))
    return [*tokenized(f"SELECT {_MARKER}({len(transforms) - 1},"), *arguments, Token(")")]


def _output_column(cursor: TokenCursor) -> TableColumn:
    name = cursor.name()
    has_type = cursor and not cursor.sees(",", ")", "FROM", "ROW FORMAT", *_AFTER_FROM)
    return TableColumn(name, read_type(cursor)[0] if has_type else "string")


def _as_table_function(
    call: exp.Anonymous, transforms: Sequence[TransformClause]
) -> tuple[exp.Expr, exp.Select]:
    """Nests a marked SELECT in two others. Returns it, and the outermost, which takes its place."""
    select, (number, *arguments) = call.parent, call.expressions
    if not isinstance(select, exp.Select) or len(select.selects) > 1:
        raise SqlError("TRANSFORM must be all of its SELECT list")
    outer = exp.select("*")
    select.replace(outer)
    for clause in ("with_", "order", "limit", "offset"):  # The last three apply to its output.
        if part := select.args.get(clause):
            outer.set(clause, part.pop())
    select.set("expressions", arguments)
    items = [
        exp.Alias(this=exp.Anonymous(this=_MARKER), alias=exp.to_identifier(column.name))
        for column in transforms[int(number.name)].columns
    ]
    function = exp.Select(expressions=items).from_(select.subquery("input", copy=False), copy=False)
    function.meta[TABLE_FUNCTION] = int(number.name)
    return select, outer.from_(function.subquery("output", copy=False), copy=False)
