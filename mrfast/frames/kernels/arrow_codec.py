"""Arrow columns of any type as rows of bytes. Nested types are written as one binary field."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.kernels import arrow_fields
from mrfast.frames.kernels.arrow_fields import Field
from mrfast.frames.kernels.vectors import array_as_column, column_as_array
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

BINARY = pa.large_binary()


class SortOrder(NamedTuple):
    """The direction of one sort column, and the place of its nulls."""

    descending: bool = False
    nulls_last: bool = False


def sort_orders(
    descending: bool | Sequence[bool], nulls_last: bool | Sequence[bool] | None, count: int
) -> list[SortOrder]:
    """The orders of `count` columns, from a user's options. By default a null is the least."""
    downwards = _flags("descending", descending, count)
    last = downwards if nulls_last is None else _flags("nulls_last", nulls_last, count)
    return list(map(SortOrder, downwards, last))


def _flags(option: str, given: bool | Sequence[bool], count: int) -> list[bool]:
    flags = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(flags) != count or not all(isinstance(flag, bool) for flag in flags):
        raise ValueError(f"{option} must be True, False or a list of {count} such, not {given!r}")
    return list(map(bool, flags))


class ArrowCodec:
    """Encodes columns of the given types as rows of bytes, and decodes them.

    With `orders`, the rows are sort keys: memcmp orders them as the columns are ordered. Without,
    every value decodes exactly as it was.
    """

    def __init__(
        self, kinds: Sequence[pa.DataType], orders: Sequence[SortOrder] | None = None
    ) -> None:
        self.kinds, self._orders = list(kinds), orders
        self._flatteners = [_flattener_for(kind) for kind in kinds]
        self.flat_kinds = [flattener.flat for flattener in self._flatteners]
        self._fields = [
            Field(flat, orders is not None, *order)
            for flat, order in zip(self.flat_kinds, orders or repeat(SortOrder()), strict=False)
        ]

    def __reduce__(self) -> tuple[object, ...]:
        return ArrowCodec, (self.kinds, self._orders)

    def encode(self, arrays: Sequence[pa.Array], count: int, mark: int | None = None) -> Column:
        """Encodes arrays of `count` rows. `mark` is a byte to put at the start of each row."""
        return arrow_fields.encode(self._fields, self.flatten(arrays), count, mark)

    def decode(self, rows: Column, marked: bool = False) -> list[pa.Array]:
        """The inverse of `encode`. `marked` says that each row starts with a mark."""
        if not self._fields:
            return []
        return self.restore(arrow_fields.decode(self._fields, rows, marked))

    def flatten(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """Converts arrays to `flat_kinds`, which have no children. Most are flat already."""
        return [one.flatten(array) for one, array in zip(self._flatteners, arrays, strict=True)]

    def restore(self, flat: Sequence[pa.Array]) -> list[pa.Array]:
        """The inverse of `flatten`."""
        return [one.restore(array) for one, array in zip(self._flatteners, flat, strict=True)]

    def leading(self, rows: Column) -> Column:
        """The part of each row that holds these columns, where more columns follow them."""
        return arrow_fields.leading(self._fields, rows)

    def pack(self, arrays: Sequence[pa.Array], count: int) -> pa.Array:
        """Encodes the rows into a binary array."""
        return column_as_array(self.encode(arrays, count))

    def unpack(self, rows: pa.Array) -> list[pa.Array]:
        """The inverse of `pack`."""
        return self.decode(array_as_column(rows))


def can_be_key(kind: pa.DataType) -> bool:
    """Whether a column of this type can be sorted, grouped or joined on."""
    return not types.is_nested(getattr(kind, "storage_type", kind))


def is_kept_by_key(kind: pa.DataType) -> bool:
    """Whether a key decodes to exactly its value. Floats do not: -0.0 becomes 0.0."""
    return not types.is_floating(getattr(kind, "storage_type", kind))


class _Flattener:
    """Converts arrays to and from a type that the kernel encodes. This base changes nothing."""

    def __init__(self, kind: pa.DataType, flat: pa.DataType = BINARY) -> None:
        self.kind, self.flat = kind, flat

    def flatten(self, array: pa.Array) -> pa.Array:
        return array

    def restore(self, flat: pa.Array) -> pa.Array:
        return flat


class _Null(_Flattener):
    def flatten(self, array: pa.Array) -> pa.Array:
        return pa.nulls(len(array), self.flat)

    def restore(self, flat: pa.Array) -> pa.Array:
        return pa.nulls(len(flat))


class _Extension(_Flattener):
    def __init__(self, kind: pa.DataType) -> None:
        self._storage = _flattener_for(kind.storage_type)
        super().__init__(kind, self._storage.flat)

    def flatten(self, array: pa.Array) -> pa.Array:
        return self._storage.flatten(array.storage)

    def restore(self, flat: pa.Array) -> pa.Array:
        return pa.ExtensionArray.from_storage(self.kind, self._storage.restore(flat))


class _Struct(_Flattener):
    """A struct is its encoded children, followed by a field that says whether it is null."""

    def __init__(self, kind: pa.DataType) -> None:
        super().__init__(kind)
        self._children = ArrowCodec([*(field.type for field in kind), pa.bool_()])

    def flatten(self, array: pa.Array) -> pa.Array:
        children = [array.field(index) for index in range(self.kind.num_fields)]
        return self._children.pack([*children, array.is_null()], len(array))

    def restore(self, flat: pa.Array) -> pa.Array:
        *children, nulls = self._children.unpack(flat)
        return _nested(self.kind, pc.invert(nulls), [], children)


class _List(_Flattener):
    """Lists and maps: a row is its items' rows, each after its size."""

    def __init__(self, kind: pa.DataType) -> None:
        super().__init__(kind)
        self._item = kind.field(0)
        self._items, self._sizes = ArrowCodec([self._item.type]), ArrowCodec([BINARY])

    def flatten(self, array: pa.Array) -> pa.Array:
        if types.is_fixed_size_list(self.kind):
            size = self.kind.list_size
            items = array.values.slice(array.offset * size, len(array) * size)
            bounds = pc.cumulative_sum(pa.repeat(size, len(array) + 1), start=-size)
        elif len(array):
            first, last = array.offsets[0].as_py(), array.offsets[-1].as_py()
            items = array.values.slice(first, last - first)
            bounds = pc.subtract(array.offsets, first)
        else:
            return pa.nulls(0, BINARY)
        rows = self._sizes.pack([self._items.pack([items], len(items))], len(items))
        _, starts, content = rows.buffers()
        starts = pa.Array.from_buffers(pa.int64(), len(rows) + 1, [None, starts]).take(bounds)
        validity = _bits(array.is_valid())
        return pa.Array.from_buffers(BINARY, len(array), [validity, starts.buffers()[1], content])

    def restore(self, flat: pa.Array) -> pa.Array:
        rows, offsets = arrow_fields.split_items(array_as_column(flat))
        items = self._items.decode(rows)
        if isinstance(self.kind, pa.ListType | pa.MapType):
            return _nested(
                self.kind, flat.is_valid(), offsets.cast(pa.int32()).buffers()[1:], items
            )
        # A null in a fixed-size list has items, which were not written. The cast adds them.
        lists = _nested(pa.large_list(self._item), flat.is_valid(), offsets.buffers()[1:], items)
        return lists.cast(self.kind)


class _Serialized(_Flattener):
    """Unions, list views and the like: each value in Arrow's stream format. Slow, but exact."""

    def flatten(self, array: pa.Array) -> pa.Array:
        rows = (pa.record_batch([array.take([row])], [""]) for row in range(len(array)))
        return pa.array([bytes(serialized(row)) for row in rows], BINARY)

    def restore(self, flat: pa.Array) -> pa.Array:
        values = [pa.ipc.open_stream(row.as_py()).read_next_batch()[0] for row in flat]
        return pa.concat_arrays(values or [pa.nulls(0, self.kind)])


def serialized(batch: pa.RecordBatch) -> Buffer:
    """Writes a batch in Arrow's stream format, which includes the schema."""

    def write(sink: pa.NativeFile) -> int:
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return int(sink.tell())

    content = Buffer()
    size = write(pa.MockOutputStream())
    content.fill(lambda view: write(pa.FixedSizeBufferWriter(pa.py_buffer(view))), size)
    return content


def _flattener_for(kind: pa.DataType) -> _Flattener:
    if isinstance(kind, pa.BaseExtensionType):
        return _Extension(kind)
    if types.is_null(kind):
        return _Null(kind, pa.bool_())
    if types.is_struct(kind):
        return _Struct(kind)
    if isinstance(kind, pa.ListType | pa.MapType | pa.LargeListType | pa.FixedSizeListType):
        return _List(kind)
    is_view = types.is_string_view(kind) or types.is_binary_view(kind)
    is_encoded = types.is_dictionary(kind) or types.is_run_end_encoded(kind)
    if is_view or is_encoded or types.is_nested(kind):
        return _Serialized(kind)
    return _Flattener(kind, kind)


def _bits(mask: pa.Array) -> pa.Buffer:
    return (pa.concat_arrays([mask]) if mask.offset else mask).buffers()[1]


def _nested(
    kind: pa.DataType, valid: pa.Array, buffers: list[pa.Buffer], children: list[pa.Array]
) -> pa.Array:
    validity = _bits(valid) if valid.false_count else None
    return pa.Array.from_buffers(kind, len(valid), [validity, *buffers], children=children)
