"""Reads Arrow arrays of any flat type as 64-bit words, so that one loop serves all types."""

from mrfast.frames.kernels.vectors cimport sized_buffer, view

from pyarrow import types

cdef dict storage_by_type_id = {}


cdef int storage_of(object kind) except -1:
    """Returns SIGNED, UNSIGNED, FLOAT, BOOLEAN or BYTES."""
    if types.is_boolean(kind):
        return BOOLEAN
    if types.is_floating(kind):
        return FLOAT
    if types.is_unsigned_integer(kind):
        return UNSIGNED
    is_number = types.is_integer(kind) or types.is_decimal(kind) or types.is_temporal(kind)
    return SIGNED if is_number else BYTES


cdef Buffer flat_views(list arrays, size_t count):
    """Returns a FlatColumn for each array of `count` rows. They are valid while the arrays live."""
    cdef Buffer columns = sized_buffer(len(arrays) * sizeof(FlatColumn))
    cdef FlatColumn* column
    cdef Py_ssize_t index
    for index, array in enumerate(arrays):
        if <size_t>len(array) != count:
            raise ValueError("the columns differ in length")
        kind = array.type
        if (storage := storage_by_type_id.get(kind.id)) is None:
            storage = storage_by_type_id[kind.id] = storage_of(kind)
        column = <FlatColumn*>columns.data + index
        column.vector, column.storage = view(array), storage
    return columns


cdef const int64_t* read_words(
    const FlatColumn* column, size_t start, size_t count, int64_t* spare
) noexcept nogil:
    """Returns `word_at` for some rows, with 0 for a null: where they lie, or else in `spare`."""
    cdef FlatColumn own = column[0]  # A copy, which the compiler can keep in registers.
    cdef const int32_t* halves
    cdef size_t row
    if own.storage != BYTES and own.vector.width == 8 and not own.vector.validity:
        return <const int64_t*>own.vector.values + start
    if own.storage == SIGNED and own.vector.width == 4:
        halves = <const int32_t*>own.vector.values + start
        for row in range(count):
            spare[row] = halves[row]
    elif own.vector.offsets and own.vector.width == 4:
        halves = <const int32_t*>own.vector.offsets + start
        for row in range(count):
            spare[row] = halves[row + 1] - halves[row]
    elif own.vector.offsets:
        for row in range(count):
            spare[row] = (<const int64_t*>own.vector.offsets)[start + row + 1]
            spare[row] -= (<const int64_t*>own.vector.offsets)[start + row]
    elif own.storage != BYTES and own.vector.width >= 8:
        for row in range(count):
            spare[row] = load64(own.vector.values + (start + row) * own.vector.width)
    else:
        for row in range(count):
            spare[row] = word_at(&own, start + row)
    if own.vector.validity:
        for row in range(count):
            spare[row] &= -<int64_t>bit_at(own.vector.validity, own.vector.first_bit + start + row)
    return spare
