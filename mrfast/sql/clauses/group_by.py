"""Reads a GROUP BY clause: its keys, and the grouping sets of ROLLUP, CUBE and GROUPING SETS."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, product
from typing import NamedTuple

from sqlglot import exp

from mrfast.frames.api.grouping_sets import check_count, cube, rollup
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.syntax import check_parts, shown, unwrapped

GROUPING_CALLS = (exp.Grouping, exp.GroupingId)
SET_CLAUSES = (exp.Rollup, exp.Cube, exp.GroupingSets)

_ENDINGS = ("rollup", "cube", "grouping_sets")


class GroupBy(NamedTuple):
    """What a SELECT groups its rows by."""

    keys: Sequence[exp.Expr]
    sets: Sequence[Sequence[int]]
    """The places in `keys` of each grouping set's keys. A plain GROUP BY has one set, of all."""

    @classmethod
    def plain(cls, keys: Sequence[exp.Expr]) -> "GroupBy":
        """One grouping, by all of these keys."""
        return cls(keys, [range(len(keys))])

    def places(self, call: exp.Expr, resolve: Callable[[exp.Expr], exp.Expr]) -> list[int]:
        """The places of the keys that a call of GROUPING or GROUPING_ID asks about."""
        named = [unwrapped(node) for node in call.expressions] or self.keys
        named = [node if node in self.keys else resolve(node) for node in named]
        if not named or any(node not in self.keys for node in named):
            raise SqlError(f"the arguments of {shown(call)} must be in GROUP BY")
        return list(map(self.keys.index, named))


def read_group_by(group: exp.Expr, resolve: Callable[[exp.Expr], exp.Expr]) -> GroupBy:
    """Reads the clause. `resolve` turns a key, which may be a position, into its expression."""
    check_parts(group, "expressions", *_ENDINGS)
    items, listed = group.expressions, []
    if endings := [node for part in _ENDINGS for node in group.args.get(part) or []]:
        # Hive's `a, b WITH ROLLUP` and `a, b GROUPING SETS (...)` first list all the keys.
        if len(endings) > 1 or any(isinstance(item, SET_CLAUSES) for item in items):
            raise unsupported(shown(group), "put commas between ROLLUP, CUBE and GROUPING SETS")
        listed = [key for item in items for key in _keys(item)]
        sets = _sets(endings[0], endings[0].expressions or items)
    else:
        factors = [_sets(item, item.expressions) for item in items]
        check_count(math.prod(map(len, factors)))
        sets = [list(chain(*choice)) for choice in product(*factors)]
    keys = list(dict.fromkeys(map(resolve, chain(listed, *sets))))
    return GroupBy(keys, [sorted({keys.index(resolve(key)) for key in some}) for some in sets])


def _sets(node: exp.Expr, items: Sequence[exp.Expr]) -> list[list[exp.Expr]]:
    """The grouping sets that one part of GROUP BY, which lists these items, stands for."""
    if isinstance(node, exp.GroupingSets):
        sets = [some for item in items for some in _sets(item, item.expressions)]
        check_count(len(sets))
        return sets
    if isinstance(node, exp.Rollup | exp.Cube):
        subsets = rollup if isinstance(node, exp.Rollup) else cube
        return [list(chain(*some)) for some in subsets(list(map(_keys, items)))]
    return [_keys(node)]


def _keys(node: exp.Expr) -> list[exp.Expr]:
    """The keys in `(a, b)`, which are kept or left out together, or else the one key."""
    if isinstance(node := unwrapped(node), exp.Tuple):
        return [key for item in node.expressions for key in _keys(item)]
    return [node]
