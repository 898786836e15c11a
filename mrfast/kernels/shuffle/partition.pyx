"""Range partitioning: sampling keys, and finding each key's place among the splitters."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, new_buffer
from mrfast.kernels.memory.column cimport Column, Indices, new_indices, row_at
from mrfast.kernels.memory.raw cimport compare_bytes, shared_prefix, sort_word


cdef enum:
    # Searches run in lockstep, so that their loads overlap.
    LOCKSTEP = 16


@cython.final
cdef class RangeSearch:
    """Finds the bucket of each key by binary search among sorted splitters.

    Bucket b takes the keys above splitter b - 1, up to and including splitter b. A frequent key may
    be several splitters in a row. Its rows then go to the bucket at `position`, from 0 to 1, along
    that run. Each task passes its place in the input, which spreads the key over those buckets and
    still keeps its rows in order.
    """

    cdef Column splitters
    cdef Buffer storage
    cdef uint64_t* words
    cdef Indices run_end
    cdef size_t padded_count
    cdef size_t shared
    cdef double position

    def __init__(self, Column splitters not None, double position=0):
        cdef size_t index, count = splitters.count
        self.splitters, self.position = splitters, position
        if count:
            self.shared = shared_prefix(
                row_at(splitters, 0),
                row_at(splitters, count - 1),
                min(splitters.spans[0].size, splitters.spans[count - 1].size),
            )
        self.padded_count = 1
        while self.padded_count <= count:
            self.padded_count *= 2
        self.storage = new_buffer(8 * self.padded_count)
        self.words = <uint64_t*>self.storage.data
        for index in range(self.padded_count):
            self.words[index] = self.word_of(splitters, index) if index < count else ~(<uint64_t>0)
        self.run_end = new_indices(count)
        for index in reversed(range(count)):
            if index + 1 < count and not self.compare(splitters, index, index + 1):
                self.run_end.at[index] = self.run_end.at[index + 1]
            else:
                self.run_end.at[index] = index + 1

    def buckets(self, Column keys not None):
        """Returns the bucket of each key."""
        cdef Indices chosen = new_indices(keys.count)
        cdef uint64_t words[LOCKSTEP]
        cdef uint32_t* places
        cdef size_t lane, lanes, step, first = 0
        with nogil:
            while first < keys.count:
                lanes = min(<size_t>LOCKSTEP, keys.count - first)
                places = chosen.at + first
                for lane in range(lanes):
                    words[lane] = self.word_of(keys, first + lane)
                    places[lane] = 0
                step = self.padded_count // 2
                while step:
                    for lane in range(lanes):
                        places[lane] += step * (self.words[places[lane] + step - 1] < words[lane])
                    step //= 2
                for lane in range(lanes):
                    if self.words[places[lane]] == words[lane]:
                        places[lane] = self.break_tie(keys, first + lane, places[lane])
                first += lanes
        return chosen

    cdef inline uint64_t word_of(self, Column keys, size_t row) noexcept nogil:
        """Returns the sort word that follows the splitters' common prefix.

        A key without that prefix lies before or after all splitters, and gets an extreme value.
        """
        cdef const uint8_t* key = row_at(keys, row)
        cdef size_t size = keys.spans[row].size
        if self.shared and self.shared != shared_prefix(
            key, row_at(self.splitters, 0), min(size, self.shared)
        ):
            return 0 if self.compare(keys, row, 0) < 0 else ~(<uint64_t>1)
        return sort_word(key + self.shared, size - self.shared)

    cdef uint32_t break_tie(self, Column keys, size_t row, size_t low) noexcept nogil:
        """Finishes a search by comparing whole keys, where their sort words were equal."""
        cdef size_t middle, high = self.run_end.at[low]
        if self.words[high] == self.words[low]:
            high = self.splitters.count
        cdef int order = self.compare(keys, row, low)
        if order > 0:
            low = self.run_end.at[low]
            while low < high:
                middle = (low + high) // 2
                if self.compare(keys, row, middle) > 0:
                    low = middle + 1
                else:
                    high = middle
            order = self.compare(keys, row, low) if low < self.splitters.count else 1
        if order:
            return low
        return low + <size_t>(self.position * (self.run_end.at[low] - low))

    cdef inline int compare(self, Column keys, size_t row, size_t splitter) noexcept nogil:
        return compare_bytes(
            row_at(keys, row),
            keys.spans[row].size,
            row_at(self.splitters, splitter),
            self.splitters.spans[splitter].size,
        )


def rows_every(Column keys not None, Column values not None, size_t stride, size_t due):
    """Samples one row for every `stride` bytes, starting after `due` bytes.

    Returns the row numbers, and the `due` for the next batch.
    """
    cdef size_t row, passed = 0
    cdef list rows = []
    for row in range(keys.count):
        passed += keys.spans[row].size + values.spans[row].size + 16
        while passed > due:
            rows.append(row)
            due += stride
    return Indices(rows), due - passed
