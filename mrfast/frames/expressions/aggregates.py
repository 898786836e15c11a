"""Plans aggregates such as `mean`, in terms of the partial totals that the kernels compute."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.analysis import type_in
from mrfast.frames.expressions.binding import bound
from mrfast.frames.expressions.tree import Col, Expr, Literal, all_of, lit, when
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import SortOrder, can_be_key, is_kept_by_key
from mrfast.frames.kernels.type_tests import is_number
from mrfast.frames.relations.basic import Expand, Relation, extended, projected, spare_names
from mrfast.frames.relations.grouping import Aggregate, Total
from mrfast.frames.relations.ordering import SortKey
from mrfast.frames.statistics.ranks import Ranking, Ranks


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(is_number(kind) or types.is_boolean(kind) or types.is_null(kind))


AGGREGATES: dict[str, Callable[[pa.DataType], bool]] = {
    **dict.fromkeys(("sum", "sum_distinct"), lambda k: _is_numeric(k) or types.is_duration(k)),
    **dict.fromkeys(("count", "list", "min_by", "max_by"), lambda kind: True),
    **dict.fromkeys(("first", "last", "first_valid", "last_valid"), lambda kind: True),
    **dict.fromkeys(("min", "max", "count_distinct"), can_be_key),
    **dict.fromkeys(("mean", "mean_distinct", "stddev", "variance"), _is_numeric),
    **dict.fromkeys(("covariance", "covariance_pop", "corr"), _is_numeric),
    **dict.fromkeys(("median", "percentile", "approx_percentile"), _is_numeric),
    **dict.fromkeys(("percentile_disc", "approx_count_distinct", "collect_set"), can_be_key),
}
"""Each aggregate's name, and a test for the types that it takes. `_Totals.result` computes it."""

_OF_TWO_COLUMNS = ("min_by", "max_by", "covariance", "covariance_pop", "corr")
_PERCENTILES = ("percentile", "percentile_disc", "approx_percentile")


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
    plan = _Totals(source, keys)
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


class _Totals:
    """Collects the totals that a GROUP BY needs. Each gets a spare name when it is first used."""

    def __init__(self, source: Relation, keys: Sequence[str]) -> None:
        self._source, self._keys = source, keys
        self._spare = spare_names(*source.schema.names)
        self._computed: dict[int, tuple[str, Expr]] = {}
        self._totals: dict[tuple[str, str | None], str] = defaultdict(self._spare.__next__)
        self._distinct: dict[tuple[str, tuple[str, ...]], str] = defaultdict(self._spare.__next__)
        self._special: list[Total] = []  # Those that need more than one column's name.
        self._copies: dict[tuple[str, ...], list[str]] = {}
        self._rankings: dict[str, Ranking] = {}
        self._ranked: dict[str, Expr] = {}  # The second round takes the minimum of each.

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
        value, *others = bound([value, *others], self._source.schema)
        _check_arguments(Request(value, how, others), self._source.schema)
        match how:
            case "min_by" | "max_by":
                return self._extreme_by(value, others[0], greatest=how == "max_by")
            case "first_valid" | "last_valid":
                nulls_last = [SortKey(self._column(value.is_null()), SortOrder())]
                return self._add(how.removesuffix("_valid"), value, order=nulls_last)
            case "covariance" | "covariance_pop" | "corr":
                return self._of_pairs(how, value, others[0])
            case "median":
                return self._percentile(value, 0.5)
            case "percentile":
                return self._percentile(value, _fraction(others[0]))
            case "percentile_disc":
                rank, size = self._ranks(value)
                return self._least_where(value, rank / size >= _fraction(others[0]))
            case "approx_percentile":
                return self._add(how, value, fraction=_fraction(others[0]))
        return self._of_values(value, how, others)

    def _of_values(self, value: Expr, how: str, others: Sequence[Expr]) -> Expr:
        """An aggregate that needs only totals of one column, or of its distinct values."""
        kind = type_in(value, self._source.schema)
        if others:  # A combination with a null in it is not counted.
            value = when(all_of(other.is_valid() for other in others), value)
        column, is_distinct = self._column(value), how.endswith("_distinct")
        if how == "approx_count_distinct":
            return self._total(how, column).fill_null(0)
        if how == "collect_set":
            items = Col(self._distinct["sorted_list", (column,)])
            return items.fill_null(lit([], pa.list_(kind)))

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
        totals += self._special
        source = extended(self._source, dict(self._computed.values()))
        if not self._distinct and not self._rankings:
            return Aggregate(source, self._keys, totals)
        return self._in_two_rounds(source, totals)

    def _in_two_rounds(self, source: Relation, totals: list[Total]) -> Relation:
        """Plans DISTINCT aggregates: one round leaves a row for each value, and a second totals.

        Rows are expanded, as for grouping sets: each DISTINCT argument has its own variant of a
        row, and the other totals share one. Percentiles rank the values between the rounds.
        """
        reads = [read for _, read in self._distinct] + [(column,) for column in self._rankings]
        copies = {read: self._copies_of(read) for read in reads}
        copied = {c: Col(n) for read in copies for c, n in zip(copies[read], read, strict=True)}
        source, keys, order = extended(source, copied), [*self._keys, *copied], []
        variants = (
            [{*self._keys, *(n for total in totals for n in total.inputs())}] if totals else []
        )
        variants += [{*self._keys, *some} for some in copies.values()]
        if len(variants) > 1:
            keys.append(tag := next(self._spare))
            purposes = ["the totals"] if totals else []
            purposes += (f"distinct {', '.join(some)}" for some in copies.values())
            source, order = Expand(source, variants, tag, purposes), [SortKey(tag, SortOrder())]
        second = [Total(how, {n: copies[read][0]}) for (how, read), n in self._distinct.items()]
        if totals:
            second.append(Total("first", {n: n for total in totals for n in total.columns}, order))
        values: Relation = Aggregate(source, keys, totals)
        if rankings := list(self._rankings.values()):
            values = extended(Ranks(values, self._keys, tag, rankings), self._ranked)
            second += (Total("min", {name: name}) for name in self._ranked)
        return Aggregate(values, self._keys, second)

    def _extreme_by(self, value: Expr, by: Expr, greatest: bool) -> Expr:
        """The value in the first row that has the least, or the greatest, `by`."""
        order = [SortKey(self._column(by), SortOrder(greatest, nulls_last=True))]
        found = self._total("count", self._column(by)) > 0
        return when(found, self._add("first", value, order=order))

    def _of_pairs(self, how: str, first: Expr, second: Expr) -> Expr:
        """A covariance or the correlation, over the rows that have both values."""
        has_both = first.is_valid() & second.is_valid()
        x, y = (when(has_both, value.cast(pa.float64(), safe=False)) for value in (first, second))

        def covariance(x: Expr, y: Expr) -> Expr:
            return self._add("covariance", x, paired=[self._column(y)])

        if how == "corr":
            spread = covariance(x, x).sqrt() * covariance(y, y).sqrt()
            ratio = when(spread != 0, covariance(x, y) / spread)
            return when(~ratio.is_nan() & (abs(ratio) > 1), ratio.sign()).otherwise(
                ratio
            )  # Rounding.
        if how == "covariance_pop":
            return covariance(x, y)
        count = self._total("count", self._column(x))
        return when(count > 1, covariance(x, y) * count / (count - 1))

    def _percentile(self, value: Expr, fraction: float) -> Expr:
        """Interpolates between the two values on either side of the percentile's position."""
        rank, size = self._ranks(value)
        position = (size - 1) * fraction
        low, high = (
            self._least_where(value, rank > place).cast(pa.float64(), safe=False)
            for place in (position.floor(), position.ceil())
        )
        position = (self._total("count", self._column(value)) - 1) * fraction
        share = position - position.floor()
        return when(low == high, low).otherwise(low * (1 - share) + high * share)

    def _ranks(self, value: Expr) -> tuple[Expr, Expr]:
        """Between the rounds: how many of its group's values are at most each, and their number."""
        if (column := self._column(value)) not in self._rankings:
            (copy,), counts = self._copies_of((column,)), self._totals["count", column]
            added = next(self._spare), next(self._spare)
            self._rankings[column] = Ranking(copy, counts, self._totals["count", None], *added)
        ranking = self._rankings[column]
        return Col(ranking.rank), when(Col(ranking.size) > 0, Col(ranking.size))

    def _least_where(self, value: Expr, condition: Expr) -> Expr:
        """The least value whose `_ranks` meet a condition."""
        copy = Col(self._rankings[self._column(value)].value)
        self._ranked[name := next(self._spare)] = when(condition, copy)
        return Col(name)

    def _copies_of(self, columns: tuple[str, ...]) -> list[str]:
        """The names under which some columns are keys of the first round."""
        if columns not in self._copies:
            self._copies[columns] = [next(self._spare) for _ in columns]
        return self._copies[columns]

    def _add(self, how: str, value: Expr, **options: Any) -> Expr:
        name = next(self._spare)
        self._special.append(Total(how, {name: self._column(value)}, **options))
        return Col(name)

    def _column(self, value: Expr) -> str:
        """The name of the input column that holds a value. It is computed first if need be."""
        if isinstance(value, Col):
            return value.name
        if id(value) not in self._computed:
            self._computed[id(value)] = next(self._spare), value
        return self._computed[id(value)][0]

    def _total(self, how: str, column: str | None) -> Expr:
        return Col(self._totals[how, column])


def _check_arguments(request: Request, schema: pa.Schema) -> None:
    """Raises TypeError if an aggregate has the wrong number of arguments, or the wrong types."""
    value, how, others = request
    if how in _PERCENTILES and len(others) != 1:
        raise TypeError(f"{how} takes a column and a fraction, as in ('x', {how!r}, 0.9)")
    if how in _OF_TWO_COLUMNS and len(others) != 1:
        raise TypeError(f"{how} takes two columns, as in (['x', 'y'], {how!r})")
    if others and how not in (*_PERCENTILES, *_OF_TWO_COLUMNS, "count_distinct"):
        raise TypeError(f"{how} takes one column, not {1 + len(others)}")
    for place, argument in enumerate([lit(value), *(() if how in _PERCENTILES else others)]):
        accepts = can_be_key if place and how.endswith("_by") else AGGREGATES[how]
        if not accepts(kind := type_in(argument, schema)):
            raise TypeError(f"cannot take the {how} of {argument}, which is {kind}")


def _fraction(given: Expr) -> float:
    number = given.value.as_py() if isinstance(given, Literal) else None
    if not isinstance(number, int | float | Decimal) or not 0 <= float(number) <= 1:
        raise ValueError(f"a percentile's fraction must be a number from 0 to 1, not {given}")
    return float(number)
