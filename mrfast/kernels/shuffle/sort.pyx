"""A stable radix sort of byte strings.

Rows are sorted by a word that holds seven bytes of their key. Rows that tie are sorted again
by their next word, so each key is read only as deep as it takes to place it.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, Indices, new_indices, row_at
from mrfast.kernels.memory.raw cimport (
    KEY_GOES_ON, compare_bytes, leading_zeros, shared_prefix, sort_word,
)


cdef enum:
    WORD_BYTES = 7
    INSERTION_LIMIT = 24
    WIDEST_DIGIT = 12
    # Looking further at once would rescan long keys each time that one of them splits off.
    LONGEST_SKIP = 256


cdef packed struct Entry:
    uint64_t word
    uint32_t row


cdef struct Tie:
    size_t start
    size_t count
    size_t depth


def sort_order(Column keys not None):
    """Returns the row numbers in key order. Equal keys keep their order."""
    cdef Buffer storage = new_buffer(2 * keys.count * sizeof(Entry)), ties = new_buffer(1024)
    cdef Entry* entries = <Entry*>storage.data
    cdef Indices order = new_indices(keys.count)
    cdef size_t row
    cdef Tie tie
    with nogil:
        for row in range(keys.count):
            entries[row].row = row
        push(ties, Tie(0, keys.count, 0))
        while ties.size:
            ties.size -= sizeof(Tie)
            tie = (<Tie*>(ties.data + ties.size))[0]
            break_tie(keys, entries, entries + keys.count, tie, ties)
        for row in range(keys.count):
            order.at[row] = entries[row].row
    return order


def is_sorted(Column keys not None):
    """Whether the keys are in ascending order."""
    cdef size_t row
    for row in range(1, keys.count):
        if 0 < compare_bytes(
            row_at(keys, row - 1), keys.spans[row - 1].size, row_at(keys, row), keys.spans[row].size
        ):
            return False
    return True


cdef inline int push(Buffer ties, Tie tie) except -1 nogil:
    if tie.count > 1:
        (<Tie*>advance(ties, sizeof(Tie)))[0] = tie
    return 0


cdef int break_tie(Column keys, Entry* entries, Entry* spare, Tie tie, Buffer ties) except -1 nogil:
    """Sorts rows that share their first `tie.depth` bytes, and queues those that still tie."""
    cdef Entry* tied = entries + tie.start
    cdef size_t index, row, first = 0
    cdef size_t depth = tie.depth + common_length(keys, tied, tie.count, tie.depth)
    for index in range(tie.count):
        row = tied[index].row
        tied[index].word = sort_word(row_at(keys, row) + depth, keys.spans[row].size - depth)
    sort_entries(tied, spare, tie.count)
    for index in range(1, tie.count + 1):
        if index == tie.count or tied[index].word != tied[first].word:
            if tied[first].word & 0xff == KEY_GOES_ON:
                push(ties, Tie(tie.start + first, index - first, depth + WORD_BYTES))
            first = index
    return 0


cdef size_t common_length(Column keys, Entry* entries, size_t count, size_t depth) noexcept nogil:
    """Returns how many bytes after `depth` all the keys share, up to LONGEST_SKIP."""
    cdef size_t index, row, shared = LONGEST_SKIP
    for index in range(count):
        row = entries[index].row
        shared = shared_prefix(
            row_at(keys, entries[0].row) + depth,
            row_at(keys, row) + depth,
            min(shared, keys.spans[row].size - depth),
        )
        if not shared:
            break
    return shared


cdef void sort_entries(Entry* entries, Entry* spare, size_t count) noexcept nogil:
    """Radix-sorts by the highest bits that differ, and finishes with an insertion sort."""
    if count <= INSERTION_LIMIT:
        insertion_sort(entries, count)
        return
    cdef size_t index, digit
    cdef uint64_t lowest = entries[0].word, highest = lowest
    cdef bint in_order = True
    for index in range(count):
        lowest = min(lowest, entries[index].word)
        highest = max(highest, entries[index].word)
        in_order &= highest == entries[index].word
    if in_order:
        return

    cdef int bits = min(WIDEST_DIGIT, 65 - leading_zeros(count))
    cdef int shift = max(0, 64 - leading_zeros(highest - lowest) - bits)
    cdef size_t digits = ((highest - lowest) >> shift) + 1
    cdef uint32_t cursors[1 << WIDEST_DIGIT]
    cdef uint32_t size, start = 0, largest = 0
    memset(cursors, 0, digits * sizeof(uint32_t))
    for index in range(count):
        cursors[(entries[index].word - lowest) >> shift] += 1
    for digit in range(digits):
        size = cursors[digit]
        cursors[digit] = start
        start += size
        largest = max(largest, size)
    for index in range(count):
        digit = (entries[index].word - lowest) >> shift
        spare[cursors[digit]] = entries[index]
        cursors[digit] += 1
    memcpy(entries, spare, count * sizeof(Entry))
    if not shift:
        return

    if largest > INSERTION_LIMIT:
        start = 0
        for digit in range(digits):
            if cursors[digit] - start > INSERTION_LIMIT:
                sort_entries(entries + start, spare, cursors[digit] - start)
            start = cursors[digit]
    insertion_sort(entries, count)


cdef inline void insertion_sort(Entry* entries, size_t count) noexcept nogil:
    cdef size_t index, place
    cdef Entry entry
    for index in range(1, count):
        entry = entries[index]
        place = index
        while place and entries[place - 1].word > entry.word:
            entries[place] = entries[place - 1]
            place -= 1
        entries[place] = entry
