"""Relations: the operations of a Frame's logical plan. This file has those that need no shuffle.

To add an operation, subclass Relation. Set `inputs` and `schema`, and write `with_inputs` and
`lower`. The other members have safe defaults; override them to let the optimizer do more.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, count
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.context import task
from mrfast.frames.compiled.explaining import refusal_of
from mrfast.frames.expressions.analysis import (
    columns_in,
    is_harmless,
    is_native,
    substitute,
    type_in,
)
from mrfast.frames.expressions.binding import bound
from mrfast.frames.expressions.evaluation import evaluate_all
from mrfast.frames.expressions.functions import as_mask
from mrfast.frames.expressions.graph import Expressions
from mrfast.frames.expressions.tree import Col, Expr, all_of, operands
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.gather import true_rows
from mrfast.frames.operators.batches import (
    narrowed,
    record_batch,
    resized,
    size_of,
    taken_rows,
    working_bytes,
)
from mrfast.frames.operators.lazy import LazyBatch, RowTest, decoded
from mrfast.frames.relations.assignments import Assignment, assign, without_unused
from mrfast.frames.relations.sizing import ComputedBytes, bounded, exploded_bytes
from mrfast.frames.relations.streams import LazyTables, Tables, table_step
from mrfast.frames.relations.wording import defined, input_meanings, is_internal, reworded, worded
from mrfast.frames.sources.source import TableSource
from mrfast.plan import nodes
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Apply, Demand, Node
from mrfast.plan.storing import store
from mrfast.plan.streams import Stream

Batches = Iterable[pa.RecordBatch]
KeyLists = frozenset[tuple[str, ...]]

_ROWS_IF_UNKNOWN = 100_000
_FEW_ROWS = 0.125


class Pushdown(NamedTuple):
    """How a relation takes part in predicate pushdown."""

    below: Sequence[Sequence[Expr]]
    """The predicates that each input must apply."""
    rebuild: Callable[..., Relation]
    """Takes the filtered inputs. Returns the relation on them, with the other predicates."""


class Relation:
    """One immutable operation of a plan. Several others may read it, so a plan is a graph."""

    inputs: Sequence[Relation] = ()
    schema: pa.Schema
    keyed_by: KeyLists = frozenset()
    """The column lists by which the output is hash-partitioned, if it was shuffled at all.

    A join or an aggregate on one of them needs no further shuffle.
    """
    predicates: Sequence[Expr] = ()
    """The conditions by which it drops rows, for estimating its size."""
    is_selective = False
    """Whether the output may be far smaller than the input's size suggests."""
    is_costly = False
    """Whether this operation costs more than storing its output and reading that back."""
    cheap_to_sample = False
    """Whether a sort may compute its key columns a second time, in order to sample them."""

    @property
    def parents(self) -> Sequence[Relation]:
        """Its inputs, under the name by which `upstream_first` walks any graph."""
        return self.inputs

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        """The columns that it must read from each input to produce the `wanted` ones."""
        return [source.schema.names for source in self.inputs]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        """The same operation on other inputs. It produces at least the `wanted` columns."""
        raise NotImplementedError

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        """Decides where to test predicates on its output. None of them can fail."""
        return self._pushing([[] for _ in self.inputs], predicates)

    def origins_of(self, name: str) -> Sequence[tuple[int, str]]:
        """The inputs, by number, and their columns, to which a key filter on a column can move."""
        return ()

    def with_limit(self, count: int) -> Relation:
        """The same relation, given that only its first `count` rows will be read."""
        return self

    def lower(self, *parents: Node) -> Node:
        """The plan node that computes it, given the nodes of its inputs."""
        raise NotImplementedError

    def definitions(self) -> Iterable[Mapping[str, object]]:
        """For labels: the columns that it adds, in rounds, and what each is computed from."""
        return ()

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        """Roughly how many rows it has, leaving its `predicates` aside."""
        return max(of_inputs, default=_ROWS_IF_UNKNOWN)

    def on(self, inputs: Sequence[Relation]) -> Relation:
        """The same operation, with all its columns, on inputs that may be new."""
        unchanged = list(inputs) == list(self.inputs)
        return self if unchanged else self.with_inputs(inputs, set(self.schema.names))

    def among(self, wanted: Collection[str]) -> list[str]:
        """Those of its columns that are wanted, in its own order."""
        wanted = set(wanted)
        return [name for name in self.schema.names if name in wanted]

    def _pushing(self, below: Sequence[Sequence[Expr]], above: Sequence[Expr]) -> Pushdown:
        return Pushdown(below, lambda *inputs: filtered(self.on(inputs), above))


class Planned(Node):
    """The node of a relation that is planned as the job runs, by `expand(runner, *flows)`."""

    stream_type = Tables

    def __init__(
        self,
        parents: Sequence[Node],
        label: str,
        expand: Callable[..., Flow],
        demand: Demand = Demand.ALL,
    ) -> None:
        self.parents, self.label, self._expand, self.demand = parents, label, expand, demand

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return self._expand(runner, *flows)


def keys_within(keyed_by: KeyLists, names: Collection[str]) -> KeyLists:
    """The key lists that use only these columns."""
    return frozenset(keys for keys in keyed_by if all(key in names for key in keys))


def spare_names(*taken: str) -> Iterator[str]:
    """Unused names, for columns that exist only inside a plan."""
    return (name for number in count(1) if (name := f"#{number}") not in taken)


def split_by(
    predicates: Iterable[Expr], passes: Callable[[Expr], bool]
) -> tuple[list[Expr], list[Expr]]:
    """The predicates that pass a test, and the others."""
    passing: list[Expr] = []
    others: list[Expr] = []
    for predicate in predicates:
        (passing if passes(predicate) else others).append(predicate)
    return passing, others


class Scan(Relation):
    """Reads a source. It may skip files and row groups in which no row passes the `hints`."""

    def __init__(
        self, source: TableSource, names: Sequence[str] | None = None, hints: Sequence[Expr] = ()
    ) -> None:
        self.source, self.hints, self.cheap_to_sample = source, hints, source.columnar
        whole = source.schema
        self.schema = schemas.plain_schema(whole if names is None else narrowed(whole, names))

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Scan(self.source, self.among(wanted), self.hints)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        scan = copy.copy(self)
        scan.hints = predicates
        return scan._pushing([], predicates)

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return self.source.estimated_rows()

    def lower(self, *parents: Node) -> Node:
        return ScanNode(self)


class ScanNode(Node):
    """The plan node of a Scan."""

    stream_type = Tables

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        where = f" where {all_of(scan.hints)}" if scan.hints else ""
        self.label = f"{scan.source.label} columns({', '.join(scan.schema.names)}){where}"

    def input_names(self) -> Iterable[str]:
        return self.scan.source.input_names()

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        scan = self.scan
        read, parts, nbytes, is_lazy = scan.source.scan(runner, scan.schema.names, scan.hints)
        source = partial(_read, read, scan.schema, is_lazy)
        return Flow.reading(source, parts, Tables, nbytes, scan.source.label)


def _read(
    read: Callable[[Any], Iterable[pa.RecordBatch | LazyBatch]],
    schema: pa.Schema,
    is_lazy: bool,
    part: Any,
) -> Stream:
    def batches() -> Iterator[pa.RecordBatch | LazyBatch]:
        metrics = task().metrics
        for batch in read(part):
            metrics.records_in += len(batch)
            metrics.bytes_in += batch.nbytes if isinstance(batch, LazyBatch) else size_of(batch)
            if isinstance(batch, LazyBatch) and batch.schema.equals(schema):
                yield batch
            else:
                yield from (schemas.conformed(piece, schema) for piece in decoded([batch]))

    return LazyTables(batches(), (), schema) if is_lazy else Tables(resized(batches()))


class Opaque(Relation):
    """A plan node that the optimizer cannot see into, such as a cache or a user's function."""

    def __init__(self, node: Node, schema: pa.Schema, keyed_by: KeyLists = frozenset()) -> None:
        self.node, self.schema, self.keyed_by = node, schema, keyed_by
        self.is_costly = node.calls_user_code

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return self

    def lower(self, *parents: Node) -> Node:
        return self.node


class Shared(Relation):
    """Stores rows that several parts of a plan read, so that each job computes them once."""

    def __init__(self, source: Relation) -> None:
        self.inputs, self.schema, self.keyed_by = (source,), source.schema, source.keyed_by

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [wanted]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Shared(*inputs)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        return Pushdown([predicates], Shared)

    def lower(self, *parents: Node) -> Node:
        return Planned(parents, "store", lambda runner, flow: store(runner, flow, "store").flow)


class Project(Relation):
    """Computes columns in a series of assignments, and returns the columns of `schema`.

    Consecutive `select` and `with_columns` calls become one Project. An assignment lists only the
    columns that it changes, so the work grows with the calls, and not with calls times columns.
    """

    def __init__(self, source: Relation, steps: Sequence[Assignment], schema: pa.Schema) -> None:
        self.schema, self.keyed_by = schema, source.keyed_by
        self.is_costly = not all(step.is_native for step in steps)
        self.is_selective = source.is_selective
        self.cheap_to_sample = source.cheap_to_sample and not self.is_costly
        for step in steps:
            self.keyed_by = step.keys_after(self.keyed_by)
        self.keyed_by = frozenset(
            keys for keys in self.keyed_by if min(map(schema.get_field_index, keys)) >= 0
        )
        # User code stays in a Project of its own, which can be stored if it is read twice.
        if isinstance(source, Project) and not source.is_costly:
            steps = (*source.steps, *steps)
            source = source.inputs[0]
        self.inputs = (source,)
        self.steps: Sequence[Assignment] = steps

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [without_unused(self.steps, wanted)[1]]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        schema = narrowed(self.schema, self.among(wanted))
        return _project(inputs[0], without_unused(self.steps, wanted)[0], schema)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        # A predicate stops above the assignment that computes a column which it reads.
        stopped, predicates = [], [substitute(predicate, {}) for predicate in predicates]
        for step in reversed(self.steps):
            below, above = split_by(predicates, step.only_copies)
            predicates = [substitute(predicate, step.columns) for predicate in below]
            stopped.append(above)

        def rebuild(source: Relation) -> Relation:
            fields, steps = {field.name: field for field in source.schema}, []
            for step, above in zip(self.steps, reversed(stopped), strict=True):
                fields |= {field.name: field for field in step.results}
                steps.append(step)
                if above:
                    source = filtered(Project(source, steps, pa.schema(fields.values())), above)
                    steps = []
            return _project(source, steps, self.schema)

        return Pushdown([predicates], rebuild)

    def origins_of(self, name: str) -> Sequence[tuple[int, str]]:
        for step in reversed(self.steps):
            if not isinstance(value := step.columns.get(name, Col(name)), Col):
                return ()
            name = value.name
        return [(0, name)]

    def with_limit(self, count: int) -> Relation:
        source = self.inputs[0]
        if isinstance(source, Project):  # A chain of them may be too long to recurse into.
            return self
        return Project(source.with_limit(count), self.steps, self.schema)

    def definitions(self) -> Iterable[Mapping[str, object]]:
        return (step.columns for step in self.steps)

    def lower(self, *parents: Node) -> Node:
        run = partial(assign, self.steps, self.schema)
        refusal = refusal_of([(step.values, step.reads) for step in self.steps])
        step = table_step(self._label(), run, calls_user_code=self.is_costly, refusal=refusal)
        return Apply(parents[0], step)

    def _label(self) -> str:
        """Lists the columns that pass through, and then the assignments."""
        meanings, assignments = input_meanings(self), []
        for step in self.steps:
            own = (
                (n, reworded(str(v), meanings))
                for n, v in step.columns.items()
                if not is_internal(n)
            )
            assignments += [name if name == text else f"{name}={text}" for name, text in own]
            meanings = defined(meanings, step.columns)
        assigned = {name for step in self.steps for name in step.columns if not is_internal(name)}
        others = (meanings.get(name, name) for name in self.schema.names if name not in assigned)
        return f"select({', '.join([*dict.fromkeys(others), *assignments])})"


def projected(source: Relation, columns: Mapping[str, Expr]) -> Relation:
    """A relation that has just these columns."""
    step = Assignment.of(columns, source.schema)
    if not step.columns:
        return selected(source, columns)
    fields = [(step.results if n in step.columns else source.schema).field(n) for n in columns]
    return _project(source, [step], pa.schema(fields))


def selected(source: Relation, names: Iterable[str]) -> Relation:
    """A relation that has just the named columns."""
    if (names := list(dict.fromkeys(names))) == (present := source.schema.names):
        return source
    if set(names).issubset(present):
        return Project(source, [], narrowed(source.schema, names))
    return projected(source, {name: Col(name) for name in names})  # It may name nested fields.


def extended(source: Relation, columns: Mapping[str, Expr]) -> Relation:
    """The source with some columns added or replaced."""
    step, schema = Assignment.of(columns, source.schema), source.schema
    for field in step.results:
        place = schema.get_field_index(field.name)
        schema = schema.append(field) if place < 0 else schema.set(place, field)
    return _project(source, [step] if step.columns else [], schema)


def _project(source: Relation, steps: Sequence[Assignment], schema: pa.Schema) -> Relation:
    return source if not steps and schema == source.schema else Project(source, steps, schema)


class TableFilter(Relation):
    """Keeps the rows that pass a predicate.

    It returns only `names`, so that a column which is merely tested is never copied.
    """

    def __init__(
        self, source: Relation, predicate: Expr, names: Sequence[str] | None = None
    ) -> None:
        (predicate,) = bound([predicate], source.schema)
        check_condition(predicate, source.schema)
        self.inputs, self.predicate, self.is_selective = (source,), predicate, True
        self.predicates = operands("and", predicate)
        self.schema = source.schema if names is None else narrowed(source.schema, names)
        self.keyed_by = keys_within(source.keyed_by, self.schema.names)
        self.is_costly = not is_native(predicate)
        self.cheap_to_sample = source.cheap_to_sample and not self.is_costly

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [columns_in(self.predicate).union(wanted)]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return TableFilter(inputs[0], self.predicate, self.among(wanted))

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        schema = self.inputs[0].schema
        harmless, others = split_by(self.predicates, lambda term: is_harmless(term, schema))
        return Pushdown([[*harmless, *predicates]], partial(filtered, predicates=others))

    def origins_of(self, name: str) -> Sequence[tuple[int, str]]:
        return () if self._is_part_of_scan else [(0, name)]

    @property
    def _is_part_of_scan(self) -> bool:
        """Whether its predicates are the hints of a scan, and so cannot fail."""
        return isinstance(source := self.inputs[0], Scan) and bool(source.hints)

    def lower(self, *parents: Node) -> Node:
        run = partial(_filtered, self.predicate, self.inputs[0].schema, self.schema)
        label = worded(f"filter({self.predicate})", self)
        refusal = refusal_of([(Expressions([self.predicate]), self.inputs[0].schema)])
        step = table_step(label, run, calls_user_code=self.is_costly, refusal=refusal)
        if self._is_part_of_scan:
            tests = partial(_row_tests, Expressions(self.predicates), self.inputs[0].schema)
            step = replace(step, run=partial(_filtered_in_scan, tests, self.schema, step.run))
        return Apply(parents[0], step)


def filtered(source: Relation, predicates: Sequence[Expr]) -> Relation:
    """The rows that pass all the predicates, of which there may be none."""
    return TableFilter(source, all_of(predicates)) if predicates else source


def check_condition(predicate: Expr, schema: pa.Schema) -> None:
    """Raises TypeError unless the predicate is boolean."""
    kind = type_in(predicate, schema)
    if not (types.is_boolean(kind) or types.is_null(kind)):
        raise TypeError(f"a condition must be boolean, and {predicate} is {kind}")


def mask_of(predicate: Expressions, batch: pa.RecordBatch, where: pa.Array = None) -> pa.Array:
    """Evaluates one predicate on a batch. Rows for which `where` is not true may get any value."""
    return as_mask(evaluate_all(predicate, batch, where)[0])


def _filtered_in_scan(
    tests: Callable[[], list[RowTest]], schema: pa.Schema, otherwise: Any, stream: Stream
) -> Stream:
    return stream.where(tests(), schema) if isinstance(stream, LazyTables) else otherwise(stream)


def _row_tests(predicates: Sequence[Expr], schema: pa.Schema) -> list[RowTest]:
    """Makes one test of the predicates that read the same columns."""
    by_columns: dict[frozenset[str], list[Expr]] = {}
    for predicate in predicates:
        by_columns.setdefault(columns_in(predicate), []).append(predicate)
    return [
        RowTest(narrowed(schema, sorted(names)), partial(mask_of, Expressions([all_of(terms)])))
        for names, terms in by_columns.items()
    ]


def _filtered(predicate: Expr, source: pa.Schema, schema: pa.Schema, batches: Batches) -> Batches:
    """Filters batches. Once few rows pass, the rest are dropped before the next test."""
    first, *rest = (Expressions([term]) for term in operands("and", predicate))
    read_later = accumulate((columns_in(*term) for term in reversed(rest)), lambda a, b: a | b)
    given = schema.names
    needed = [sorted(names.union(given)) for names in read_later][::-1]
    for batch in bounded(batches, ComputedBytes([predicate], [pa.bool_()], source)):
        mask = mask_of(first, batch)
        for condition, names in zip(rest, needed, strict=True):
            if mask.true_count < _FEW_ROWS * len(batch):
                if not mask.true_count:
                    break
                batch = _passing(batch.select(names), mask)
                mask = mask_of(condition, batch)
            else:
                mask = pc.and_kleene(mask, mask_of(condition, batch, where=mask))
        if mask.true_count:
            yield _passing(batch.select(given), mask)


def _passing(batch: pa.RecordBatch, mask: pa.Array) -> pa.RecordBatch:
    if (passed := mask.true_count) == len(batch):
        return batch
    if not batch.num_columns:
        return record_batch([], batch.schema, passed)
    return taken_rows(batch, true_rows(mask))


class Explode(Relation):
    """Makes a row for each item of a list. With `outer`, an empty list gives one null."""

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
        below, above = split_by(
            predicates, lambda predicate: self.name not in columns_in(predicate)
        )
        return self._pushing([below], above)

    def lower(self, *parents: Node) -> Node:
        run = partial(_exploded, self.name, self.outer, self.schema)
        return Apply(parents[0], table_step(worded(f"explode({self.name})", self), run))


def _exploded(name: str, outer: bool, schema: pa.Schema, batches: Batches) -> Batches:
    for batch in bounded(batches, partial(exploded_bytes, name)):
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
    """Repeats each row once for each variant, as grouping sets need.

    A variant names the columns that it keeps; the others are null. Column `tag` has its number.
    `purposes` says what each variant is for, in labels.
    """

    def __init__(
        self,
        source: Relation,
        variants: Sequence[Collection[str]],
        tag: str,
        purposes: Sequence[str],
    ) -> None:
        self.inputs, self.variants, self.tag, self.purposes = (source,), variants, tag, purposes
        self.schema = source.schema.append(pa.field(tag, pa.int32()))
        self.keyed_by = keys_within(source.keyed_by, set.intersection(*map(set, variants)))

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [set(wanted) - {self.tag}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Expand(inputs[0], self.variants, self.tag, self.purposes)

    def definitions(self) -> Iterable[Mapping[str, object]]:
        return [{self.tag: "copy number"}]

    def lower(self, *parents: Node) -> Node:
        run = partial(_expanded, self.variants, self.schema)
        label = worded(f"copy each row for ({'; '.join(self.purposes)})", self)
        return Apply(parents[0], table_step(label, run))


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
    """All the rows of its inputs, in order. They have one schema."""

    def __init__(self, inputs: Sequence[Relation]) -> None:
        self._members, self.schema = inputs, inputs[0].schema
        self.is_selective = any(source.is_selective for source in inputs)
        self.cheap_to_sample = all(source.cheap_to_sample for source in inputs)

    @cached_property
    def inputs(self) -> Sequence[Relation]:  # type: ignore[override]
        """Nested unions are flattened here, on demand, so that a loop of them takes linear time."""
        flat, pending = [], [*reversed(self._members)]
        while pending:
            if isinstance(member := pending.pop(), UnionAll):
                pending += reversed(member._members)
            else:
                flat.append(member)
        return flat

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [wanted for _ in self.inputs]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return UnionAll(inputs)

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return sum(of_inputs)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        return self._pushing([predicates for _ in self.inputs], [])

    def origins_of(self, name: str) -> Sequence[tuple[int, str]]:
        return [(number, name) for number in range(len(self.inputs))]

    def lower(self, *parents: Node) -> Node:
        return TableUnion(parents)


class TableUnion(nodes.Union):
    """The union of flows of record batches, any of which may have been stored."""

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        alike = (replace(flow.then(table_step("", iter)), depth=flow.depth) for flow in flows)
        return super().expand(runner, *alike)
