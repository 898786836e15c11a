"""Brings equal keys together, and finds where their groups begin."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from mrfast.kernels.memory.column cimport Column, Indices, Span, new_column, new_indices, row_at
from mrfast.kernels.memory.raw cimport load_up_to, shared_prefix


def group_bounds(Column keys not None):
    """Returns the first row of each run of equal keys, and then the number of rows."""
    cdef Indices bounds = new_indices(keys.count + 1)
    cdef size_t row, groups = 0
    with nogil:
        for row in range(keys.count):
            bounds.at[groups] = row
            groups += not row or differs_from_previous(keys, row)
    bounds.at[groups] = keys.count
    bounds.count = groups + 1
    return bounds


def order_by_group(Indices groups not None, size_t group_count):
    """Counting-sorts rows by group number. Returns their order, and the groups' bounds in it."""
    cdef Indices order = new_indices(groups.count), bounds = new_indices(group_count + 2)
    # A group's cursor ends where the next group begins, so it is kept in that one's bound.
    cdef uint32_t* cursors = bounds.at + 1
    cdef size_t row, group
    with nogil:
        memset(bounds.at, 0, bounds.count * sizeof(uint32_t))
        for row in range(groups.count):
            cursors[groups.at[row] + 1] += 1
        for group in range(group_count):
            cursors[group + 1] += cursors[group]
        for row in range(groups.count):
            order.at[cursors[groups.at[row]]] = row
            cursors[groups.at[row]] += 1
    bounds.count -= 1
    return order, bounds


def group_parts(Column keys not None):
    """Returns the grouping prefix of each compound key. Its size is in the key's last 4 bytes."""
    cdef Column parts = new_column(keys.buffer, keys.count)
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            parts.spans[row] = Span(
                keys.spans[row].start, load_up_to(row_at(keys, row) + keys.spans[row].size - 4, 4)
            )
    return parts


cdef inline bint differs_from_previous(Column keys, size_t row) noexcept nogil:
    cdef size_t size = keys.spans[row].size
    return size != keys.spans[row - 1].size or size != shared_prefix(
        row_at(keys, row), row_at(keys, row - 1), size
    )
