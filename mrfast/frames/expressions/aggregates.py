"""Plans aggregates such as `mean`, in terms of the partial totals that the kernels compute."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.analysis import type_in
from mrfast.frames.expressions.operands import is_number
from mrfast.frames.expressions.tree import Col, Expr, all_of, when
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import SortOrder, can_be_key, is_kept_by_key
from mrfast.frames.relations.basic import Expand, Relation, extended, projected, spare_names
from mrfast.frames.relations.grouping import Aggregate, Total
from mrfast.frames.relations.ordering import SortKey


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(is_number(kind) or types.is_boolean(kind) or types.is_null(kind))


AGGREGATES: dict[str, Callable[[pa.DataType], bool]] = {
    **dict.fromkeys(("sum", "sum_distinct"), lambda k: _is_numeric(k) or types.is_duration(k)),
    **dict.fromkeys(("count", "first", "list"), lambda kind: True),
    **dict.fromkeys(("min", "max", "count_distinct"), can_be_key),
    **dict.fromkeys(("mean", "mean_distinct", "stddev", "variance"), _is_numeric),
}
"""Each aggregate's name, and a test for the types that it takes. `_Plan.result` computes it."""


class Request(NamedTuple):
    """One aggregate that a user asked for."""

    value: Expr | None
    """None, to count rows."""
    how: str
    others: Sequence[Expr] = ()
    """The further arguments of an aggregate that takes several."""


def aggregated(source: Relation, keys: Sequence[str], requests: Mapping[str, Request]) -> Relation:
    """Plans GROUP BY. The result has the keys, and then one column for each request."""
    schemas.check_keys(keys, source.schema)
    schemas.check_unique([*keys, *requests])
    plan = _Plan(source, keys)
    results = {key: plan.key(key) for key in keys}
    results |= {name: plan.result(*request) for name, request in requests.items()}
    return projected(plan.relation(), results)


def deduplicated(
    source: Relation, keys: Sequence[str], order: Sequence[SortKey], how: str
) -> Relation:
    """Plans keeping one row for each key: the one that comes first in `order`.

    `how` is "first" or "last", and chooses among rows that tie.
    """
    schemas.check_keys([*keys, *(key.name for key in order)], source.schema)
    spare, names = spare_names(*source.schema.names), source.schema.names
    in_key = {key for key in keys if is_kept_by_key(source.schema.field(key).type)}
    renamed = {name: name if name in in_key or name not in keys else next(spare) for name in names}
    picked = {renamed[name]: name for name in names if name not in in_key}
    totals = [Total(how, picked, order)] if picked else []
    return projected(Aggregate(source, keys, totals), {n: Col(renamed[n]) for n in names})


class _Plan:
    """Collects the totals that a GROUP BY needs. Each gets a spare name when it is first used."""

    def __init__(self, source: Relation, keys: Sequence[str]) -> None:
        self._source, self._keys = source, keys
        self._spare = spare_names(*source.schema.names)
        self._computed: dict[int, tuple[str, Expr]] = {}
        self._totals: dict[tuple[str, str | None], str] = defaultdict(self._spare.__next__)
        self._distinct: dict[tuple[str, tuple[str, ...]], str] = defaultdict(self._spare.__next__)

    def key(self, name: str) -> Expr:
        """The output for a key. If equal keys can differ, like 0.0 and -0.0, it is the first."""
        exact = is_kept_by_key(self._source.schema.field(name).type)
        return Col(name) if exact else self._total("first", name)

    def result(self, value: Expr | None, how: str, others: Sequence[Expr] = ()) -> Expr:
        """Adds the totals for one aggregate, and returns its value as an expression over them."""
        if how not in AGGREGATES:
            raise ValueError(f"an aggregate is one of {', '.join(AGGREGATES)}, not {how!r}")
        if value is None:
            if how != "count":
                raise ValueError(f"{how} needs a column; only count can do without")
            return self._total(how, None).fill_null(0)
        if others and how != "count_distinct":
            raise TypeError(f"{how} takes one column, not {1 + len(others)}")
        for argument in (*others, value):
            if not AGGREGATES[how](kind := type_in(argument, self._source.schema)):
                raise TypeError(f"cannot take the {how} of {argument}, which is {kind}")
        if others:  # A combination with a null in it is not counted.
            value = when(all_of(other.is_valid() for other in others), value)
        column, is_distinct = self._column(value), how.endswith("_distinct")

        def total(how: str) -> Expr:
            if is_distinct:
                return Col(self._distinct[how, (column, *map(self._column, others))])
            return self._total(how, column)

        match how.removesuffix("_distinct"):
            case "count":
                return total("count").fill_null(0)
            case "sum" if types.is_floating(kind) or types.is_decimal(kind):
                return total("sum")
            case "sum":
                whole = total("sum").cast(kind if kind == pa.uint64() else pa.int64())
                return whole.cast(kind) if types.is_duration(kind) else whole
            case "mean":
                return total("sum") / total("count")
            case "stddev":
                return self._total("variance", column).sqrt()
        return self._total(how, column)

    def relation(self) -> Relation:
        """Builds the relation that computes all the totals."""
        totals = [Total(how, {name: column}) for (how, column), name in self._totals.items()]
        source = extended(self._source, dict(self._computed.values()))
        if not self._distinct:
            return Aggregate(source, self._keys, totals)
        return self._in_two_rounds(source, totals)

    def _in_two_rounds(self, source: Relation, totals: list[Total]) -> Relation:
        """Plans DISTINCT aggregates: one round leaves a row for each value, and a second totals.

        Rows are expanded, as for grouping sets: each DISTINCT argument has its own variant of a
        row, and the other totals share one.
        """
        copies = {read: [next(self._spare) for _ in read] for _, read in self._distinct}
        copied = {c: Col(n) for read in copies for c, n in zip(copies[read], read, strict=True)}
        source, keys, order = extended(source, copied), [*self._keys, *copied], []
        variants = (
            [{*self._keys, *(n for total in totals for n in total.inputs())}] if totals else []
        )
        variants += [{*self._keys, *some} for some in copies.values()]
        if len(variants) > 1:
            keys.append(tag := next(self._spare))
            source, order = Expand(source, variants, tag), [SortKey(tag, SortOrder())]
        second = [Total(how, {n: copies[read][0]}) for (how, read), n in self._distinct.items()]
        if totals:
            second.append(Total("first", {name: name for name in self._totals.values()}, order))
        return Aggregate(Aggregate(source, keys, totals), self._keys, second)

    def _column(self, value: Expr) -> str:
        """The name of the input column that holds a value. It is computed first if need be."""
        if isinstance(value, Col):
            return value.name
        if id(value) not in self._computed:
            self._computed[id(value)] = next(self._spare), value
        return self._computed[id(value)][0]

    def _total(self, how: str, column: str | None) -> Expr:
        return Col(self._totals[how, column])
