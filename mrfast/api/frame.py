"""Frame: a lazy, resilient table of named Arrow columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import pyarrow as pa

from mrfast.api.actions import Plan
from mrfast.api.arguments import record_count
from mrfast.api.dataset import Dataset
from mrfast.api.frame_joins import joined
from mrfast.api.table_writers import TableWriters
from mrfast.kernels.arrow_codec import Order
from mrfast.plan.explain import explain
from mrfast.plan.frames import mapping, records, relations, rewrites, schemas
from mrfast.plan.frames.aggregates import Request, aggregated, deduplicated, spare_names
from mrfast.plan.frames.expressions import Col, Expr, all_of, col, lit
from mrfast.plan.frames.held import Held
from mrfast.plan.frames.joins import KINDS
from mrfast.plan.frames.ordering import Limit, Sort, SortKey
from mrfast.plan.frames.relations import Opaque, Relation, extended, projected, selected
from mrfast.plan.frames.schemas import SchemaLike
from mrfast.plan.frames.source import Source
from mrfast.plan.frames.streams import row_count, table_step
from mrfast.plan.nodes import Apply, Node
from mrfast.runtime import frame_jobs, jobs
from mrfast.runtime.engine import current_engine
from mrfast.shuffle.frames.keyed import RowCodec

Value = str | Expr
"""A column's name, or an expression."""
Values = Value | Sequence[Value]
Flags = bool | Sequence[bool]


class Frame(TableWriters):
    """Its methods only extend a plan, until an action such as `to_arrow` or `count` runs it.

    Names and types are checked as the plan is built.
    """

    def __init__(self, relation: Relation) -> None:
        self._relation = relation

    @classmethod
    def scan(cls, source: Source) -> Frame:
        return cls(relations.Scan(source))

    @property
    def schema(self) -> pa.Schema:
        return self._relation.schema

    @property
    def columns(self) -> list[str]:
        return list(self.schema.names)

    def __repr__(self) -> str:
        return f"<Frame: {', '.join(f'{f.name} {f.type}' for f in self.schema)}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Frame cannot be used inside a function; join it, or use its to_arrow()")

    # Within a partition

    def select(self, *columns: Values, **computed: object) -> Frame:
        """The named columns, then the computed ones.

        >>> from_arrow({"a": [1, 2], "b": [3, 4]}).select("b", c=col("a") * 2).head().to_pydict()
        {'b': [3, 4], 'c': [2, 4]}
        """
        return Frame(projected(self._relation, _named(columns, computed)))

    def with_columns(self, **computed: object) -> Frame:
        """Adds or replaces columns. Each expression sees the Frame as it was."""
        return Frame(extended(self._relation, _named((), computed)))

    def drop(self, *names: str) -> Frame:
        schemas.check_names(names, self.schema)
        return Frame(selected(self._relation, (n for n in self.columns if n not in names)))

    def rename(self, names: Mapping[str, str]) -> Frame:
        """From old names to new."""
        schemas.check_names(names, self.schema)
        renamed = [names.get(name, name) for name in self.columns]
        schemas.check_unique(renamed)
        columns = dict(zip(renamed, map(Col, self.columns), strict=True))
        return Frame(projected(self._relation, columns))

    def filter(self, condition: Value, *more: Value) -> Frame:
        """The rows for which every condition is true, rather than false or null.

        >>> from_arrow({"a": [1, None, 3]}).filter(col("a") != 1).head().to_pydict()
        {'a': [3]}
        """
        return Frame(relations.Filter(self._relation, all_of(_values([condition, *more]))))

    def explode(self, column: str, *, outer: bool = False) -> Frame:
        """A row for each item of a list column. With `outer`, a null for a list that has none.

        >>> from_arrow({"k": [1, 2], "v": [[5, 6], []]}).explode("v").head().to_pydict()
        {'k': [1, 1], 'v': [5, 6]}
        """
        return Frame(relations.Explode(self._relation, column, outer))

    def map_batches(
        self,
        function: Callable[[Any], Any],
        schema: SchemaLike | None = None,
        *,
        format: str = "arrow",
    ) -> Frame:
        """Calls the function on many rows at a time, for a table, a dict of columns or None.

        It gets a pyarrow.RecordBatch or, by `format`, a dict of "numpy" arrays or a "pandas"
        DataFrame. Without `schema` the plan is run at once to find it, and the result is cached.

        >>> twice = lambda batch: {"b": batch["a"] * 2}
        >>> from_arrow({"a": [1, 2]}).map_batches(twice, format="numpy").head().to_pydict()
        {'b': [2, 4]}
        """
        return _typed(partial(mapping.mapping_batches, self._planned(), function, format), schema)

    def union(self, *others: Frame) -> Frame:
        """All the rows of all. Columns are matched by name, in types that hold every value."""
        parts = [_relation_of(frame, "union") for frame in (self, *others)]
        for part in parts:
            if odd := set(part.schema.names) ^ set(self.columns):
                raise ValueError(f"union needs the same columns, and {min(odd)!r} is not in all")
        schema = schemas.common_schema([part.schema for part in parts])
        return Frame(relations.Union([_cast(part, schema) for part in parts]))

    # Across partitions

    def group_by(self, *keys: Values, **computed: object) -> Groups:
        """Nulls are one key. With no keys the whole Frame is one group, even if it is empty."""
        columns = _named(keys, computed)
        return Groups(extended(self._relation, columns), list(columns))

    def agg(self, **aggregates: tuple[Value | None, str]) -> Frame:
        """The same as `group_by().agg(...)`."""
        return self.group_by().agg(**aggregates)

    def distinct(
        self,
        on: str | Sequence[str] | None = None,
        order_by: Values | None = None,
        keep: str = "first",
    ) -> Frame:
        """One row for each value of the columns `on`, or of all.

        It is the "first" or the "last" by `order_by`, and then by input order. A null in
        `order_by` loses either way.

        >>> log = from_arrow({"id": [1, 1, 1], "at": [2, 3, None]})
        >>> log.distinct("id", order_by="at", keep="last").head().to_pydict()
        {'id': [1], 'at': [3]}
        """
        if keep not in ("first", "last"):
            raise ValueError(f"keep must be 'first' or 'last', not {keep!r}")
        keys = self.columns if on is None else [on] if isinstance(on, str) else list(on)
        if not keys:
            raise ValueError("distinct needs at least one column")
        source, names = self._with_values(_values([] if order_by is None else [order_by]))
        order = [SortKey(name, Order(keep == "last", nulls_last=True)) for name in names]
        unique = deduplicated(source, list(dict.fromkeys(keys)), order, keep)
        return Frame(selected(unique, self.columns))

    def sort(
        self, *by: Values, descending: Flags = False, nulls_last: Flags | None = None
    ) -> Frame:
        """A stable sort. Each option is one flag for all columns, or a list with one for each.

        By default a null is less than any value. NaN is greater than any number.

        >>> from_arrow({"a": [1, None, 2]}).sort("a", descending=True).head().to_pydict()
        {'a': [2, 1, None]}
        """
        source, names = self._with_values(_values(by))
        if not names:
            raise ValueError("sort needs at least one column")
        downwards = _flags("descending", descending, len(names))
        last = downwards if nulls_last is None else _flags("nulls_last", nulls_last, len(names))
        keys = list(map(SortKey, names, map(Order, downwards, last)))
        return Frame(selected(Sort(source, keys), self.columns))

    def limit(self, count: int, offset: int = 0) -> Frame:
        """The first rows after `offset`. It reads, and sorts, no more than it must."""
        start = record_count(offset)
        return Frame(Limit(self._relation, start, start + record_count(count)))

    def join(
        self,
        other: Frame,
        on: str | Sequence[str] | None = None,
        how: str = "inner",
        *,
        left_on: Values | None = None,
        right_on: Values | None = None,
        condition: Expr | None = None,
        suffix: str = "_right",
    ) -> Frame:
        """`how` is inner, left, right, outer, semi, anti or cross. A null key meets nothing.

        The columns `on` appear once; with `left_on` and `right_on`, all columns are kept. Those
        of `other` whose names are taken get `suffix`. Rows meet only if `condition`, which uses
        those names, is true as well.

        >>> prices = from_arrow({"sku": [1, 2], "price": [5, 7]})
        >>> from_arrow({"sku": [2, 3]}).join(prices, "sku", "left").sort("sku").head().to_pydict()
        {'sku': [2, 3], 'price': [7, None]}
        """
        if how not in (*KINDS, "cross"):
            raise ValueError(f"how must be one of {', '.join(KINDS)}, cross, not {how!r}")
        if on is not None and (left_on is not None or right_on is not None):
            raise ValueError("join takes either on, or left_on and right_on")
        shared = [] if on is None else [on] if isinstance(on, str) else list(on)
        keys = [_values([shared if given is None else given]) for given in (left_on, right_on)]
        schemas.check_names(shared, self.schema)
        if len(keys[0]) != len(keys[1]):
            raise ValueError("left_on and right_on must have as many keys as each other")
        if how == "cross" and keys[0]:
            raise ValueError("a cross join has no keys")
        if how != "cross" and not keys[0] and condition is None:
            raise ValueError("join needs keys or a condition, unless how='cross'")
        sides = [self._relation, _relation_of(other, "join")]
        test = None if condition is None else lit(condition)
        return Frame(joined(sides, keys, shared, "inner" if how == "cross" else how, test, suffix))

    def cache(self) -> Frame:
        """A Frame that keeps these rows once an action has made them, for as long as it lives."""
        relation = rewrites.optimised(self._relation)
        node = Apply(rewrites.lowered(relation), table_step("", iter))
        node.cached = True
        return Frame(Opaque(node, self.schema, relation.keyed_by))

    # As a Dataset

    def rows(self) -> Dataset[dict[str, Any]]:
        """Each row as a dict."""
        return Dataset(records.as_records(self._planned(), "rows", records.as_dicts))

    def pairs(self, key: Values, value: Values) -> Dataset[tuple[Any, Any]]:
        """Each row as a (key, value) pair. A list of columns gives a tuple.

        >>> from_arrow({"a": [1], "b": [2], "c": [3]}).pairs("a", ["b", "c"]).collect()
        [(1, (2, 3))]
        """
        widths = [None if isinstance(part, Value) else len(part) for part in (key, value)]
        source, names = self._with_values(_values([key, value]))
        columns = {str(place): Col(name) for place, name in enumerate(names)}
        node = Frame(projected(source, columns))._planned()
        return Dataset(records.as_records(node, "pairs", partial(records.as_pairs, widths)))

    # Actions

    def explain(self) -> str:
        """The steps of the plan, after its rewrites. No job is run."""
        return Plan(explain(self._planned()))

    def estimated_rows(self) -> float:
        """Roughly the rows of its largest input, for ordering joins. No job is run."""
        return rewrites.estimated_rows(self._relation)

    def count(self) -> int:
        return sum(jobs.summarise(self.select()._planned(), "count", row_count))

    def head(self, count: int = 10) -> pa.Table:
        """The first rows."""
        return self.limit(count)._table("head")

    def to_arrow(self) -> pa.Table:
        return self._table("to_arrow")

    def to_pandas(self, **options: Any) -> Any:
        """The options are those of pyarrow.Table.to_pandas.

        Integer columns with nulls get pandas' nullable types, since floats would round them.
        """
        table = self._table("to_pandas")
        frame = table.to_pandas(**options)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if not options and column.null_count and pa.types.is_integer(column.type):
                nullable = str(column.type).replace("uint", "UInt").replace("int", "Int")
                frame[name] = column.fill_null(0).to_numpy()
                frame[name] = frame[name].astype(nullable).mask(column.is_null().to_numpy())
        return frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Runs the job, then streams its result, which need not fit in memory."""
        batches = frame_jobs.batches(self._planned(), "stream", kept=False)
        reader = pa.RecordBatchReader.from_batches(self.schema, batches)
        return reader.__arrow_c_stream__(requested_schema)

    def _table(self, action: str) -> pa.Table:
        batches = frame_jobs.batches(self._planned(), action, kept=True)
        return pa.Table.from_batches(batches, self.schema)

    def _planned(self) -> Node:
        return rewrites.lowered(rewrites.optimised(self._relation))

    def _with_values(self, values: Sequence[Expr]) -> tuple[Relation, list[str]]:
        """With a column for each value that is not one yet; and the values' columns."""
        spare = spare_names(*self.columns)
        names = [value.name if isinstance(value, Col) else next(spare) for value in values]
        return extended(self._relation, dict(zip(names, values, strict=True))), names


class Groups:
    """What `Frame.group_by` returns."""

    def __init__(self, relation: Relation, keys: Sequence[str]) -> None:
        schemas.check_keys(keys, relation.schema)
        self._relation, self._keys = relation, keys

    def agg(self, **aggregates: tuple[Value | None, str]) -> Frame:
        """A row for each group: its keys, then each `name=(column or expression, how)`.

        `how` is sum, count, min, max, mean, stddev, variance, count_distinct, first or list. All
        but the last two pass over nulls. `(None, "count")` counts rows.

        >>> sales = from_arrow({"sku": ["a", "b", "a"], "qty": [1, 2, 3]})
        >>> sales.group_by("sku").agg(total=("qty", "sum")).sort("sku").head().to_pydict()
        {'sku': ['a', 'b'], 'total': [4, 2]}
        """
        requests = {}
        for name, aggregate in aggregates.items():
            if not isinstance(aggregate, tuple | list) or len(aggregate) != 2:
                raise TypeError(f"write an aggregate as {name}=(column, how), not {aggregate!r}")
            value, how = aggregate
            requests[name] = Request(None if value is None else _value(value), how)
        return Frame(aggregated(self._relation, self._keys, requests))

    def map_groups(
        self,
        function: Callable[[Any], Any],
        schema: SchemaLike | None = None,
        *,
        format: str = "arrow",
    ) -> Frame:
        """As `Frame.map_batches`, with all the rows of one group at a time, in input order."""
        node, codec = Frame(self._relation)._planned(), RowCodec(self._relation.schema, self._keys)
        return _typed(partial(mapping.mapping_groups, node, codec, function, format), schema)


def from_arrow(data: Any) -> Frame:
    """A Frame of a dict of columns, or of anything with `__arrow_c_stream__`.

    A table is used as it is. A stream is read at once, and spooled to disk if it is large.
    """
    if isinstance(data, Frame):
        return data
    if isinstance(data, Mapping | pa.RecordBatch):
        data = pa.table(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "from_arrow needs a dict of columns or an object with __arrow_c_stream__, "
            f"not {type(data).__name__}"
        )
    engine = current_engine()
    if isinstance(data, pa.Table):
        return Frame.scan(Held(data.to_reader(), math.inf, engine.temp_dir))
    reader = pa.RecordBatchReader.from_stream(data)
    return Frame.scan(Held(reader, engine.memory // 8, engine.temp_dir))


def from_records(node: Node, schema: SchemaLike | None) -> Frame:
    """What `Dataset.to_frame` returns."""
    return _typed(partial(records.tabulating, node), schema)


def _typed(make: Callable[[pa.Schema | None], Node], given: SchemaLike | None) -> Frame:
    """User code must not run twice, so what it gives while its schema is sought is kept."""
    if given is not None:
        schema = schemas.plain_schema(given)
        return Frame(Opaque(make(schema), schema))
    node = make(None)
    node.cached = True
    found = jobs.summarise(node, "find schema", mapping.schemas_of)
    if not any(found):
        raise ValueError("there are no rows to take a schema from; pass schema=")
    schema = schemas.common_schema([schema for some in found for schema in some])
    return Frame(Opaque(mapping.conforming(node, schema), schema))


def _value(given: object) -> Expr:
    if not isinstance(given, Value):
        raise TypeError(f"expected a column's name or an expression, not {type(given).__name__}")
    return col(given) if isinstance(given, str) else given


def _values(given: Iterable[Values]) -> list[Expr]:
    return [
        _value(v) for some in given for v in (some if isinstance(some, list | tuple) else [some])
    ]


def _named(columns: Iterable[Values], computed: Mapping[str, object]) -> dict[str, Expr]:
    plain = _values(columns)
    for value in plain:
        if not isinstance(value, Col):
            raise TypeError(f"a computed column needs a name: write name={value}")
    names = [*map(repr, plain), *computed]
    schemas.check_unique(names)
    values = (col(v) if isinstance(v, str) else lit(v) for v in computed.values())
    return dict(zip(names, [*plain, *values], strict=True))


def _flags(option: str, given: Flags, count: int) -> list[bool]:
    flags = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(flags) != count or not all(isinstance(flag, bool) for flag in flags):
        raise ValueError(f"{option} must be True, False or a list of {count} such, not {given!r}")
    return list(map(bool, flags))


def _relation_of(frame: Frame, verb: str) -> Relation:
    if not isinstance(frame, Frame):
        raise TypeError(f"{verb} needs a Frame, not {type(frame).__name__}")
    return frame._relation


def _cast(source: Relation, schema: pa.Schema) -> Relation:
    columns = {
        f.name: Col(f.name) if source.schema.field(f.name) == f else Col(f.name).cast(f.type)
        for f in schema
    }
    return projected(source, columns)
