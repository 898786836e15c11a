"""Functions of lists, maps and structs. Each works on all the items of a column at once."""

from itertools import combinations
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.comparisons import alike, compare
from mrfast.frames.expressions.library.arguments import constant, integer, text
from mrfast.frames.expressions.operands import Datum, on_arrays


class _Items(NamedTuple):
    """The items of an array of lists, or the entries of an array of maps, laid end to end."""

    values: pa.Array
    offsets: pa.Array
    """Where each row's items start, and then where the last row's end."""
    is_null: pa.Array

    @classmethod
    def of(cls, lists: pa.Array) -> "_Items":
        if types.is_map(kind := lists.type):
            lists = lists.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        elif not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            raise pa.ArrowTypeError(f"an array is needed, not {kind}")
        lengths = pc.list_value_length(lists).fill_null(0)
        return cls(lists.flatten(), _running_total(lengths), lists.is_null())

    def rows(self) -> pa.Array:
        """The row of each item."""
        return pc.list_parent_indices(pa.LargeListArray.from_arrays(self.offsets, self.values))

    def lists_of(self, values: pa.Array) -> pa.Array:
        """Lists of the same lengths, with other items."""
        return pa.ListArray.from_arrays(self.offsets.cast(pa.int32()), values, mask=self.is_null)

    def first_where(self, mask: pa.Array) -> pa.Array:
        """For each row, the place in `values` of its first item that is true in `mask`, or null."""
        mask = mask.fill_null(False)
        counts = _running_total(mask).take(self.offsets)
        before, after = counts[:-1], counts[1:]
        return pc.indices_nonzero(mask).take(pc.if_else(pc.greater(after, before), before, None))


def _running_total(counts: pa.Array) -> pa.Array:
    """0, and then the sum after each count."""
    return pc.cumulative_sum(pa.concat_arrays([pa.array([0]), counts.cast(pa.int64())]))


def _range(count: int, step: int = 1) -> pa.Array:
    """The first `count` multiples of `step`."""
    return _running_total(pa.repeat(step, count))[:count]


def _entries(maps: pa.Array) -> _Items:
    if not types.is_map(maps.type):
        raise pa.ArrowTypeError(f"a map is needed, not {maps.type}")
    return _Items.of(maps)


def make_list(*values: Datum) -> Datum:
    """A list of the values, in their common type."""
    return on_arrays(_zipped, *alike(*values))


def _zipped(*columns: pa.Array) -> pa.Array:
    width, count = len(columns), len(columns[0])
    places = _range(width * count)
    rows = pc.divide(places, width)
    column_starts = pc.multiply(pc.subtract(places, pc.multiply(rows, width)), count)
    items = pa.concat_arrays(columns).take(pc.add(column_starts, rows))
    return pa.ListArray.from_arrays(_range(count + 1, width).cast(pa.int32()), items)


def make_map(*keys_and_values: Datum) -> Datum:
    """A map from keys and values in turn. A key that is null, or is there twice, is an error."""
    if len(keys_and_values) % 2:
        raise pa.ArrowTypeError("a map needs a value for each key")
    size = len(keys_and_values) // 2

    def build(*columns: pa.Array) -> pa.Array:
        if any(key.null_count for key in columns[:size]):
            raise pa.ArrowInvalid("a map's key cannot be null")
        if any(compare("equal", *pair).true_count for pair in combinations(columns[:size], 2)):
            raise pa.ArrowInvalid("a map cannot have the same key twice")
        keys, values = _zipped(*columns[:size]), _zipped(*columns[size:])
        return pa.MapArray.from_arrays(keys.offsets, keys.values, values.values)

    return on_arrays(build, *alike(*keys_and_values[::2]), *alike(*keys_and_values[1::2]))


def item(container: Datum, key: Datum) -> Datum:
    """A struct's field, a map's value, or a list's item from 0 or back from -1. Else null."""
    if types.is_struct(kind := container.type):
        if (place := kind.get_field_index(name := constant(key, str, "a field's name"))) < 0:
            names = ", ".join(field.name for field in kind)
            raise pa.ArrowTypeError(f"no field is called {name!r}; there are {names}")
        return pc.struct_field(container, [place])
    if types.is_map(kind):
        return on_arrays(_map_value, container, key)
    if not types.is_nested(kind):
        raise pa.ArrowTypeError(f"a struct, a map or an array is needed, not {kind}")
    return on_arrays(_list_item, container, integer(key))


def _list_item(lists: pa.Array, indices: pa.Array) -> pa.Array:
    items = _Items.of(lists)
    starts, ends = items.offsets[:-1], items.offsets[1:]
    places = pc.add(pc.if_else(pc.less(indices, 0), ends, starts), indices)
    is_inside = pc.and_(pc.greater_equal(places, starts), pc.less(places, ends))
    return items.values.take(pc.if_else(is_inside, places, None))


def _map_value(maps: pa.Array, sought: pa.Array) -> pa.Array:
    entries = _entries(maps)
    keys, values = entries.values.flatten()
    return values.take(entries.first_where(compare("equal", keys, sought.take(entries.rows()))))


def map_part(place: int, maps: Datum) -> Datum:
    """The list of each map's keys if `place` is 0, or of its values if it is 1."""

    def part(array: pa.Array) -> pa.Array:
        entries = _entries(array)
        return entries.lists_of(entries.values.flatten()[place])

    return on_arrays(part, maps)


def map_entries(maps: Datum) -> Datum:
    """The list of each map's entries, as structs of a key and a value."""
    return on_arrays(lambda array: (entries := _entries(array)).lists_of(entries.values), maps)


def with_positions(lists: Datum) -> Datum:
    """Makes each item into a struct of its position `pos`, from 0, and the item `col`."""

    def numbered(array: pa.Array) -> pa.Array:
        items = _Items.of(array)
        places = pc.subtract(_range(len(items.values)), items.offsets.take(items.rows()))
        pairs = pa.StructArray.from_arrays([places.cast(pa.int32()), items.values], ["pos", "col"])
        return items.lists_of(pairs)

    return on_arrays(numbered, lists)


def array_contains(lists: Datum, value: Datum, *, null_is_unknown: bool = False) -> Datum:
    """Whether a list has the value. With `null_is_unknown`, a null item makes a false null."""

    def contains(array: pa.Array, sought: pa.Array) -> pa.Array:
        items = _Items.of(array)
        found = items.first_where(compare("equal", items.values, sought.take(items.rows())))
        is_unknown = pc.or_(items.is_null, sought.is_null())
        if null_is_unknown:
            has_null = items.first_where(items.values.is_null()).is_valid()
            is_unknown = pc.or_(is_unknown, pc.and_(has_null, found.is_null()))
        return pc.if_else(is_unknown, None, found.is_valid())

    return on_arrays(contains, lists, value)


def array_join(lists: Datum, separator: Datum) -> Datum:
    """Joins the items that are not null, as text."""

    def join(array: pa.Array, separators: pa.Array) -> pa.Array:
        items = _Items.of(array)
        kept = items._replace(offsets=_running_total(items.values.is_valid()).take(items.offsets))
        texts = items.values.drop_null().cast(pa.string())
        return pc.binary_join(kept.lists_of(texts), separators.cast(pa.string()))

    return on_arrays(join, lists, text(separator))


def sort_array(lists: Datum, ascending: Datum = True, *, nulls_first: bool | None = None) -> Datum:
    """Sorts each list. By default a null is less than any value. NaN is greater than any number."""
    upwards = constant(ascending, bool, "the order")
    order = "ascending" if upwards else "descending"
    nulls_lead = upwards if nulls_first is None else nulls_first

    def sort(array: pa.Array) -> pa.Array:
        items = _Items.of(array)
        keys = [(items.rows(), "ascending")]
        keys.append((items.values.is_null(), "descending" if nulls_lead else "ascending"))
        keys += ((key, order) for key in _sort_keys(items.values))
        table = pa.table({str(place): key for place, (key, _) in enumerate(keys)})
        places = pc.sort_indices(table, [(str(place), way) for place, (_, way) in enumerate(keys)])
        return items.lists_of(items.values.take(places))

    return on_arrays(sort, lists)


def _sort_keys(values: pa.Array) -> list[pa.Array]:
    """Flat arrays that sort as the values do. Structs sort by their fields in turn."""
    if types.is_struct(values.type):
        return [key for field in values.flatten() for key in (field.is_valid(), *_sort_keys(field))]
    if types.is_nested(values.type):
        raise pa.ArrowTypeError(f"items of type {values.type} cannot be sorted")
    return [pc.is_nan(values), values] if types.is_floating(values.type) else [values]
