"""Prepares the columns of a join: gives the sides distinct names, and their keys one type."""

from collections.abc import Sequence

import pyarrow as pa

from mrfast.frames.expressions.analysis import type_in
from mrfast.frames.expressions.binding import bound
from mrfast.frames.expressions.tree import Col, Expr, comparable_keys
from mrfast.frames.interchange import schemas
from mrfast.frames.relations.basic import Relation, projected, spare_names
from mrfast.frames.relations.joins import KINDS, TableJoin


def joined(
    sides: Sequence[Relation],
    keys: Sequence[Sequence[Expr]],
    shared: Sequence[str],
    how: str,
    condition: Expr | None,
    suffix: str,
) -> Relation:
    """Joins two relations as `Frame.join` does. `shared` names the keys that appear only once."""
    schemas.check_names(shared, sides[0].schema)
    left, right = (side.schema.names for side in sides)
    suffixed = {name: name + suffix if name in left else name for name in right}
    given = [name for name in right if name not in shared] if KINDS[how].gives_pairs else []
    schemas.check_unique([*left, *(suffixed[name] for name in given)])
    spare = spare_names(*left, *suffixed.values())
    # A right column whose name is taken even with the suffix is not returned, so any name will do.
    taken = {*left, *(name for name in right if name not in left)}
    renamed = {
        name: next(spare) if name in left and new in taken else new
        for name, new in suffixed.items()
    }
    columns: list[dict[str, Expr]] = [
        {name: Col(name) for name in left},
        {new: Col(name) for name, new in renamed.items()},
    ]
    key_names: list[list[str]] = [[], []]
    keys = [bound([*given], side.schema) for given, side in zip(keys, sides, strict=True)]
    for pair in zip(*keys, strict=True):
        for side, key in enumerate(_alike(pair, [side.schema for side in sides])):
            if isinstance(key, Col):
                key_names[side].append(renamed[key.name] if side else key.name)
            else:
                key_names[side].append(next(spare))
                columns[side][key_names[side][-1]] = key
    inputs = list(map(projected, sides, columns))
    for source, names in zip(inputs, key_names, strict=True):
        schemas.check_keys(names, source.schema)
    if condition is not None:
        (condition,) = bound([condition], pa.schema([*inputs[0].schema, *inputs[1].schema]))
    results: dict[str, Expr] = {name: Col(name) for name in left}
    if how in ("right", "outer"):
        for name in shared:
            theirs = Col(renamed[name])
            results[name] = theirs if how == "right" else Col(name).fill_null(theirs)
    results |= {suffixed[name]: Col(renamed[name]) for name in given}
    return projected(TableJoin(inputs, key_names, how, condition), results)


def _alike(keys: Sequence[Expr], sides: Sequence[pa.Schema]) -> Sequence[Expr]:
    """Converts a pair of keys to types in which equal values have equal encodings."""
    kinds = [type_in(key, schema) for key, schema in zip(keys, sides, strict=True)]
    try:
        return comparable_keys(keys, kinds)
    except TypeError:
        raise TypeError(
            f"cannot join {keys[0]}, which is {kinds[0]}, to {keys[1]}, which is {kinds[1]}; "
            "cast one of them"
        ) from None
