"""The operations of a Frame's plan, and those among them that shuffle nothing.

A relation knows its schema, what the rewrites may do to it, and how to become plan nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.context import task
from mrfast.frames.expressions.functions import as_mask
from mrfast.frames.expressions.tree import Col, Expr, Logic, all_of, operands
from mrfast.frames.interchange import schemas
from mrfast.frames.operators.batches import record_batch, resized, working_bytes
from mrfast.frames.relations.sizing import ComputedBytes, bounded, exploded_bytes, in_growing_steps
from mrfast.frames.relations.streams import Tables, table_step
from mrfast.frames.sources.source import TableSource
from mrfast.plan import nodes
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.streams import Stream

Batches = Iterable[pa.RecordBatch]
KeyLists = frozenset[tuple[str, ...]]

_ROWS_IF_UNKNOWN = 100_000
_FEW_ROWS = 0.125


class Pushdown(NamedTuple):
    relation: Relation
    below: Sequence[Sequence[Expr]]
    """The predicates for each input."""
    above: Sequence[Expr]


class Relation:
    inputs: Sequence[Relation] = ()
    schema: pa.Schema
    keyed_by: KeyLists = frozenset()
    """If its flow has a layout, then that is by the hash of any of these lists of columns."""
    is_selective = False
    """Whether it may be far smaller than its flow's estimate."""
    cheap_to_sample = False
    """Whether some of its columns can be computed twice, quickly and without harm."""

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        """The columns of each input that it takes to give these."""
        return [source.schema.names for source in self.inputs]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        """The same on other inputs. It gives at least the columns that are wanted."""
        raise NotImplementedError

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        """Where harmless predicates on its rows are best tested."""
        return Pushdown(self, [[] for _ in self.inputs], predicates)

    def with_limit(self, count: int) -> Relation:
        """The same, given that only so many rows will be read."""
        return self

    def lower(self, *parents: Node) -> Node:
        raise NotImplementedError

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return max(of_inputs, default=_ROWS_IF_UNKNOWN)

    def among(self, wanted: Collection[str]) -> list[str]:
        return [name for name in self.schema.names if name in wanted]

    def _reads_rows_of(self, source: Relation) -> None:
        self.inputs, self.is_selective = (source,), source.is_selective
        self.cheap_to_sample = source.cheap_to_sample


def keys_within(keyed_by: KeyLists, names: Collection[str]) -> KeyLists:
    return frozenset(keys for keys in keyed_by if all(key in names for key in keys))


def split_by(
    predicates: Iterable[Expr], passes: Callable[[Expr], bool]
) -> tuple[list[Expr], list[Expr]]:
    passing: list[Expr] = []
    others: list[Expr] = []
    for predicate in predicates:
        (passing if passes(predicate) else others).append(predicate)
    return passing, others


class Scan(Relation):
    def __init__(
        self, source: TableSource, names: Sequence[str] | None = None, hints: Sequence[Expr] = ()
    ) -> None:
        self.source, self.hints, self.cheap_to_sample = source, hints, source.columnar
        whole = schemas.plain_schema(source.schema)
        self.schema = whole if names is None else schemas.narrowed(whole, names)

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Scan(self.source, self.among(wanted), self.hints)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        return Pushdown(Scan(self.source, self.schema.names, predicates), [], predicates)

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return self.source.estimated_rows()

    def lower(self, *parents: Node) -> Node:
        return ScanNode(self)


class ScanNode(Node):
    stream_type, native = Tables, True

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        where = f" where {all_of(scan.hints)}" if scan.hints else ""
        self.label = f"{scan.source.label} columns({', '.join(scan.schema.names)}){where}"

    def input_names(self) -> Iterable[str]:
        return self.scan.source.input_names()

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        scan = self.scan
        read, parts, nbytes = scan.source.scan(runner, scan.schema.names, scan.hints)
        return Flow(partial(_read, read, scan.schema), parts, Tables, nbytes, (scan.source.label,))


def _read(read: Callable[[Any], Batches], schema: pa.Schema, part: Any) -> Stream:
    def batches() -> Iterator[pa.RecordBatch]:
        metrics = task().metrics
        for batch in read(part):
            metrics.records_in += len(batch)
            metrics.bytes_in += batch.nbytes
            yield schemas.conformed(batch, schema)

    return Tables(resized(batches()))


class Opaque(Relation):
    """A node that the rewrites cannot see into, such as a cached one."""

    def __init__(self, node: Node, schema: pa.Schema, keyed_by: KeyLists = frozenset()) -> None:
        self.node, self.schema, self.keyed_by = node, schema, keyed_by

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return self

    def lower(self, *parents: Node) -> Node:
        return self.node


class Shared(Relation):
    """Rows that several parts of a plan read. Each job computes them once, and then drops them."""

    def __init__(self, relation: Relation) -> None:
        self.relation, self.schema, self.keyed_by = relation, relation.schema, relation.keyed_by

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return self

    def lower(self, *parents: Node) -> Node:
        return caching(parents[0])


def caching(parent: Node) -> Node:
    """A node whose rows the engine keeps for as long as the node lives."""
    node = Apply(parent, table_step("", iter))
    node.cached = True
    return node


class Project(Relation):
    def __init__(self, source: Relation, columns: Mapping[str, Expr]) -> None:
        self._reads_rows_of(source)
        self.columns = columns
        self.schema = pa.schema([(name, e.type_in(source.schema)) for name, e in columns.items()])
        self._native = all(expression.is_native() for expression in columns.values())
        self.cheap_to_sample &= self._native
        copies = [(e.name, name) for name, e in columns.items() if isinstance(e, Col)]
        for renamed in (dict(copies), dict(reversed(copies))):
            kept = keys_within(source.keyed_by, renamed)
            self.keyed_by |= {tuple(renamed[key] for key in keys) for keys in kept}

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{needed for name in wanted for needed in self.columns[name].columns()}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return projected(inputs[0], {name: self.columns[name] for name in self.among(wanted)})

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        # A column that is computed would be computed twice, once for each time that it is named.
        copied = {name for name, value in self.columns.items() if not value.args}
        below, above = split_by(predicates, lambda predicate: predicate.columns() <= copied)
        return Pushdown(self, [[predicate.substitute(self.columns) for predicate in below]], above)

    def with_limit(self, count: int) -> Relation:
        source = self.inputs[0]
        return (
            self if isinstance(source, Project) else Project(source.with_limit(count), self.columns)
        )

    def lower(self, *parents: Node) -> Node:
        shown = (n if repr(e) == n else f"{n}={e}" for n, e in self.columns.items())
        run = partial(_projected, list(self.columns.values()), self.inputs[0].schema, self.schema)
        label = f"select({', '.join(shown)})"
        return Apply(parents[0], table_step(label, run, native=self._native))


def projected(source: Relation, columns: Mapping[str, Expr]) -> Relation:
    """As Project, leaving out steps that only copy columns."""
    if not all(isinstance(value, Col) for value in columns.values()):
        return Project(source, columns)
    names = [repr(value) for value in columns.values()]
    if names == list(columns) == source.schema.names:
        return source
    if isinstance(source, Project) and len(set(names)) == len(names):
        schemas.check_names(names, source.schema)
        merged = {name: source.columns[old] for name, old in zip(columns, names, strict=True)}
        return Project(source.inputs[0], merged)
    return Project(source, columns)


def selected(source: Relation, names: Iterable[str]) -> Relation:
    return projected(source, {name: Col(name) for name in names})


def extended(source: Relation, columns: Mapping[str, Expr]) -> Relation:
    return projected(source, {name: Col(name) for name in source.schema.names} | dict(columns))


def _projected(
    columns: Sequence[Expr], source: pa.Schema, schema: pa.Schema, batches: Batches
) -> Batches:
    compute = partial(_computed, columns, schema)
    if all(isinstance(column, Col) for column in columns):
        return map(compute, batches)
    pieces = _bounded(batches, ComputedBytes(columns, schema.types, source))
    is_native = all(column.is_native() for column in columns)
    return map(compute, pieces) if is_native else in_growing_steps(compute, pieces)


def _bounded(batches: Batches, cost: Callable[[pa.RecordBatch], float]) -> Batches:
    return (piece for batch in batches for piece in bounded(batch, cost))


def _computed(columns: Sequence[Expr], schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    return record_batch([column.array(batch) for column in columns], schema, len(batch))


class TableFilter(Relation):
    """Gives only `names`, so that a column that is merely tested is never copied."""

    def __init__(
        self, source: Relation, predicate: Expr, names: Sequence[str] | None = None
    ) -> None:
        check_condition(predicate, source.schema)
        self._reads_rows_of(source)
        self.predicate, self.is_selective = predicate, True
        self.schema = source.schema if names is None else schemas.narrowed(source.schema, names)
        self.keyed_by = keys_within(source.keyed_by, self.schema.names)
        self.cheap_to_sample &= predicate.is_native()

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [self.predicate.columns().union(wanted)]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return TableFilter(inputs[0], self.predicate, self.among(wanted))

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        source, terms = self.inputs[0], operands("and", self.predicate)
        harmless, others = split_by(terms, lambda term: term.is_harmless(source.schema))
        rest = TableFilter(source, all_of(others)) if others else _Unchanged(source)
        return Pushdown(rest, [[*harmless, *predicates]], [])

    def lower(self, *parents: Node) -> Node:
        run = partial(_filtered, self.predicate, self.inputs[0].schema, self.schema)
        label = f"filter({self.predicate})"
        return Apply(parents[0], table_step(label, run, native=self.predicate.is_native()))


class _Unchanged(Relation):
    def __init__(self, source: Relation) -> None:
        self.inputs, self.schema = (source,), source.schema

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return inputs[0]


def check_condition(predicate: Expr, schema: pa.Schema) -> None:
    kind = predicate.type_in(schema)
    if not (types.is_boolean(kind) or types.is_null(kind)):
        raise TypeError(f"a condition must be boolean, and {predicate} is {kind}")


def mask_of(predicate: Expr, batch: pa.RecordBatch) -> pa.Array:
    return as_mask(predicate.array(batch))


def _filtered(predicate: Expr, source: pa.Schema, schema: pa.Schema, batches: Batches) -> Batches:
    """Once few rows are left, the others are dropped before any more conditions are tested."""
    chain, given = Logic("and", (predicate,)), schema.names
    needed = [
        sorted(set(given).union(*(later.columns() for later in chain.args[place:])))
        for place in range(len(chain.args))
    ]
    for batch in _bounded(batches, ComputedBytes([predicate], [pa.bool_()], source)):
        mask = mask_of(chain.args[0], batch)
        for condition, names in zip(chain.args[1:], needed[1:], strict=True):
            if mask.true_count < _FEW_ROWS * len(batch):
                if not mask.true_count:
                    break
                batch = _passing(batch.select(names), mask)
                mask = mask_of(condition, batch)
            else:
                mask = chain.step(mask, condition, batch)
        if mask.true_count:
            yield _passing(batch.select(given), mask)


def _passing(batch: pa.RecordBatch, mask: pa.Array) -> pa.RecordBatch:
    if (passed := mask.true_count) == len(batch):
        return batch
    return batch.filter(mask) if batch.num_columns else record_batch([], batch.schema, passed)


class Explode(Relation):
    """A row for each item of a list. If `outer`, a null for a list that has none."""

    def __init__(self, source: Relation, name: str, outer: bool) -> None:
        schemas.check_names([name], source.schema)
        self.inputs, self.name, self.outer = (source,), name, outer
        place = source.schema.get_field_index(name)
        kind = source.schema.types[place]
        if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            raise TypeError(f"explode needs a list, and column {name!r} is {kind}")
        self.schema = source.schema.set(place, pa.field(name, kind.field(0).type))
        self.keyed_by, self.is_selective = source.keyed_by, source.is_selective

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{self.name, *wanted}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Explode(inputs[0], self.name, self.outer)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        below, above = split_by(predicates, lambda predicate: self.name not in predicate.columns())
        return Pushdown(self, [below], above)

    def lower(self, *parents: Node) -> Node:
        run = partial(_exploded, self.name, self.outer, self.schema)
        return Apply(parents[0], table_step(f"explode({self.name})", run))


def _exploded(name: str, outer: bool, schema: pa.Schema, batches: Batches) -> Batches:
    for batch in _bounded(batches, partial(exploded_bytes, name)):
        lists, others = batch.column(name), batch.drop_columns([name])
        lengths = pc.list_value_length(lists).fill_null(0).cast(pa.int64())
        items = lists.flatten()
        if outer and (empty := pc.equal(lengths, 0)).true_count:
            lengths = pc.max_element_wise(lengths, 1)
            real = pc.invert(empty).take(_parents(lengths))
            places = pc.subtract(pc.cumulative_sum(real.cast(pa.int64())), 1)
            items = items.take(pc.if_else(real, places, None))
        parents = _parents(lengths) if others.num_columns else None
        step = max(1, working_bytes() // (16 + others.nbytes // max(1, len(batch))))
        for start in range(0, len(items), step):
            some = items.slice(start, step)
            rows = None if parents is None else others.take(parents.slice(start, step))
            columns = [some if n == name else rows.column(n) for n in schema.names]  # type: ignore[union-attr]
            yield record_batch(columns, schema, len(some))


def _parents(lengths: pa.Array) -> pa.Array:
    """Each row's number, as many times as its length."""
    offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(lengths)])
    lists = pa.LargeListArray.from_arrays(offsets, pa.nulls(offsets[-1].as_py()))
    return pc.list_parent_indices(lists)


class Expand(Relation):
    """Each row in several variants: a variant is the columns that it keeps; the others are null.

    Column `tag` numbers the variants.
    """

    def __init__(self, source: Relation, variants: Sequence[Collection[str]], tag: str) -> None:
        self.inputs, self.variants, self.tag = (source,), variants, tag
        self.schema = source.schema.append(pa.field(tag, pa.int32()))
        self.keyed_by = keys_within(source.keyed_by, set.intersection(*map(set, variants)))

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [set(wanted) - {self.tag}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Expand(inputs[0], self.variants, self.tag)

    def lower(self, *parents: Node) -> Node:
        run = partial(_expanded, self.variants, self.schema)
        return Apply(parents[0], table_step(f"expand({len(self.variants)} variants)", run))


def _expanded(variants: Sequence[Collection[str]], schema: pa.Schema, batches: Batches) -> Batches:
    for batch in batches:
        rows = len(batch)
        for number, kept in enumerate(variants):
            columns = [
                batch.column(f.name) if f.name in kept else pa.nulls(rows, f.type)
                for f in batch.schema
            ]
            tags = pa.repeat(pa.scalar(number, pa.int32()), rows)
            yield record_batch([*columns, tags], schema, rows)


class UnionAll(Relation):
    """Its inputs have one schema."""

    def __init__(self, inputs: Sequence[Relation]) -> None:
        self.inputs = [r for i in inputs for r in (i.inputs if isinstance(i, UnionAll) else [i])]
        self.schema = inputs[0].schema
        self.is_selective = any(source.is_selective for source in inputs)
        self.cheap_to_sample = all(source.cheap_to_sample for source in inputs)

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [wanted for _ in self.inputs]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return UnionAll(inputs)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        return Pushdown(self, [predicates for _ in self.inputs], [])

    def lower(self, *parents: Node) -> Node:
        return TableUnion(parents)


class TableUnion(nodes.Union):
    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        """Any of the flows may have been stored."""
        alike = (replace(flow.then(table_step("", iter)), depth=flow.depth) for flow in flows)
        return super().expand(runner, *alike)
