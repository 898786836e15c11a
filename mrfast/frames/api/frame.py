"""Frame: a lazy, resilient table of named Arrow columns."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec

import pyarrow as pa

from mrfast.api.actions import Plan
from mrfast.api.arguments import optional_partition_count, partition_count, record_count
from mrfast.api.dataset import Dataset
from mrfast.errors import printable
from mrfast.frames.api import display, grouping_sets, operations, reshaping, set_operations
from mrfast.frames.api import jobs as frame_jobs
from mrfast.frames.api.recipes import Build, Doubt, NewColumns, Recipe, derived, fixed, reading
from mrfast.frames.api.runs import SettledNode, glance, run
from mrfast.frames.api.writers import TableWriters, names_of
from mrfast.frames.compiled.layouts import DictLayout, PairLayout
from mrfast.frames.expressions.aggregates import Request, aggregated
from mrfast.frames.expressions.tree import Col, Expr, Literal, all_of, col, lit
from mrfast.frames.interchange import schemas
from mrfast.frames.interchange.columns import is_pandas, to_table
from mrfast.frames.interchange.schemas import SchemaLike
from mrfast.frames.kernels.arrow_codec import sort_orders
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.optimizer import rewrites
from mrfast.frames.relations import records, user_functions
from mrfast.frames.relations.basic import (
    Explode,
    Opaque,
    Relation,
    Scan,
    extended,
    projected,
)
from mrfast.frames.relations.join_columns import joined
from mrfast.frames.relations.joins import KINDS
from mrfast.frames.relations.ordering import Limit
from mrfast.frames.relations.repartitioning import Repartition
from mrfast.frames.relations.streams import row_count
from mrfast.frames.sources.file_source import FileSource
from mrfast.frames.sources.in_memory import InMemorySource
from mrfast.frames.sources.source import TableSource
from mrfast.frames.statistics.sampling import SampledRows
from mrfast.frames.suggestions import FOR_FRAMES, unknown_method
from mrfast.frames.windows.planning import qualified, with_windows
from mrfast.io.filesystems.locations import PathLike, locate
from mrfast.io.filesystems.remote_path import FileSystem
from mrfast.plan.explain import explain
from mrfast.plan.nodes import Node
from mrfast.runtime import jobs
from mrfast.runtime.engine import current_engine

ColumnLike = str | Expr
"""A column's name, or an expression."""
ColumnsLike = ColumnLike | Sequence[ColumnLike]
AggregateLike = tuple[ColumnsLike | None, str] | tuple[ColumnLike, str, float]
"""What to aggregate, the name of an aggregate function and, for a percentile, the fraction."""
Flags = bool | Sequence[bool]
P = ParamSpec("P")


def _writer(
    write: Callable[Concatenate[TableWriters, P], None],
) -> Callable[Concatenate[Frame, P], None]:
    """Makes a writer into a method of Frame, which calls it again if the schema widens."""

    @wraps(write)
    def method(frame: Frame, /, *args: P.args, **options: P.kwargs) -> None:
        run(frame._recipe, lambda *plan: write(TableWriters(*plan), *args, **options))

    return method


class Frame:
    """A lazy table. Its methods extend a plan, which an action such as `to_arrow` runs.

    Names and types are checked as the plan is built.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    @classmethod
    def scan(cls, source: TableSource) -> Frame:
        """The Frame of all the rows of a source."""
        return cls(reading(source) if isinstance(source, FileSource) else fixed(Scan(source)))

    @property
    def schema(self) -> pa.Schema:
        """The columns and their types. If inferred from a sample, a later action may widen it."""
        return self._recipe.relation.schema

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.schema.names)

    def __repr__(self) -> str:
        return printable(f"<Frame: {', '.join(f'{f.name} {f.type}' for f in self.schema)}>")

    def _repr_html_(self) -> str:
        """For notebooks: the columns, and rows only if the Frame is just a table in memory."""
        relation = self._recipe.relation
        if isinstance(relation, Scan) and isinstance(relation.source, InMemorySource):
            return self.preview(10)._repr_html_()
        note = "No job has been run. Call preview() or show() to see rows."
        return display.Preview(self.schema.empty_table(), None, note)._repr_html_()

    if not TYPE_CHECKING:  # A type checker would otherwise accept any attribute.

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(name)
            if name in self.columns:
                raise AttributeError(f"a Frame has no method {name!r}; write col({name!r})")
            raise unknown_method("a Frame", name, dir(self), FOR_FRAMES)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Frame cannot be used inside a function; join it, or use its to_arrow()")

    # Within a partition

    def select(self, *columns: ColumnsLike, **computed: object) -> Frame:
        """The named columns, then the computed ones.

        >>> from_arrow({"a": [1, 2], "b": [3, 4]}).select("b", c=col("a") * 2).head().to_pydict()
        {'b': [3, 4], 'c': [2, 4]}
        """
        select = partial(with_windows, projected, columns=_named(columns, computed))
        return self._then(select, NewColumns.IGNORED)

    def with_columns(self, **computed: object) -> Frame:
        """Adds or replaces columns. Each expression sees the Frame as it was."""
        return self._then(partial(with_windows, extended, columns=_named((), computed)))

    def drop(self, *names: str) -> Frame:
        """Removes the named columns."""
        return self._then(partial(operations.dropped, names=names))

    def rename(self, names: Mapping[str, str]) -> Frame:
        """Renames columns, given a mapping from old names to new."""
        return self._then(partial(operations.renamed, names=dict(names)))

    def filter(self, condition: ColumnLike, *more: ColumnLike) -> Frame:
        """The rows for which every condition is true, rather than false or null.

        >>> from_arrow({"a": [1, None, 3]}).filter(col("a") != 1).head().to_pydict()
        {'a': [3]}
        """
        return self._then(partial(qualified, predicate=all_of(_values([condition, *more]))))

    def explode(self, column: str, *, outer: bool = False) -> Frame:
        """A row for each item of a list column. With `outer`, a null for a list that has none.

        >>> from_arrow({"k": [1, 2], "v": [[5, 6], []]}).explode("v").head().to_pydict()
        {'k': [1, 1], 'v': [5, 6]}
        """
        return self._then(partial(Explode, name=column, outer=outer))

    def unpivot(self, *columns: str, name: str = "name", value: str = "value") -> Frame:
        """Turns each row into one for each of `columns`, with that column's name and its value.

        The other columns are repeated. Nulls are kept, and the order of rows is not.

        >>> from_arrow({"k": [1], "a": [5], "b": [6]}).unpivot("a", "b").head().to_pydict()
        {'k': [1, 1], 'name': ['a', 'b'], 'value': [5, 6]}
        """
        names = list(_named(columns, {}))
        return self._then(lambda source: reshaping.unpivoted(source, names, names, name, value))

    def sample(self, fraction: float, seed: int | None = None) -> Frame:
        """Keeps each row with probability `fraction`.

        One Frame always gives the same sample; so does one seed over the same partitions.
        """
        if not 0 <= fraction <= 1:
            raise ValueError(f"fraction must be from 0 to 1, not {fraction}")
        chosen = int.from_bytes(os.urandom(8)) if seed is None else seed
        return self._then(partial(SampledRows, fraction=fraction, seed=chosen), NewColumns.USED)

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
        node = SettledNode(self._recipe, rewrites.planned)
        return _typed(partial(user_functions.mapping_batches, node, function, format), schema)

    def union(self, *others: Frame) -> Frame:
        """Appends the rows of other Frames.

        Columns are matched by name, and get types that hold every value.
        """
        parts = [_recipe_of(frame, "union") for frame in (self, *others)]
        return Frame(derived(operations.united, parts, NewColumns.PASSED_ON))

    # Across partitions

    def group_by(self, *keys: ColumnsLike, **computed: object) -> GroupedFrame:
        """Groups rows by keys, for `agg` or `map_groups`.

        Nulls are one key. With no keys the whole Frame is one group, even if it is empty.
        """
        columns = _named(keys, computed)
        keyed = self._then(partial(operations.with_keys, keys=columns))
        return GroupedFrame(keyed._recipe, list(columns))

    def rollup(self, *keys: str) -> GroupingSets:
        """Groups by every prefix of the keys, for subtotals and a grand total.

        >>> sales = from_arrow({"sku": ["a", "b", "a"], "qty": [1, 2, 3]})
        >>> sales.rollup("sku").agg(total=("qty", "sum")).sort("sku").head().to_pydict()
        {'sku': [None, 'a', 'b'], 'total': [6, 4, 2]}
        """
        return self.grouping_sets(*grouping_sets.rollup(keys))

    def cube(self, *keys: str) -> GroupingSets:
        """Groups by every subset of the keys."""
        return self.grouping_sets(*grouping_sets.cube(keys))

    def grouping_sets(self, *sets: str | Sequence[str], keys: Sequence[str] = ()) -> GroupingSets:
        """Groups by each list of columns in turn. A key is null in the sets that leave it out.

        `keys` may name keys beforehand, to fix their order in the result.
        """
        grouping_sets.check_count(len(sets))
        names = [list(_named([some], {})) for some in (keys, *sets)]
        every_key = list(dict.fromkeys(name for some in names for name in some))
        return GroupingSets(self.group_by(every_key)._recipe, every_key, names[1:])

    def agg(self, **aggregates: AggregateLike) -> Frame:
        """The same as `group_by().agg(...)`."""
        return self.group_by().agg(**aggregates)

    def distinct(
        self,
        on: str | Sequence[str] | None = None,
        order_by: ColumnsLike | None = None,
        keep: str = "first",
    ) -> Frame:
        """One row for each value of the columns `on`, or of all.

        It is the "first" or the "last" by `order_by`, and then by input order. A row with a null in
        `order_by` is kept only if its key has no other row.

        >>> log = from_arrow({"id": [1, 1, 1], "at": [2, 3, None]})
        >>> log.distinct("id", order_by="at", keep="last").head().to_pydict()
        {'id': [1], 'at': [3]}
        """
        if keep not in ("first", "last"):
            raise ValueError(f"keep must be 'first' or 'last', not {keep!r}")
        keys = None if on is None else [on] if isinstance(on, str) else list(on)
        order = _values([] if order_by is None else [order_by])
        distinct = partial(operations.distinct, keys=keys, order_by=order, keep=keep)
        return self._then(distinct, NewColumns.USED if keys is None else NewColumns.PASSED_ON)

    def intersect(self, other: Frame, *, duplicates: bool = False) -> Frame:
        """The distinct rows that are in both Frames. Columns are matched as `union` does.

        Nulls are equal. With `duplicates`, a row comes as often as in the Frame that has fewer.
        """
        return self._compared(_recipe_of(other, "intersect"), True, duplicates)

    def subtract(self, other: Frame, *, duplicates: bool = False) -> Frame:
        """The distinct rows that are not in `other`. Columns are matched as `union` does.

        Nulls are equal. With `duplicates`, each row of `other` removes just one equal row.

        >>> stock, sold = from_arrow({"sku": [1, 1, 1, 2]}), from_arrow({"sku": [1, 2]})
        >>> stock.subtract(sold, duplicates=True).head().to_pydict()
        {'sku': [1, 1]}
        """
        return self._compared(_recipe_of(other, "subtract"), False, duplicates)

    def sort(
        self, *by: ColumnsLike, descending: Flags = False, nulls_last: Flags | None = None
    ) -> Frame:
        """A stable sort. Each option is one flag for all columns, or a list with one for each.

        By default a null is less than any value. NaN is greater than any number.

        >>> from_arrow({"a": [1, None, 2]}).sort("a", descending=True).head().to_pydict()
        {'a': [2, 1, None]}
        """
        if not (values := _values(by)):
            raise ValueError("sort needs at least one column")
        orders = sort_orders(descending, nulls_last, len(values))
        return self._then(partial(operations.ordered, values=values, orders=orders))

    def limit(self, count: int, offset: int = 0) -> Frame:
        """The first rows after `offset`. It reads, and sorts, no more than it must."""
        start = record_count(offset)
        return self._then(partial(Limit, start=start, stop=start + record_count(count)))

    def join(
        self,
        other: Frame,
        on: str | Sequence[str] | None = None,
        how: str = "inner",
        *,
        left_on: ColumnsLike | None = None,
        right_on: ColumnsLike | None = None,
        condition: Expr | None = None,
        suffix: str = "_right",
    ) -> Frame:
        """Joins with another Frame. `how` is inner, left, right, outer, semi, anti or cross.

        A null key matches nothing.

        The columns `on` appear once; with `left_on` and `right_on`, all columns are kept. Those
        of `other` whose names are taken get `suffix`. Rows match only if `condition`, which uses
        those names, is true as well.

        >>> prices = from_arrow({"sku": [1, 2], "price": [5, 7]})
        >>> from_arrow({"sku": [2, 3]}).join(prices, "sku", "left").sort("sku").head().to_pydict()
        {'sku': [2, 3], 'price': [7, None]}
        """
        if how not in (*KINDS, "cross"):
            raise ValueError(f"how must be one of {', '.join(KINDS)}, cross, not {how!r}")
        if on is not None and (left_on is not None or right_on is not None):
            raise ValueError("join takes either on, or left_on and right_on")
        both = [] if on is None else [on] if isinstance(on, str) else list(on)
        keys = [_values([both if given is None else given]) for given in (left_on, right_on)]
        if len(keys[0]) != len(keys[1]):
            raise ValueError("left_on and right_on must have as many keys as each other")
        if how == "cross" and keys[0]:
            raise ValueError("a cross join has no keys")
        if how != "cross" and not keys[0] and condition is None:
            raise ValueError("join needs keys or a condition, unless how='cross'")
        kind = "inner" if how == "cross" else how
        test = None if condition is None else lit(condition)

        def join(*sides: Relation) -> Relation:
            return joined(sides, keys, both, kind, test, suffix)

        # A new column on the left would take its name from one on the right.
        return Frame(derived(join, [self._recipe, _recipe_of(other, "join")], NewColumns.USED))

    def repartition(self, partitions: int | None = None, by: str | Sequence[str] = ()) -> Frame:
        """Shuffles the rows into so many partitions: evenly, or by the hash of the columns `by`.

        A writer makes a file of each partition, in each folder for which that has rows.
        """
        count, keys = optional_partition_count(partitions), names_of("by", by)
        if count is None and not keys:
            raise ValueError("repartition needs a number of partitions, or columns in by=")
        return self._then(partial(Repartition, partitions=count, keys=keys, shuffle=True))

    def coalesce(self, partitions: int) -> Frame:
        """Joins neighbouring partitions, without a shuffle, until there are at most so many.

        Rows keep their order. The steps since the last shuffle then run in as few tasks.
        """
        count = partition_count(partitions)
        return self._then(partial(Repartition, partitions=count, keys=(), shuffle=False))

    def cache(self) -> Frame:
        """A Frame that keeps these rows once an action has made them, for as long as it lives."""
        return self._then(operations.cached, NewColumns.USED)

    def checkpoint(self, path: PathLike, *, filesystem: FileSystem = None) -> Frame:
        """The same rows by way of a folder, which later runs reuse. See `Dataset.checkpoint`."""
        from mrfast.frames.api.checkpoints import checkpointed

        return Frame(checkpointed(self._recipe, locate(path, filesystem)))

    # As a Dataset

    def rows(self) -> Dataset[dict[str, Any]]:
        """A Dataset with a dict for each row."""
        node = SettledNode(self._recipe, rewrites.planned)
        return Dataset(records.as_records(node, self._recipe.relation.schema, "rows", DictLayout()))

    def pairs(self, key: ColumnsLike, value: ColumnsLike) -> Dataset[tuple[Any, Any]]:
        """Each row as a (key, value) pair. A list of columns gives a tuple.

        >>> from_arrow({"a": [1], "b": [2], "c": [3]}).pairs("a", ["b", "c"]).collect()
        [(1, (2, 3))]
        """
        widths = [None if isinstance(part, ColumnLike) else len(part) for part in (key, value)]
        columns = {str(place): part for place, part in enumerate(_values([key, value]))}
        chosen = self._then(partial(projected, columns=columns), NewColumns.IGNORED)
        node = SettledNode(chosen._recipe, rewrites.planned)
        schema = chosen._recipe.relation.schema
        return Dataset(records.as_records(node, schema, "pairs", PairLayout(widths)))

    # Actions

    def explain(self) -> str:
        """The steps of the plan, after its rewrites. No job is run."""
        compiles = current_engine().settings.tuning.compile
        return Plan(explain(rewrites.planned(self._recipe.relation), compiles))

    def estimated_rows(self) -> float:
        """A rough guess at the number of rows, from the sizes of its inputs. No job is run."""
        return rewrites.estimated_rows(self._recipe.relation)

    def count(self) -> int:
        """The number of rows."""
        nothing = self.select()._recipe
        return sum(run(nothing, lambda node, _: jobs.summarise(node, "count", row_count)))

    def head(self, count: int = 10) -> pa.Table:
        """The first rows."""
        return self.limit(count)._table("head")

    def preview(self, count: int = 20, width: int | None = 40) -> display.Preview:
        """The first rows, as an object that prints as a table, and that a notebook shows as HTML.

        Each cell is cut to `width` characters, unless that is None.
        """
        if width is not None and width < 4:
            raise ValueError(f"width must be None or at least 4, not {width}")
        rows = glance(self._recipe, record_count(count) + 1, partial(_collected, "preview"))
        note = f"Only the first {count:,} rows are shown." if len(rows) > count else ""
        return display.Preview(rows.slice(0, count), width, note)

    def show(self, count: int = 20, width: int | None = 40) -> None:
        """Prints `preview(count, width)`.

        >>> from_arrow({"sku": ["a", None], "qty": [1, 20]}).show()
        sku       qty
        string  int64
        ------  -----
        a           1
        null       20
        """
        print(self.preview(count, width))

    def describe(self) -> Frame:
        """Runs one job, for a row about each column: type, count, nulls, mean, stddev, min, max."""

        def totals(source: Relation) -> Relation:
            return aggregated(source, [], display.summary_requests(source.schema))

        table = self._then(totals, NewColumns.USED)._table("describe")
        return from_arrow(display.summary(self.schema, table))

    def to_arrow(self) -> pa.Table:
        """Runs the plan, and returns all the rows as a pyarrow.Table."""
        return self._table("to_arrow")

    def to_pandas(self, **options: Any) -> Any:
        """Runs the plan, and returns a DataFrame. Options go to pyarrow.Table.to_pandas.

        Integer columns with nulls get pandas' nullable types, since floats would round them.
        """
        from mrfast.frames.interchange.pandas_frames import to_pandas

        return to_pandas(self._table("to_pandas"), **options)

    write_parquet = _writer(TableWriters.write_parquet)
    write_orc = _writer(TableWriters.write_orc)
    write_csv = _writer(TableWriters.write_csv)
    write_json = _writer(TableWriters.write_json)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Runs the job, then streams its result, which need not fit in memory."""

        def stream(node: Node, schema: pa.Schema) -> pa.RecordBatchReader:
            batches = frame_jobs.batches(node, "stream", kept=False)
            return pa.RecordBatchReader.from_batches(schema, batches)

        return run(self._recipe, stream).__arrow_c_stream__(requested_schema)

    def _table(self, action: str) -> pa.Table:
        return run(self._recipe, partial(_collected, action))

    def _compared(self, other: Recipe, in_right: bool, duplicates: bool) -> Frame:
        build = partial(set_operations.compared, in_right=in_right, duplicates=duplicates)
        return Frame(derived(build, [self._recipe, other], NewColumns.USED))

    def _then(self, build: Build, new_columns: NewColumns = NewColumns.PASSED_ON) -> Frame:
        return Frame(derived(build, [self._recipe], new_columns))


class GroupedFrame:
    """What `Frame.group_by` returns."""

    def __init__(self, recipe: Recipe, keys: Sequence[str]) -> None:
        self._recipe, self._keys = recipe, keys

    def agg(self, **aggregates: AggregateLike) -> Frame:
        """A row for each group: its keys, then each `name=(column or expression, how)`.

        `how` is sum, count, min, max, mean, stddev, variance, median, count_distinct, sum_distinct,
        mean_distinct, approx_count_distinct, collect_set, first_valid, last_valid, first, last or
        list. All but the last three ignore nulls. `(None, "count")` counts rows.

        min_by, max_by, corr, covariance and covariance_pop take two columns, as in
        `(["sku", "price"], "max_by")`, and count_distinct takes any number. percentile,
        percentile_disc and approx_percentile take a fraction: `("price", "percentile", 0.9)`.

        >>> sales = from_arrow({"sku": ["a", "b", "a"], "qty": [1, 2, 3]})
        >>> sales.group_by("sku").agg(total=("qty", "sum")).sort("sku").head().to_pydict()
        {'sku': ['a', 'b'], 'total': [4, 2]}
        """
        build = partial(aggregated, keys=self._keys, requests=_requests(aggregates))
        return Frame(self._recipe)._then(build, NewColumns.IGNORED)

    def pivot(self, column: str, values: Iterable[object] | None = None) -> PivotedFrame:
        """Makes `agg` give a column for each of the `values` of a column.

        A dict gives each a name. Without `values`, a job is run at once to find them all.

        >>> sales = from_arrow({"sku": ["a", "a", "b"], "day": [1, 2, 1], "qty": [5, 6, 7]})
        >>> by_day = sales.group_by("sku").pivot("day").agg(total=("qty", "sum"))
        >>> by_day.sort("sku").head().to_pydict()
        {'sku': ['a', 'b'], '1': [5, 7], '2': [6, None]}
        """
        if values is None:
            found = Frame(self._recipe).select(column).distinct()._then(operations.sorted_as_it_is)
            values = found.head(reshaping.MOST_PIVOT_VALUES + 1).column(0)
        return PivotedFrame(self._recipe, self._keys, column, reshaping.labelled(values))

    def map_groups(
        self,
        function: Callable[[Any], Any],
        schema: SchemaLike | None = None,
        *,
        format: str = "arrow",
    ) -> Frame:
        """As `Frame.map_batches`, with all the rows of one group at a time, in input order."""

        def lower(result: pa.Schema | None, relation: Relation) -> Node:
            node, codec = rewrites.planned(relation), RowCodec(relation.schema, self._keys)
            return user_functions.mapping_groups(node, codec, function, format, result)

        return _typed(lambda result: SettledNode(self._recipe, partial(lower, result)), schema)


class PivotedFrame:
    """What `GroupedFrame.pivot` returns."""

    def __init__(
        self, recipe: Recipe, keys: Sequence[str], column: str, values: Mapping[str, Literal]
    ) -> None:
        self._recipe = recipe
        self._build = partial(reshaping.pivoted, keys=keys, column=column, values=values)

    def agg(self, **aggregates: AggregateLike) -> Frame:
        """As `GroupedFrame.agg`. A column is named `value` or, with several, `value_name`."""
        build = partial(self._build, requests=_requests(aggregates))
        return Frame(self._recipe)._then(build, NewColumns.IGNORED)


class GroupingSets:
    """What `Frame.rollup`, `Frame.cube` and `Frame.grouping_sets` return."""

    def __init__(self, recipe: Recipe, keys: Sequence[str], sets: grouping_sets.Sets) -> None:
        self._recipe = recipe
        self._build = partial(grouping_sets.aggregated_by_sets, keys=keys, sets=sets)

    def agg(self, **aggregates: AggregateLike) -> Frame:
        """As `GroupedFrame.agg`, with the groups of every set.

        `(key, "grouping")` is 1 where the key was left out, and 0 elsewhere. A list of keys gives
        a bit for each, the first being the highest.
        """
        build = partial(self._build, requests=_requests(aggregates))
        return Frame(self._recipe)._then(build, NewColumns.IGNORED)


def from_arrow(data: Any) -> Frame:
    """A Frame of a dict of columns, or of anything with `__arrow_c_stream__`.

    A table is used as it is. A stream is read at once, and spooled to disk if it is large.
    """
    if isinstance(data, Frame):
        return data
    if isinstance(data, Mapping | pa.RecordBatch) or is_pandas(data):
        data = to_table(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "from_arrow needs a dict of columns or an object with __arrow_c_stream__, "
            f"not {type(data).__name__}"
        )
    engine = current_engine()
    if isinstance(data, pa.Table):
        return Frame.scan(InMemorySource(data.to_reader(), math.inf, engine.temp_dir))
    reader = pa.RecordBatchReader.from_stream(data)
    return Frame.scan(InMemorySource(reader, engine.memory // 8, engine.temp_dir))


def _collected(action: str, node: Node, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches(frame_jobs.batches(node, action, kept=True), schema)


def from_records(node: Node, schema: SchemaLike | None) -> Frame:
    """What `Dataset.to_frame` returns."""
    return _typed(partial(records.tabulating, node), schema)


def composed(
    build: Callable[..., Frame],
    frames: Sequence[Frame],
    new_columns: NewColumns,
    doubt: Callable[[Exception], Doubt],
) -> Frame:
    """The Frame that `build` makes of these. It is called again if one of their schemas widens."""

    def relation(*sources: Relation) -> Relation:
        return build(*(Frame(fixed(source)) for source in sources))._recipe.relation

    return Frame(derived(relation, [frame._recipe for frame in frames], new_columns, doubt))


def combined(build: Build, *frames: Frame) -> Frame:
    """The Frame of the relation that `build` makes from these Frames' relations."""
    return Frame(derived(build, [frame._recipe for frame in frames], NewColumns.USED))


def _typed(make: Callable[[pa.Schema | None], Node], given: SchemaLike | None) -> Frame:
    """The Frame of a node that runs user code.

    Without a schema, the node is run to find one. Its rows are cached, so the code runs only once.
    """
    if given is not None:
        schema = schemas.plain_schema(given)
        return Frame(fixed(Opaque(make(schema), schema)))
    node = make(None)
    node.cached = True
    found = jobs.summarise(node, "find schema", user_functions.schemas_of)
    if not any(found):
        raise ValueError("there are no rows to take a schema from; pass schema=")
    schema = schemas.common_schema([schema for some in found for schema in some])
    return Frame(fixed(Opaque(user_functions.conforming(node, schema), schema)))


def _value(given: object) -> Expr:
    if not isinstance(given, ColumnLike):
        raise TypeError(f"expected a column's name or an expression, not {type(given).__name__}")
    return col(given) if isinstance(given, str) else given


def _values(given: Iterable[ColumnsLike]) -> list[Expr]:
    return [
        _value(v) for some in given for v in (some if isinstance(some, list | tuple) else [some])
    ]


def _named(columns: Iterable[ColumnsLike], computed: Mapping[str, object]) -> dict[str, Expr]:
    plain = _values(columns)
    for value in plain:
        if not isinstance(value, Col):
            raise TypeError(f"a computed column needs a name: write name={value}")
    names = [*map(repr, plain), *computed]
    schemas.check_unique(names)
    values = (col(v) if isinstance(v, str) else lit(v) for v in computed.values())
    return dict(zip(names, [*plain, *values], strict=True))


def _requests(aggregates: Mapping[str, AggregateLike]) -> dict[str, Request]:
    requests = {}
    for name, aggregate in aggregates.items():
        if not isinstance(aggregate, tuple | list) or len(aggregate) not in (2, 3):
            raise TypeError(f"write an aggregate as {name}=(column, how), not {aggregate!r}")
        given, how, *constants = aggregate
        values = [*_values([] if given is None else [given]), *map(lit, constants)]
        requests[name] = Request(values[0] if values else None, how, values[1:])
    return requests


def _recipe_of(frame: Frame, verb: str) -> Recipe:
    if not isinstance(frame, Frame):
        raise TypeError(f"{verb} needs a Frame, not {type(frame).__name__}")
    return frame._recipe
