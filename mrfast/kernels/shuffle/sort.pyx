"""A stable radix sort of byte strings.

Rows are sorted by a word that holds seven bytes of their key. Rows that tie are sorted again
by their next word, so each key is read only as deep as it takes to place it.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, Indices, Span, new_column, new_indices, row_at
from mrfast.kernels.memory.raw cimport (
    KEY_GOES_ON, compare_bytes, leading_zeros, shared_prefix, sort_word,
)


cdef enum:
    WORD_BYTES = 7
    INSERTION_LIMIT = 24
    FEWEST_RANKED = 6
    RANK_BITS = 5
    MOST_RANKED = 1 << RANK_BITS
    WIDEST_DIGIT = 12
    # For these many entries, which fit in the cache, a second digit saves most of the insertions.
    FEWEST_FOR_TWO_DIGITS = 1 << WIDEST_DIGIT
    MOST_FOR_TWO_DIGITS = 1 << 17
    NARROW_DIGIT = 10
    # Looking further at once would rescan long keys each time that one of them splits off.
    LONGEST_SKIP = 256


cdef packed struct Item:
    uint64_t word
    uint32_t row


cdef struct Tie:
    size_t start
    size_t count
    size_t depth


def sort_order(Column keys not None):
    """Returns the row numbers in key order. Equal keys keep their order."""
    cdef Buffer storage = new_buffer(2 * keys.count * sizeof(Item)), ties = new_buffer(1024)
    cdef Item* entries = <Item*>storage.data
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            entries[row].row = row
        push(ties, Tie(0, keys.count, 0))
    return finished_order(keys, entries, ties)


def word_order(Buffer words not None):
    """Like `sort_order`, for keys that are unsigned 64-bit words."""
    cdef Indices order = new_indices(words.size // sizeof(uint64_t))
    cdef Buffer storage = new_buffer(2 * order.count * sizeof(Item))
    cdef Item* entries = <Item*>storage.data
    cdef const uint64_t* keys = <uint64_t*>words.data
    cdef uint32_t* rows = order.at
    cdef size_t row, count = order.count
    with nogil:
        for row in range(count):
            entries[row] = Item(keys[row], row)
        sort_entries(entries, entries + count, count)
        for row in range(count):
            rows[row] = entries[row].row
    return order


def sort_order_in_groups(
    Column keys not None, Column prefixes not None, Indices groups not None, size_t group_count
):
    """The row numbers in order of group and then of key, and the groups' bounds in that order.

    Each key starts with its prefix, which its whole group shares. This beats `sort_order` on many
    small groups, since it reads the keys in the order in which they lie in memory.
    """
    cdef Buffer storage = new_buffer(2 * keys.count * sizeof(Item)), ties = new_buffer(1024)
    cdef Item* entries = <Item*>storage.data
    cdef Column rests = new_column(keys.buffer, keys.count)
    cdef Indices bounds = new_indices(group_count + 2)
    # A group's cursor ends where the next group begins, so it is kept in that one's bound.
    cdef uint32_t* cursors = bounds.at + 1
    cdef size_t row, group, skipped, depth = LONGEST_SKIP
    cdef Tie tie
    if keys.count and keys.spans[0].size - prefixes.spans[0].size <= WORD_BYTES:
        depth = 0  # Keys like the first fit in one word, so nothing is gained by skipping bytes.
    with nogil:
        memset(bounds.at, 0, bounds.count * sizeof(uint32_t))
        for row in range(keys.count):
            skipped = prefixes.spans[row].size
            rests.spans[row] = Span(keys.spans[row].start + skipped, keys.spans[row].size - skipped)
            depth = shared_prefix(
                row_at(rests, 0), row_at(rests, row), min(depth, rests.spans[row].size)
            )
            cursors[groups.at[row] + 1] += 1
        for group in range(group_count):
            cursors[group + 1] += cursors[group]
        for row in range(keys.count):
            entries[cursors[groups.at[row]]] = Item(word_of(rests, row, depth), row)
            cursors[groups.at[row]] += 1
        for group in range(group_count):
            tie = Tie(bounds.at[group], bounds.at[group + 1] - bounds.at[group], depth)
            sort_by_words(entries, entries + keys.count, tie, ties)
    bounds.count -= 1
    return finished_order(rests, entries, ties), bounds


def is_sorted(Column keys not None):
    """Whether the keys are in ascending order."""
    cdef size_t row
    for row in range(1, keys.count):
        if 0 < compare_bytes(
            row_at(keys, row - 1), keys.spans[row - 1].size, row_at(keys, row), keys.spans[row].size
        ):
            return False
    return True


cdef Indices finished_order(Column keys, Item* entries, Buffer ties):
    """Breaks all the ties. As many spare entries follow those that are in use."""
    cdef Indices order = new_indices(keys.count)
    cdef size_t row
    cdef Tie tie
    with nogil:
        while ties.size:
            ties.size -= sizeof(Tie)
            tie = (<Tie*>(ties.data + ties.size))[0]
            break_tie(keys, entries, entries + keys.count, tie, ties)
        for row in range(keys.count):
            order.at[row] = entries[row].row
    return order


cdef inline uint64_t word_of(Column keys, size_t row, size_t depth) noexcept nogil:
    return sort_word(row_at(keys, row) + depth, keys.spans[row].size - depth)


cdef inline int push(Buffer ties, Tie tie) except -1 nogil:
    if tie.count > 1:
        (<Tie*>advance(ties, sizeof(Tie)))[0] = tie
    return 0


cdef int break_tie(Column keys, Item* entries, Item* spare, Tie tie, Buffer ties) except -1 nogil:
    """Sorts rows that share their first `tie.depth` bytes, and queues those that still tie."""
    cdef Item* tied = entries + tie.start
    cdef size_t index
    tie.depth += common_length(keys, tied, tie.count, tie.depth)
    for index in range(tie.count):
        tied[index].word = word_of(keys, tied[index].row, tie.depth)
    return sort_by_words(entries, spare, tie, ties)


cdef inline int sort_by_words(Item* entries, Item* spare, Tie tie, Buffer ties) except -1 nogil:
    """Sorts entries by their words, which are from `tie.depth`, and queues those that still tie."""
    cdef Item* tied = entries + tie.start
    cdef size_t index, first = 0
    sort_entries(tied, spare, tie.count)
    for index in range(1, tie.count + 1):
        if index == tie.count or tied[index].word != tied[first].word:
            if tied[first].word & 0xff == KEY_GOES_ON:
                push(ties, Tie(tie.start + first, index - first, tie.depth + WORD_BYTES))
            first = index
    return 0


cdef size_t common_length(Column keys, Item* entries, size_t count, size_t depth) noexcept nogil:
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


cdef void sort_entries(Item* entries, Item* spare, size_t count) noexcept nogil:
    """Radix-sorts by the highest bits that differ, and finishes with an insertion sort."""
    if count < FEWEST_RANKED:
        insertion_sort(entries, entries, count)
        return
    if count <= MOST_RANKED:
        place_by_rank(entries, spare, count)
        insertion_sort(spare, entries, count)
        return
    cdef size_t index, digit, largest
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
    if shift and FEWEST_FOR_TWO_DIGITS <= count <= MOST_FOR_TWO_DIGITS:
        # Both digits are narrower than one would be, so that their cursors stay in the cache.
        shift = max(0, shift + bits - 2 * NARROW_DIGIT)
        distribute(entries, spare, count, lowest, shift, NARROW_DIGIT)
        largest = distribute(spare, entries, count, lowest, shift + NARROW_DIGIT, NARROW_DIGIT)
    else:
        largest = distribute(entries, spare, count, lowest, shift, bits)
        memcpy(entries, spare, count * sizeof(Item))
    if not shift:
        return

    # A long run of equal digits is sorted again. The short ones are left to the insertion sort.
    cdef size_t start = 0
    while largest > INSERTION_LIMIT and start + INSERTION_LIMIT < count:
        digit = (entries[start].word - lowest) >> shift
        index = start + INSERTION_LIMIT
        while index < count and (entries[index].word - lowest) >> shift == digit:
            index += 1
        if index == start + INSERTION_LIMIT:
            start += 1
        else:
            sort_entries(entries + start, spare, index - start)
            start = index
    insertion_sort(entries, entries, count)


cdef inline size_t distribute(
    const Item* entries, Item* out, size_t count, uint64_t lowest, int shift, int bits
) noexcept nogil:
    """Sorts by one digit of each word's excess over `lowest`. Returns the longest tie."""
    cdef uint32_t cursors[1 << WIDEST_DIGIT]
    cdef uint32_t size, start = 0, largest = 0
    cdef size_t index, digit, mask = (1 << bits) - 1
    memset(cursors, 0, (mask + 1) * sizeof(uint32_t))
    for index in range(count):
        cursors[(entries[index].word - lowest) >> shift & mask] += 1
    for digit in range(mask + 1):
        size = cursors[digit]
        cursors[digit] = start
        start += size
        largest = max(largest, size)
    for index in range(count):
        digit = (entries[index].word - lowest) >> shift & mask
        start = cursors[digit]
        cursors[digit] = start + 1
        out[start] = entries[index]
    return largest


cdef void place_by_rank(const Item* entries, Item* out, size_t count) noexcept nogil:
    """Nearly sorts a few entries, by counting for each how many others come before it.

    That has no branches to mispredict. It compares only the highest bits that differ, and then the
    position, so that the compiler can do several comparisons in one instruction.
    """
    cdef int32_t keys[MOST_RANKED]
    cdef int32_t ranks[MOST_RANKED]
    cdef size_t index, other
    cdef uint64_t differing = 1
    for index in range(<size_t>MOST_RANKED):
        keys[index] = ranks[index] = 0
    for index in range(count):
        differing |= entries[index].word ^ entries[0].word
    cdef int shared = leading_zeros(differing)
    for index in range(count):
        keys[index] = (entries[index].word << shared >> (33 + RANK_BITS) << RANK_BITS) | index
    for other in range(count):
        for index in range(<size_t>MOST_RANKED):
            ranks[index] += keys[other] < keys[index]
    for index in range(count):
        out[ranks[index]] = entries[index]


cdef inline void insertion_sort(const Item* given, Item* entries, size_t count) noexcept nogil:
    """Sorts the given entries into `entries`, which may be the same place."""
    cdef size_t index, place
    cdef Item entry
    for index in range(count):
        entry = given[index]
        place = index
        while place and entries[place - 1].word > entry.word:
            entries[place] = entries[place - 1]
            place -= 1
        entries[place] = entry
