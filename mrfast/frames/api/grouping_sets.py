"""Plans ROLLUP, CUBE and GROUPING SETS: the aggregates of several groupings in one result.

Each row is repeated once for each grouping set, with nulls in the keys that the set leaves out,
and one aggregation then serves all the sets. Where aggregates can be merged, the rows are first
aggregated by all the keys, so that only those far fewer rows are repeated.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import TypeVar

import pyarrow as pa
from pyarrow import types

from mrfast.frames.api.operations import united
from mrfast.frames.expressions.aggregates import Request, aggregated
from mrfast.frames.expressions.analysis import type_in
from mrfast.frames.expressions.tree import Call, Col, Expr, lit
from mrfast.frames.interchange import schemas
from mrfast.frames.relations.basic import Expand, Relation, extended, projected, spare_names

Key = TypeVar("Key")
Sets = Sequence[Collection[str]]
Requests = Mapping[str, Request]

MOST_SETS = 4096
_MOST_FLAGS = 63
_MERGED_BY = {"sum": "sum", "count": "sum", "min": "min", "max": "max"}


def rollup(keys: Sequence[Key]) -> list[Sequence[Key]]:
    """The grouping sets of ROLLUP: every prefix of the keys."""
    return [keys[:length] for length in range(len(keys), -1, -1)]


def cube(keys: Sequence[Key]) -> list[Sequence[Key]]:
    """The grouping sets of CUBE: every subset of the keys."""
    check_count(2 ** len(keys))
    return [some for length in range(len(keys), -1, -1) for some in combinations(keys, length)]


def check_count(count: int) -> None:
    """Refuses an unreasonable number of grouping sets."""
    if not 1 <= count <= MOST_SETS:
        raise ValueError(f"there must be from 1 to {MOST_SETS:,} grouping sets, not {count:,}")


def aggregated_by_sets(
    source: Relation, keys: Sequence[str], sets: Sets, requests: Requests
) -> Relation:
    """The result has the keys, and then one column for each request, which may be "grouping"."""
    schemas.check_unique([*keys, *requests])
    totals = {name: request for name, request in requests.items() if request.how != "grouping"}
    flags = {name: _flags(r, keys, sets) for name, r in requests.items() if name not in totals}
    results: dict[str, Expr] = {name: Col(name) for name in [*keys, *requests]}
    if len(sets) > 1 and all(r.how in (*_MERGED_BY, "mean") for r in totals.values()):
        source, totals, finished = _pre_aggregated(source, keys, totals, taken=results)
        results |= finished
    tag = next(spare_names(*source.schema.names, *results, *totals))
    results |= {name: Call("choose", (Col(tag), *values)) for name, values in flags.items()}
    return projected(_by_each_set(source, keys, sets, totals, tag), results)


def _flags(request: Request, keys: Sequence[str], sets: Sets) -> list[Expr]:
    """The value of GROUPING in each set: a bit for each named key, which is 1 if it is left out."""
    named = [request.value, *request.others]
    names = [value.name for value in named if isinstance(value, Col) and value.name in keys]
    if len(names) < len(named) or len(names) > _MOST_FLAGS:
        raise ValueError(f"grouping takes from 1 to {_MOST_FLAGS} of the keys: {', '.join(keys)}")
    return [
        lit(sum(1 << bit for bit, name in enumerate(reversed(names)) if name not in kept))
        for kept in sets
    ]


def _pre_aggregated(
    source: Relation, keys: Sequence[str], requests: Requests, taken: Collection[str]
) -> tuple[Relation, dict[str, Request], dict[str, Expr]]:
    """Aggregates by all the keys.

    Also returns the requests that merge those partial results, and each final value.
    """
    aggregated(source, keys, requests)  # Any error should be about what the user asked for.
    spare = spare_names(*source.schema.names, *taken)
    partials: dict[str, Request] = {}

    def partial_result(value: Expr | None, how: str) -> Expr:
        partials[name := next(spare)] = Request(value, how)
        return Col(name).fill_null(0) if how == "count" else Col(name)

    finished = {}
    for name, (value, how, _) in requests.items():
        if how == "mean" and value is not None:
            # The sum of integers may not fit in 64 bits, though their mean does.
            is_integer = types.is_integer(type_in(value, source.schema))
            summed = value.cast(pa.decimal128(20)) if is_integer else value
            finished[name] = partial_result(summed, "sum") / partial_result(value, "count")
        else:
            finished[name] = partial_result(value, how)
    merging = {name: Request(Col(name), _MERGED_BY[r.how]) for name, r in partials.items()}
    return aggregated(source, keys, partials), merging, finished


def _by_each_set(
    source: Relation, keys: Sequence[str], sets: Sets, requests: Requests, tag: str
) -> Relation:
    """The groups of all the sets. Column `tag` has the number of each row's set."""
    parts = []
    if keyed := [number for number, kept in enumerate(sets) if kept]:
        # Copies of the keys are set to null, since an aggregate may read a key too.
        spare = spare_names(*source.schema.names, *requests, tag)
        copies = {key: next(spare) for key in keys}
        rows = extended(source, {copy: Col(key) for key, copy in copies.items()})
        variants = [{*source.schema.names, *(copies[key] for key in sets[n])} for n in keyed]
        purposes = [f"group by {', '.join(copies[k] for k in keys if k in sets[n])}" for n in keyed]
        groups = aggregated(
            Expand(rows, variants, tag, purposes), [*copies.values(), tag], requests
        )
        columns = {name: Col(copies.get(name, name)) for name in [*keys, *requests]}
        number = Call("choose", (Col(tag), *map(lit, keyed)))
        parts.append(projected(groups, {**columns, tag: number}))
    if empty := [number for number, kept in enumerate(sets) if not kept]:
        # A grand total has a row even if the input has none, so it is computed by itself.
        nulls = {key: lit(None, source.schema.field(key).type) for key in keys}
        total = aggregated(source, [], requests or {tag: Request(None, "count")})
        parts += (extended(total, {**nulls, tag: lit(number)}) for number in empty)
    return united(*parts) if len(parts) > 1 else parts[0]
