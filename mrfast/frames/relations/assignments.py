"""The assignments of a projection, and how a task runs a series of them on its batches."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import pyarrow as pa

from mrfast.frames.expressions.analysis import columns_in, is_native, types_in
from mrfast.frames.expressions.binding import bound
from mrfast.frames.expressions.evaluation import evaluate_all
from mrfast.frames.expressions.graph import Expressions
from mrfast.frames.expressions.tree import Col, Expr
from mrfast.frames.operators.batches import narrowed, record_batch
from mrfast.frames.relations.sizing import ComputedBytes, in_growing_steps, output_limit


class Assignment:
    """Sets some columns at once, as one `with_columns` call does. The others pass through."""

    def __init__(self, columns: Mapping[str, Expr], source: pa.Schema, results: pa.Schema) -> None:
        self.values = Expressions(columns.values())
        self.results = narrowed(results, columns)
        self.computed = [name for name, value in columns.items() if not isinstance(value, Col)]
        read = {node.name for node in self.values.nodes if isinstance(node, Col)}
        self.reads = narrowed(source, sorted(read))
        self.is_native = is_native(*(columns[name] for name in self.computed))

    def __getstate__(self) -> dict[str, object]:
        # Pickled one by one, the expressions would no longer share their nodes.
        return {name: value for name, value in vars(self).items() if name != "columns"}

    @cached_property
    def columns(self) -> Mapping[str, Expr]:
        """The expression for each column that it sets."""
        return dict(zip(self.results.names, self.values, strict=True))

    @classmethod
    def of(cls, columns: Mapping[str, Expr], source: pa.Schema) -> Assignment:
        """Checks the expressions against the source, and leaves out those that change nothing."""
        names = set(source.names)
        copies = {n: v.name for n, v in columns.items() if isinstance(v, Col) and v.name in names}
        fields = [source.field(old).with_name(new) for new, old in copies.items() if new != old]
        others = bound([value for name, value in columns.items() if name not in copies], source)
        computed = dict(zip((name for name in columns if name not in copies), others, strict=True))
        fields += map(pa.field, computed, types_in(others, source))
        changed = {n: computed.get(n, v) for n, v in columns.items() if copies.get(n) != n}
        return cls(changed, source, pa.schema(fields))

    def only_copies(self, predicate: Expr) -> bool:
        """Whether each column that the predicate reads is a constant, a copy or left alone."""
        return not any(self.columns[n].args for n in columns_in(predicate) if n in self.columns)

    def keys_after(self, keyed_by: Collection[tuple[str, ...]]) -> frozenset[tuple[str, ...]]:
        """Follows partitioning keys through the assignment, under their old names or their new."""
        copies = {v.name: name for name, v in self.columns.items() if isinstance(v, Col)}
        kept = {key: key for keys in keyed_by for key in keys if key not in self.columns}
        return frozenset(
            tuple(names[key] for key in keys)
            for names in (copies | kept, kept | copies)
            for keys in keyed_by
            if all(key in names for key in keys)
        )

    def cost(self) -> ComputedBytes:
        """Estimates the memory that the computed columns take. Copies take none."""
        kinds = narrowed(self.results, self.computed).types
        return ComputedBytes([self.columns[name] for name in self.computed], kinds, self.reads)


def without_unused(
    steps: Sequence[Assignment], wanted: Collection[str]
) -> tuple[list[Assignment], set[str]]:
    """The assignments that the wanted columns depend on, and the input columns that they read."""
    kept, live = [], set(wanted)
    for step in reversed(steps):
        if used := {name: value for name, value in step.columns.items() if name in live}:
            kept.append(Assignment(used, step.reads, step.results))
            live.difference_update(used)
            live.update(kept[-1].reads.names)
    return kept[::-1], live


def assign(
    steps: Sequence[Assignment], schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Runs the assignments on each batch, and yields the columns of `schema`."""
    if len(schema) and not any(step.computed for step in steps):
        names = old = schema.names
        for step in reversed(steps):
            old = [step.columns[n].name if n in step.columns else n for n in old]
        return (batch.select(old).rename_columns(names) for batch in batches)
    compute = partial(_assigned, steps, [step.cost() for step in steps], schema)
    if all(step.is_native for step in steps):
        return (result for batch in batches for result in compute(batch))
    return in_growing_steps(compute, batches)


def _assigned(
    steps: Sequence[Assignment],
    costs: Sequence[ComputedBytes],
    schema: pa.Schema,
    batch: pa.RecordBatch,
) -> Iterator[pa.RecordBatch]:
    """Halves the rows whenever the next assignment would take them past the output limit."""
    limit = output_limit()
    pending = [(0, dict(zip(batch.schema.names, batch.columns, strict=True)), len(batch), 0.0)]
    while pending:
        first, columns, rows, held = pending.pop()
        for place in range(first, len(steps)):
            step = steps[place]
            read = record_batch([columns[n] for n in step.reads.names], step.reads, rows)
            if rows > 1 and step.computed and held + costs[place](read) > limit:
                for start, stop in ((rows // 2, rows), (0, rows // 2)):
                    half = {name: column[start:stop] for name, column in columns.items()}
                    pending.append((place, half, stop - start, held / 2))
                break
            results = dict(zip(step.columns, evaluate_all(step.values, read), strict=True))
            if place + 1 < len(steps):
                held += sum(results[name].nbytes for name in step.computed)
                held = max(0, held - sum(columns[n].nbytes for n in step.computed if n in columns))
            columns |= results
        else:
            yield record_batch([columns[name] for name in schema.names], schema, rows)
