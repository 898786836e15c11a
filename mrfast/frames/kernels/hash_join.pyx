"""Computes the row numbers of a hash join: which streamed rows match which held rows."""

cimport cython
from libc.stdint cimport UINT32_MAX, uint8_t, uint32_t
from libc.string cimport memset

from mrfast.kernels.memory.buffer cimport Buffer, new_buffer
from mrfast.kernels.memory.column cimport Indices, new_indices

from mrfast.kernels.shuffle.group import order_by_group


@cython.final
cdef class MatchedRows:
    """A flag for each row, which says whether it has found a match."""

    cdef Buffer storage
    cdef uint8_t* met
    cdef size_t count

    def __init__(self, size_t count):
        self.storage, self.count = new_buffer(count), count
        self.met = self.storage.data
        memset(self.met, 0, count)

    def mark(self, Indices rows not None):
        cdef size_t index
        for index in range(rows.count):
            self.met[rows.at[index]] = 1

    def rows(self, bint met):
        """The numbers of the rows that have matched or, if `met` is false, that have not."""
        cdef Indices rows = new_indices(self.count + 1)
        cdef size_t row, found = 0
        for row in range(self.count):
            rows.at[found] = row
            found += self.met[row] == met
        rows.count = found
        return rows


@cython.final
cdef class RowsByGroup:
    """The held rows of each group. `found` is a streamed batch's groups, from KeyTable.find."""

    cdef Indices order, bounds
    cdef readonly bint unique

    def __init__(self, Indices groups not None, size_t group_count):
        # Groups are numbered as they appear, so if each has one row, it has that row's number.
        self.unique = groups.count == group_count
        if not self.unique:
            self.order, self.bounds = order_by_group(groups, group_count)

    def pairs(self, Indices found not None, size_t limit):
        """Yields streamed and held row numbers: at most `limit`, or one for each streamed row."""
        cdef size_t row = 0, skip = 0
        if self.unique:
            yield hits(found)
            return
        while row < found.count:
            yield self.some_pairs(found, limit, &row, &skip)

    def mark(self, Indices found not None, MatchedRows marks not None):
        """Marks the held rows of the groups that were found, without pairing them."""
        cdef size_t row, member
        cdef uint32_t group
        for row in range(found.count):
            group = found.at[row]
            if group == UINT32_MAX:
                continue
            if self.unique:
                marks.met[group] = 1
            elif not marks.met[self.order.at[self.bounds.at[group]]]:
                for member in range(self.bounds.at[group], self.bounds.at[group + 1]):
                    marks.met[self.order.at[member]] = 1

    cdef tuple some_pairs(self, Indices found, size_t limit, size_t* next_row, size_t* next_skip):
        cdef Indices streamed = new_indices(limit), held = new_indices(limit)
        cdef const uint32_t* bounds = self.bounds.at
        cdef const uint32_t* order = self.order.at
        cdef size_t member, stop, count = 0, row = next_row[0], skip = next_skip[0]
        cdef uint32_t group
        with nogil:
            while row < found.count and count < limit:
                group = found.at[row]
                if group != UINT32_MAX:
                    stop = min(<size_t>bounds[group + 1], bounds[group] + skip + limit - count)
                    for member in range(bounds[group] + skip, stop):
                        streamed.at[count], held.at[count] = row, order[member]
                        count += 1
                    skip = stop - bounds[group] if stop < bounds[group + 1] else 0
                row += not skip
        streamed.count = held.count = count
        next_row[0], next_skip[0] = row, skip
        return streamed, held


def hits(Indices found not None):
    """The rows whose keys were found, and their groups."""
    cdef Indices rows = new_indices(found.count + 1), groups = new_indices(found.count + 1)
    cdef const uint32_t* sought = found.at
    cdef uint32_t* row_out = rows.at
    cdef uint32_t* group_out = groups.at
    cdef uint32_t group
    cdef size_t row, count = 0
    with nogil:
        for row in range(found.count):
            group = sought[row]
            row_out[count], group_out[count] = row, group
            count += group != UINT32_MAX
    rows.count = groups.count = count
    return rows, groups
