"""Converts values to and from text, and from type to type, as Hive does."""

import base64
from collections import defaultdict
from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.context import running_task
from mrfast.frames.expressions.casts import HIVE_RULES, sql_cast
from mrfast.frames.formats import nested
from mrfast.frames.formats.cells import strings, to_text
from mrfast.frames.formats.hive.java_floats import respelled
from mrfast.frames.formats.hive.splitting import unpadded
from mrfast.frames.kernels.type_tests import is_moment, is_number, is_string, is_string_or_binary

COUNTERS = "hive"
"""The group of the counters of values that were lost or changed."""

# In a file, `2024` is no date, though CAST would make it one.
_DATE_RULES = HIVE_RULES._replace(like_hive=False)
_BOOLEANS = strings(["false", "true"])
_PLACES_ARROW_SPELLS_OUT = 6


def count(what: str, place: str, amount: int) -> None:
    """Counts what has happened to values of a table or a column, if a job is running."""
    if amount and (context := running_task()):
        context.effects.counters[COUNTERS, f"{what}: {place}"] += amount


def losses(counters: Mapping[str, int]) -> list[str]:
    """Sums up those counters, in a sentence for each thing that has happened.

    >>> losses({"cut: t.a": 2, "cut: t.b": 1000})
    ['cut: 2 in t.a, 1,000 in t.b']
    """
    places = defaultdict(list)
    for name, amount in counters.items():
        what, _, place = name.partition(": ")
        places[what].append(f"{amount:,} in {place}")
    return [f"{what}: {', '.join(found)}" for what, found in places.items()]


def parsed(cells: pa.Array, kind: pa.DataType, column: str) -> pa.Array:
    """Reads cells as a flat type. One that does not parse is null and, unless empty, is counted."""
    if is_string(kind):
        return cells
    if types.is_binary(kind):
        return _each(_from_base64, cells, kind)
    if types.is_boolean(kind):
        values = pc.index_in(pc.ascii_lower(cells), _BOOLEANS).cast(kind)
    else:
        values = sql_cast(cells, kind, _DATE_RULES if is_moment(kind) else HIVE_RULES)
    is_exact = types.is_integer(kind) or types.is_decimal(kind)
    if is_exact and (sound := unpadded(cells)) is not None:
        values = pc.if_else(sound, values, pa.nulls(1, kind)[0])
    if values.null_count > cells.null_count:
        lost = pc.binary_length(cells.filter(values.is_null())).cast(pa.bool_())
        count("cells that did not parse, read as NULL", column, lost.true_count)
    return values


def spelled(values: pa.Array) -> pa.Array:
    """Formats flat values as Hive does. Binary values are read as UTF-8."""
    kind = values.type
    if types.is_binary(kind):
        return _each(lambda value: value.decode(errors="replace"), values, pa.string())
    if types.is_decimal(kind) and kind.scale > _PLACES_ARROW_SPELLS_OUT:
        text = to_text(values)
        has_exponents = pc.match_substring(text, "E").true_count
        return _each("{:f}".format, values, pa.string()) if has_exponents else text
    if types.is_timestamp(kind):
        text = to_text(pc.local_timestamp(values) if kind.tz else values)
        return text if kind.unit == "s" else pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")
    return respelled(to_text(values)) if types.is_floating(kind) else to_text(values)


def as_cells(values: pa.Array) -> pa.Array:
    """The inverse of `parsed`. Binary values are in Base64."""
    if types.is_binary(values.type):
        return _each(lambda value: base64.b64encode(value).decode(), values, pa.string())
    return spelled(values)


def converted(values: pa.Array, kind: pa.DataType, column: str, by_name: bool) -> pa.Array:
    """Casts values to a column's type. One that does not fit becomes null, and is counted.

    A struct's fields are matched by position or, with `by_name`, without regard to case. Raises
    TypeError if there is no cast between the types.
    """
    source = values.type
    if source == kind:
        return values
    if types.is_null(source):
        return pa.nulls(len(values), kind)
    if types.is_nested(source) or types.is_nested(kind):
        return _converted_within(values, kind, column, by_name)
    if is_string_or_binary(source) and is_string_or_binary(kind):
        return values.cast(kind)
    if is_string(kind):
        return spelled(values)
    if is_number(source) and types.is_boolean(kind):
        return values.cast(pa.float64(), safe=False).cast(kind)
    if types.is_boolean(source) and is_number(kind):
        values = values.cast(pa.int8())
    elif not (is_string(source) or _are_alike(source, kind, is_number, is_moment)):
        raise TypeError(f"{source} cannot become {kind}")
    result = sql_cast(values, kind, HIVE_RULES)
    count("values that did not fit, made NULL", column, result.null_count - values.null_count)
    return result


def _are_alike(first: pa.DataType, second: pa.DataType, *tests: Callable[..., bool]) -> bool:
    return any(test(first) and test(second) for test in tests)


def _converted_within(values: pa.Array, kind: pa.DataType, column: str, by_name: bool) -> pa.Array:
    source, fields = values.type, nested.child_fields(kind)
    if not _are_alike(source, kind, types.is_struct, types.is_map, nested.is_list):
        raise TypeError(f"{source} cannot become {kind}")
    children = nested.children(values)
    if by_name and types.is_struct(kind):
        named = {field.name.lower(): child for field, child in zip(source, children, strict=True)}
        children = [named.get(field.name.lower(), pa.nulls(len(values))) for field in fields]
    elif len(children) != len(fields):
        raise TypeError(f"{source} cannot become {kind}")
    pairs = zip(children, fields, strict=True)
    children = [converted(child, field.type, column, by_name) for child, field in pairs]
    if types.is_map(kind):
        offsets = nested.list_offsets(values.view(pa.list_(source.field(0))))
        return map_array(offsets, children[0], children[1], kind, values.is_null())
    return nested.with_children(values, children, fields).cast(kind)


def map_array(
    offsets: pa.Array, keys: pa.Array, items: pa.Array, kind: pa.DataType, nulls: pa.Array
) -> pa.Array:
    """Builds maps from their entries. As in Hive, a key that is null or repeated is left out."""
    if (kept := _first_of_each_key(offsets, keys)).false_count:
        totals = pa.concat_arrays([pa.nulls(1, pa.int32()), kept.cast(pa.int32())]).fill_null(0)
        offsets = pc.cumulative_sum(totals).take(offsets)
        keys, items = keys.filter(kept), items.filter(kept)
    entries = pa.StructArray.from_arrays([keys, items], fields=nested.child_fields(kind))
    lists = pa.ListArray.from_arrays(offsets, entries, pa.list_(kind.field(0)), mask=nulls)
    return lists.view(kind)


def _first_of_each_key(offsets: pa.Array, keys: pa.Array) -> pa.Array:
    """Which entries have a key, and are the first in their map with that key."""
    maps = pc.list_parent_indices(pa.ListArray.from_arrays(offsets, keys))
    codes = keys.dictionary_encode()
    pairs = pc.add(pc.multiply(maps, len(codes.dictionary)), codes.indices)
    # The codes count up in order of first appearance, so a repeat's is no new maximum.
    numbers = pairs.dictionary_encode().indices.fill_null(-1)
    highest = pc.cumulative_max(pa.concat_arrays([pa.array([-1], numbers.type), numbers]))
    return pc.greater(numbers, highest[:-1])


def _each(function: Callable[..., object], values: pa.Array, kind: pa.DataType) -> pa.Array:
    return pa.array([None if v is None else function(v) for v in values.to_pylist()], kind)


def _from_base64(cell: str) -> bytes:
    """Hive takes a cell that is not Base64 as it stands."""
    try:
        return base64.b64decode(cell + "=" * (-len(cell) % 4), validate=True)
    except ValueError:
        return cell.encode()
