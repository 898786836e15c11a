"""Translates the PIVOT and UNPIVOT that may follow a table in FROM."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from mrfast.frames.api import reshaping
from mrfast.frames.api.frame import Frame, combined
from mrfast.frames.expressions.aggregates import Request
from mrfast.frames.expressions.tree import Expr, all_of, col
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.sql.aggregates import AggregateCalls, find_aggregates
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.scope import QueryState, Scope
from mrfast.sql.subqueries import check_local
from mrfast.sql.syntax import check_parts, refusal, shown, unwrapped

Columns = list[tuple[str, str]]
"""For each column, its name in SQL and its name in the Frame."""

_NAMING = ("columns", "identify_pivot_strings", "prefixed_pivot_columns", "pivot_column_naming")


def keep_spellings(tree: exp.Query) -> Iterator[str]:
    """Yields the names of PIVOT's columns, before identifiers are put in lower case.

    It also gives each column of UNPIVOT a label, since its name is to become a value.
    """
    for pivot in list(tree.find_all(exp.Pivot)):
        yield from (name.name for name in pivot.args.get("columns") or ())
        for item in [i for field in pivot.fields if pivot.unpivot for i in field.expressions]:
            label = item.args["alias"].name if isinstance(item, exp.PivotAlias) else item.name
            column = item.this if isinstance(item, exp.PivotAlias) else item
            item.replace(exp.PivotAlias(this=column.copy(), alias=exp.Literal.string(label)))


def reshaped(
    node: exp.Pivot, frame: Frame, scope: Scope, statement: QueryState
) -> tuple[Frame, Columns]:
    """Applies a PIVOT or an UNPIVOT to `frame`, which is the one table in `scope`."""
    if len(node.fields) != 1 or not isinstance(field := node.fields[0], exp.In):
        raise refusal(node)
    check_parts(field, "this", "expressions")
    ((alias, table),) = scope.tables.items()
    read = set()
    for column in list(node.find_all(exp.Column)):
        column.set("table", exp.to_identifier(alias))  # sqlglot looks in the joined tables too.
        read.add(column.name)
    kept = [(name, repr(value)) for name, value in table.items() if name not in read]
    if node.unpivot:
        return _unpivoted(node, field, frame, scope, statement, kept)
    return _pivoted(node, field, frame, scope, statement, kept)


def _pivoted(
    node: exp.Pivot, field: exp.In, frame: Frame, scope: Scope, statement: QueryState, keys: Columns
) -> tuple[Frame, Columns]:
    check_parts(node, "expressions", "fields", "alias", *_NAMING)
    if node.find(exp.Query):
        raise unsupported("a subquery in PIVOT", "list the values")
    values = [item.this if isinstance(item, exp.PivotAlias) else item for item in field.expressions]
    if len(set(values)) < len(values):
        raise SqlError(f"a value is listed twice in {shown(field)}")
    slot = reshaping.slot_of([_matching(field.this, value, scope) for value in values])
    totals, rules = AggregateCalls(statement.new_field), statement.dialect_rules
    calls = find_aggregates(node.expressions)
    results = {call: totals.translate(call, scope.value, rules) for call in dict.fromkeys(calls)}
    check_local(frame, [slot, *totals.inputs], "PIVOT")
    scope.grouped = results
    items = [unwrapped(item.unalias()) for item in node.expressions]
    cells = [
        # Where no row has the value, Spark's count is null, and DuckDB's is 0.
        reshaping.PivotCell(
            place, scope.value(item), isinstance(item, exp.Count) and not rules.like_hive
        )
        for place in range(len(values))
        for item in items
    ]
    names = [name.name for name in node.args["columns"]]
    if len(names) != len(cells):
        raise unsupported(f"several aggregates without names in {shown(node)}", "add AS to each")
    fields = [statement.new_field("cell", type_of(cell.total)).name for cell in cells]
    requests = {
        name: Request(given[0] if given else None, how, (given or [])[1:])
        for name, (given, how) in totals.requests.items()
    }
    build = partial(
        reshaping.spread,
        keys=[key for _, key in keys],
        slot=slot,
        requests=requests,
        cells=dict(zip(fields, cells, strict=True)),
    )
    return combined(build, frame), [*keys, *zip(names, fields, strict=True)]


def _matching(column: exp.Expr, value: exp.Expr, scope: Scope) -> Expr:
    """Tests for one of PIVOT's values, which may be NULL, or a row of several."""
    left, right = (n.expressions if isinstance(n, exp.Tuple) else [n] for n in (column, value))
    if len(left) != len(right):
        raise SqlError(f"{shown(value)} does not have as many parts as {shown(column)}")
    return all_of(
        scope.value(a).is_null()
        if isinstance(b, exp.Null)
        else scope.value(exp.EQ(this=a.copy(), expression=b.copy()))
        for a, b in zip(left, right, strict=True)
    )


def _unpivoted(
    node: exp.Pivot, field: exp.In, frame: Frame, scope: Scope, statement: QueryState, kept: Columns
) -> tuple[Frame, Columns]:
    check_parts(node, "expressions", "fields", "alias", "unpivot", "include_nulls")
    items, (value, *more) = field.expressions, node.expressions
    if (
        more
        or isinstance(value, exp.Tuple)
        or not all(isinstance(i.this, exp.Column) for i in items)
    ):
        raise unsupported("UNPIVOT of several value columns, or of expressions")
    columns = [repr(scope.value(item.this)) for item in items]
    labels = [item.args["alias"].name for item in items]
    build = partial(reshaping.unpivoted, columns=columns, labels=labels, name="#n", value="#v")
    frame = combined(build, frame)
    if not node.args.get("include_nulls"):
        frame = frame.filter(col("#v").is_valid())
    return frame, [*kept, (field.this.name, "#n"), (value.name, "#v")]
