"""Translates queries, clause by clause, in the order in which SQL gives them meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
from sqlglot import exp

from mrfast.frames.api.frame import GroupedFrame, GroupingSets, from_arrow
from mrfast.frames.expressions.tree import Expr, Literal, when
from mrfast.frames.expressions.typed_columns import TypedColumn, remark_of, type_of
from mrfast.frames.interchange.schemas import common_type
from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.frames.kernels.type_tests import is_number, is_string
from mrfast.frames.optimizer.join_order import find_keys, within
from mrfast.sql.aggregates import AggregateCalls, find_aggregates
from mrfast.sql.casts import as_text, numbers_among_text
from mrfast.sql.clauses.distribution import DISTRIBUTING, distributed
from mrfast.sql.clauses.group_by import GROUPING_CALLS, GroupBy, read_group_by
from mrfast.sql.clauses.windows import find_windows, has_windows, window_operands, with_windows
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.scope import QueryState, Scope
from mrfast.sql.sources import Sources, SqlTable, renamed
from mrfast.sql.subqueries import TranslatedQuery, check_local
from mrfast.sql.syntax import check_parts, refusal, unwrapped
from mrfast.sql.values import constant, folded

_ENDINGS = ("with_", "order", "limit", "offset")
_SELECT_CLAUSES = ("expressions", "distinct", "from_", "joins", "laterals", "where", "group")
_NO_LIMIT = 2**62

TABLE_FUNCTION = "table_function"
"""A key in the `meta` of a SELECT, for an index into `QueryState.table_functions`.

That function makes the SELECT's rows from those of its FROM. The SELECT list only names them.
"""


@dataclass(frozen=True)
class NamedTables:
    """The tables that a query can name."""

    statement: QueryState
    tables: Mapping[str, SqlTable]

    def table(self, node: exp.Expr, outer: Scope | None = None) -> SqlTable:
        """Translates a query that may not read columns of an enclosing one."""
        rows = self.rows(node, outer)
        check_local(rows.frame, [*rows.correlated, *rows.values], "FROM, WITH or UNION")
        frame = rows.frame.select(**{f"#c{n}": value for n, value in enumerate(rows.values)})
        return SqlTable(frame, rows.names, remarks=list(map(remark_of, rows.values)))

    def rows(self, node: exp.Expr, outer: Scope | None) -> TranslatedQuery:
        """Translates any query, which may be correlated with the scope `outer`."""
        catalog = self._with(node, outer)
        if TABLE_FUNCTION in node.meta:
            function = self.statement.table_functions[node.meta[TABLE_FUNCTION]]
            rows = catalog.table(node.args["from_"].this, outer).frame
            table = SqlTable(function(rows), [i.alias for i in node.expressions])
        elif isinstance(node, exp.Select):
            return _Select(catalog, outer).translate(node)
        elif isinstance(node, exp.Subquery | exp.Paren):
            check_parts(node, "this", "alias", "joins", "laterals", *_ENDINGS)
            if not _has_ending(node):
                return catalog.rows(node.this, outer)
            table = catalog.table(node.this, outer)
        elif isinstance(node, exp.SetOperation):
            table = catalog._set_operations(node, outer)
        elif isinstance(node, exp.Values):
            table = catalog._values(node)
        else:
            raise refusal(node)
        return _Select(catalog, outer).reorder(node, table)

    def _with(self, node: exp.Expr, outer: Scope | None) -> NamedTables:
        """This catalog, with the tables that the node's WITH clause defines."""
        catalog = self
        if clause := node.args.get("with_"):
            if clause.args.get("recursive"):
                raise unsupported("WITH RECURSIVE")
            for cte in clause.expressions:
                table = catalog.table(cte.this, outer)
                table = table._replace(names=renamed(table.names, cte))
                catalog = replace(catalog, tables={**catalog.tables, cte.alias: table})
        return catalog

    def _set_operations(self, node: exp.SetOperation, outer: Scope | None) -> SqlTable:
        """Translates a chain such as `a UNION b UNION c` in a loop, since it may be very long."""
        chain = [node]
        while isinstance(first := chain[-1].this, exp.SetOperation) and not _has_ending(first):
            chain.append(first)
        table = self.table(first, outer)
        for link in reversed(chain):
            table = self._combined(link, table, self.table(link.expression, outer))
        return table

    def _combined(self, node: exp.SetOperation, left: SqlTable, right: SqlTable) -> SqlTable:
        name, distinct = node.key.upper(), node.args.get("distinct")
        check_parts(node, "this", "expression", "distinct", *_ENDINGS)
        if isinstance(node, exp.Intersect) and type(node.this) in (exp.Union, exp.Except):
            raise unsupported(f"INTERSECT after {node.this.key.upper()}", "add parentheses")
        if len(left.names) != len(right.names):
            raise SqlError(f"{name} has {len(left.names)} columns, then {len(right.names)}")
        if self.statement.dialect_rules.like_hive:
            left, right = _with_text_for(left, right), _with_text_for(right, left)
        if isinstance(node, exp.Union):
            both = left.frame.union(right.frame)
            frame = both.distinct() if distinct else both
        elif isinstance(node, exp.Intersect):
            frame = left.frame.intersect(right.frame, duplicates=not distinct)
        else:
            frame = left.frame.subtract(right.frame, duplicates=not distinct)
        return SqlTable(frame, left.names, remarks=left.remarks)

    def _values(self, node: exp.Values) -> SqlTable:
        check_parts(node, "expressions", "alias", "joins", *_ENDINGS)
        scope = Scope(self.statement, None, self.rows)
        rows = [list(map(scope.value, row.expressions)) for row in node.expressions]
        if len(set(map(len, rows))) != 1:
            raise SqlError("the rows of VALUES differ in length")
        columns = {}
        for place, given in enumerate(zip(*rows, strict=True)):
            like_hive = self.statement.dialect_rules.like_hive
            values = list(map(folded, numbers_among_text(given))) if like_hive else given
            kind = common_type(map(type_of, values))
            cells = [cell for value in values if isinstance(cell := value.cast(kind), Literal)]
            if len(cells) < len(values):
                raise unsupported("a cell of VALUES that is not a constant")
            columns[f"_col_{place}"] = pa.array([cell.value for cell in cells], kind)
        return SqlTable(from_arrow(columns), list(columns))


class _Select:
    """Translates one SELECT."""

    def __init__(self, catalog: NamedTables, outer: Scope | None) -> None:
        self._catalog = catalog
        self._new_field = catalog.statement.new_field
        self._scope = Scope(catalog.statement, outer, catalog.rows)
        self._lookups, self._sources = self._scope.lookups, Sources(catalog, self._scope)

    def translate(self, node: exp.Select) -> TranslatedQuery:
        """Applies FROM, WHERE, GROUP BY, HAVING, windows, QUALIFY, SELECT and what follows it."""
        check_parts(node, *_SELECT_CLAUSES, "having", "windows", "qualify", "hint", *_ENDINGS)
        if not node.selects:
            raise SqlError("SELECT needs at least one column")
        rows = self._sources.rows(node)
        having, order = node.args.get("having"), node.args.get("order")
        clauses = filter(None, [having, node.args.get("qualify"), order])
        aggregates = list(find_aggregates([*node.selects, *clauses, *window_operands(node)]))
        if aggregates or having or node.args.get("group"):
            rows = self._grouped(node, rows, aggregates)
        if rows.correlated and (has_windows(node) or node.args.get("qualify")):
            raise unsupported("a window function or QUALIFY in a correlated subquery")
        if rows.totals is not None:
            return self._correlated_total(node, rows)
        if having:
            rows = self._sources.filtered(rows, [self._scope.value(having.this)])
        if has_windows(node):
            frame = with_windows(node, rows.frame, self._scope, self._catalog.statement)
            rows = replace(rows, frame=frame)
        if qualify := node.args.get("qualify"):
            rows = self._sources.filtered(rows, [self._scope.value(qualify.this)])
        rows = self._selected(node, rows)
        if distinct := node.args.get("distinct"):
            check_parts(distinct)
            keys = self._key_fields(rows.values)
            rows = self._group(rows, rows.values, keys, AggregateCalls(self._new_field))
            rows = replace(rows, values=keys)
            selected = (unwrapped(item.unalias()) for item in node.selects)
            self._scope.grouped = dict(zip(selected, keys, strict=True))
        return self._limited(node, self._ordered(node, rows))

    def reorder(self, node: exp.Expr, table: SqlTable) -> TranslatedQuery:
        """Applies ORDER BY and LIMIT to something other than a SELECT, such as a UNION."""
        frame, fields = self._sources.with_own_fields(table, "")
        rows = TranslatedQuery(frame, table.names, fields)
        return self._limited(node, self._ordered(node, rows))

    # GROUP BY

    def _grouped(
        self, node: exp.Select, rows: TranslatedQuery, aggregates: Sequence[exp.Expr]
    ) -> TranslatedQuery:
        group_by, totals = self._group_by(node), AggregateCalls(self._new_field)
        if not rows.correlated:
            rows = self._with_arguments(rows, aggregates)
        values = list(map(self._scope.value, group_by.keys))
        fields, rules = self._key_fields(values), self._catalog.statement.dialect_rules
        results: dict[exp.Expr, Expr] = {}
        for call in dict.fromkeys(aggregates):
            if isinstance(call, GROUPING_CALLS):
                places = group_by.places(call, partial(_selected_by, node))
                results[call] = totals.add_grouping([fields[place] for place in places])
            else:
                results[call] = totals.translate(call, self._scope.value, rules)
        if rows.correlated and not values and len(group_by.sets) == 1:
            frame = self._lookups.provide(rows.frame, totals.inputs)
            rows = replace(rows, frame=frame, totals=totals)
        else:
            has_sets = len(group_by.sets) > 1 or len(group_by.sets[0]) < len(values)
            sets = group_by.sets if has_sets or totals.groupings else None
            rows = self._group(rows, values, fields, totals, sets)
            results |= zip(group_by.keys, fields, strict=True)
        self._scope.grouped = results
        return rows

    def _with_arguments(
        self, rows: TranslatedQuery, aggregates: Sequence[exp.Expr]
    ) -> TranslatedQuery:
        """Gives each aggregate's computed argument a column, so that repeats are computed once."""
        frame = rows.frame
        for call in aggregates:
            if isinstance(call, exp.Filter) or not isinstance(call.this, exp.Binary | exp.Case):
                continue
            value = self._scope.value(call.this)
            if not isinstance(value, TypedColumn) and within([value], frame.schema)[0]:
                field = self._scope.computed[call.this] = self._new_field("value", type_of(value))
                frame = frame.with_columns(**{field.name: value})
        return replace(rows, frame=frame)

    def _group_by(self, node: exp.Select) -> GroupBy:
        if not (group := node.args.get("group")):
            return GroupBy.plain([])
        if not group.args.get("all"):
            return read_group_by(group, partial(_selected_by, node))
        check_parts(group, "all")
        selected = (unwrapped(item.unalias()) for item in node.selects)
        plain = (item for item in selected if not any(find_windows([item])))
        return GroupBy.plain([item for item in plain if not any(find_aggregates([item]))])

    def _key_fields(self, keys: Sequence[Expr]) -> list[TypedColumn]:
        fields = [self._new_field("key", type_of(key)) for key in keys]
        for field, key in zip(fields, keys, strict=True):
            field.remark = remark_of(key)
        return fields

    def _group(
        self,
        rows: TranslatedQuery,
        keys: Sequence[Expr],
        fields: Sequence[TypedColumn],
        totals: AggregateCalls,
        sets: Sequence[Sequence[int]] | None = None,
    ) -> TranslatedQuery:
        """Groups the rows by the keys and, in a correlated query, by its correlation keys too.

        The keys become the columns `fields`. Grouping sets are given as places in `keys`.
        """
        theirs, ours, rest = find_keys(rows.correlated, rows.frame.columns)
        if rest:
            raise unsupported("GROUP BY or DISTINCT in a subquery correlated by other than =")
        if sets and rows.correlated:
            raise unsupported("ROLLUP, CUBE or GROUPING SETS in a correlated subquery")
        values, linked = [*keys, *ours], self._key_fields(ours)
        inputs = [*values, *totals.inputs]
        frame = self._lookups.provide(rows.frame, inputs)
        check_local(frame, inputs, "GROUP BY, DISTINCT or an aggregate")
        if not values and not totals.requests:
            totals.add(None, "count")
        named = {f.name: value for f, value in zip([*fields, *linked], values, strict=True)}
        groups: GroupedFrame | GroupingSets
        if sets:
            names = [[fields[place].name for place in places] for places in sets]
            groups = frame.with_columns(**named).grouping_sets(*names, keys=list(named))
        else:
            groups = frame.group_by(**named)
        correlated = [a == b for a, b in zip(theirs, linked, strict=True)]
        grouped = groups.agg(**totals.requests, **totals.groupings)
        return TranslatedQuery(grouped, rows.names, [], correlated)

    def _correlated_total(self, node: exp.Select, rows: TranslatedQuery) -> TranslatedQuery:
        """Finishes a correlated aggregate, whose totals the enclosing query will compute."""
        if node.args.get("limit") or node.args.get("offset"):
            raise unsupported("LIMIT in a correlated subquery")
        values = [self._scope.value(item.unalias()) for item in node.selects]
        if having := node.args.get("having"):
            values = [when(self._scope.value(having.this), value) for value in values]
        if any(item.find(exp.Query) for item in [*node.selects, *filter(None, [having])]):
            raise unsupported("a subquery in the SELECT list of a correlated aggregate")
        return replace(rows, names=node.named_selects, values=values)

    # SELECT, ORDER BY and LIMIT

    def _selected(self, node: exp.Select, rows: TranslatedQuery) -> TranslatedQuery:
        items, frame = [item.unalias() for item in node.selects], rows.frame
        if sum(isinstance(item, exp.Explode) for item in items) > 1:
            raise unsupported("more than one EXPLODE in a SELECT list", "use LATERAL VIEW")
        names = [item.alias_or_name for item in node.selects]
        values: list[Expr] = []
        computed = {}
        for item, name in zip(items, names, strict=True):
            value: Expr
            if isinstance(item, exp.Explode):
                value, step = self._sources.explosion(item, outer=False)
                frame = self._lookups.run(step, frame)
            else:
                value = self._scope.value(item)
                frame = self._lookups.provide(frame, [value])
            if not isinstance(value, TypedColumn) and within([value], frame.schema)[0]:
                field = self._new_field(name, type_of(value))
                computed[field.name], value = value, field
            values.append(value)
        return replace(rows, frame=frame.with_columns(**computed), names=names, values=values)

    def _ordered(self, node: exp.Expr, rows: TranslatedQuery) -> TranslatedQuery:
        if not (order := node.args.get("order")):
            return rows
        check_parts(order, "expressions")
        aliases = self._scope.aliases
        for name, value in zip(rows.names, rows.values, strict=True):
            aliases[name] = value if aliases.get(name, value) is value else None
        keys, descending, nulls_last = [], [], []
        for term in order.expressions:
            check_parts(term, "this", "desc", "nulls_first")
            key, count = term.this, len(rows.values)
            keys.append(rows.values[_place(key, count)] if key.is_int else self._scope.value(key))
            descending.append(bool(term.args.get("desc")))
            nulls_last.append(not term.args.get("nulls_first"))
        frame = self._lookups.provide(rows.frame, keys)
        check_local(frame, keys, "ORDER BY")
        count, reducers = order.meta.get(DISTRIBUTING, 0), self._catalog.statement.reducers
        # With a LIMIT, or with no keys to distribute by, the rows come as from a single reducer.
        if count and not (node.args.get("limit") and keys[count:]):
            orders = list(map(SortOrder, descending, nulls_last))
            return replace(rows, frame=distributed(frame, keys, count, orders, reducers))
        frame = frame.sort(
            keys[count:], descending=descending[count:], nulls_last=nulls_last[count:]
        )
        return replace(rows, frame=frame.coalesce(reducers) if reducers else frame)

    def _limited(self, node: exp.Expr, rows: TranslatedQuery) -> TranslatedQuery:
        limit, offset = node.args.get("limit"), node.args.get("offset")
        if not limit and not offset:
            return rows
        if rows.correlated:
            raise unsupported("LIMIT in a correlated subquery")
        count = self._count(limit) if limit else _NO_LIMIT
        return replace(rows, frame=rows.frame.limit(count, self._count(offset) if offset else 0))

    def _count(self, clause: exp.Expr) -> int:
        check_parts(clause, "expression", "count", "direction", "limit_options")
        if options := clause.args.get("limit_options"):
            check_parts(options, "rows")
        given = clause.expression or clause.args.get("count") or exp.Literal.number(1)
        scope = Scope(self._catalog.statement, None, self._catalog.rows)
        count: int = constant(scope.value(given), int, f"a {clause.key.upper()}")
        if count < 0:
            raise SqlError(f"{clause.key.upper()} cannot be negative")
        return count


def _with_text_for(table: SqlTable, other: SqlTable) -> SqlTable:
    """Converts the numbers to text in those columns in which the other table has text."""
    pairs = zip(table.frame.schema, other.frame.schema.types, strict=True)
    mixed = [field for field, kind in pairs if is_number(field.type) and is_string(kind)]
    texts = {field.name: as_text(TypedColumn(field.name, field.type)) for field in mixed}
    return table._replace(frame=table.frame.with_columns(**texts)) if texts else table


def _has_ending(node: exp.Expr) -> bool:
    return any(map(node.args.get, _ENDINGS))


def _selected_by(node: exp.Select, key: exp.Expr) -> exp.Expr:
    """The item of the SELECT list that a position or an alias stands for, or else the key."""
    if key.is_int:
        key = node.selects[_place(key, len(node.selects))].unalias()
    elif isinstance(key, exp.Column) and not key.table:
        key = next((item.unalias() for item in node.selects if item.alias == key.name), key)
    return unwrapped(key)


def _place(position: exp.Expr, count: int) -> int:
    if not 1 <= (number := int(position.to_py())) <= count:
        raise SqlError(f"there is no column {number} in a SELECT list of {count}")
    return number - 1
