"""Pairs up the values that two sides hold for a key. Rows go from batch to batch undecoded."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from mrfast.kernels.memory.buffer cimport append, append_byte
from mrfast.kernels.memory.column cimport Column, Indices, append_row, row_at
from mrfast.kernels.memory.raw cimport prefetch
from mrfast.kernels.objects.pairs cimport GroupBatch, Writer, end_pair, key_of
from mrfast.kernels.objects.values cimport NONE, TUPLE, Values, preface_size, put_header, value_at

from mrfast.kernels.objects.keys import encode_key
from mrfast.kernels.shuffle.table import ABSENT


def join_groups(group_batches, bint keep_left, bint keep_right, size_t nbytes):
    """Yields batches of (key, (left, right)), from a cogroup's. None stands in for a lacking side.

    A result has the key that its left value came with, or else its right value's.
    """
    cdef Writer out = Writer(nbytes)
    cdef GroupBatch groups
    cdef Column values
    cdef size_t group, start, middle, stop, left, right
    for batch in group_batches:
        if type(batch) is not GroupBatch:
            for key, (lefts, rights) in batch:
                yield from join_long_group(out, key, lefts, rights, keep_left, keep_right)
            continue
        groups = batch
        values = groups.values
        for group in range(groups.bounds.count - 1):
            start, stop = groups.bounds.at[group], groups.bounds.at[group + 1]
            middle = groups.end_of_side(group, start, 0)
            for left in range(start, middle if keep_left and middle == stop else 0):
                if add_pair(out, groups.keys, group, values, left, None, 0):
                    yield out.batch()
            for right in range(middle, stop if keep_right and middle == start else 0):
                if add_pair(out, groups.keys, group, None, 0, values, right):
                    yield out.batch()
            for left in range(start, middle):
                for right in range(middle, stop):
                    if add_pair(out, groups.keys, group, values, left, values, right):
                        yield out.batch()
    if out.keys.count:
        yield out.batch()


def join_long_group(Writer out, key, lefts, rights, bint keep_left, bint keep_right):
    """The right side is read afresh for each left value, so neither has to fit in memory."""
    cdef Column keys = Column([encode_key(key)]), left_column, right_column
    cdef size_t left, right
    if not (len(lefts) or keep_right) or not (len(rights) or keep_left):
        return
    for left_column in lefts.columns() if len(lefts) else [None]:
        for left in range(1 if left_column is None else left_column.count):
            for right_column in rights.columns() if len(rights) else [None]:
                for right in range(1 if right_column is None else right_column.count):
                    if add_pair(out, keys, 0, left_column, left, right_column, right):
                        yield out.batch()


def probe_batches(
    batches, table, Column held not None, Indices bounds not None, bint held_left, bint keep,
    size_t nbytes,
):
    """As join_groups, for a side that streams past one that is held in the table's groups.

    With `keep`, a streamed row that matches nothing is kept.
    """
    cdef Writer out = Writer(nbytes)
    cdef Column keys, values, other
    cdef Indices matches
    cdef size_t row, group, start, stop, match, absent = ABSENT
    for batch in batches:
        keys, values, matches = batch.keys, batch.values, table.find(batch.keys)
        for row in range(keys.count):
            # A held value is three cache misses away. Each is started some rows before the next.
            if row + 24 < keys.count:
                if matches.at[row + 24] != absent:
                    prefetch(bounds.at + matches.at[row + 24])
                if matches.at[row + 16] != absent:
                    prefetch(held.spans + bounds.at[matches.at[row + 16]])
                if matches.at[row + 8] != absent:
                    prefetch(row_at(held, bounds.at[matches.at[row + 8]]))
            group = matches.at[row]
            other, start, stop = None, 0, keep
            if group != absent:
                other, start, stop = held, bounds.at[group], bounds.at[group + 1]
            for match in range(start, stop):
                if (
                    add_pair(out, keys, row, other, match, values, row) if held_left
                    else add_pair(out, keys, row, values, row, other, match)
                ):
                    yield out.batch()
    if out.keys.count:
        yield out.batch()


cdef inline bint add_pair(
    Writer out, Column keys, size_t key, Column lefts, size_t left, Column rights, size_t right
) except -1:
    """A side whose column is None is lacking. Returns whether the batch is full."""
    cdef const uint8_t* first = row_at(rights, right) if lefts is None else row_at(lefts, left)
    append_row(out.keys.buffer, keys, key)
    append(out.values.buffer, first, preface_size(first))
    put_header(out.values.buffer, TUPLE, 2)
    add_side(out, lefts, left)
    add_side(out, rights, right)
    return end_pair(out)


cdef inline int add_side(Writer out, Column values, size_t row) except -1:
    if values is None:
        return append_byte(out.values.buffer, NONE)
    cdef size_t skipped = preface_size(row_at(values, row))
    return append(
        out.values.buffer, row_at(values, row) + skipped, values.spans[row].size - skipped
    )


def with_own_keys(key, values):
    """Pairs each of a group's values with the key that it came with: 1, 1.0 or True, for example.

    `key` is that of the first value.
    """
    if shares_key(values):
        for value in values:
            yield key, value
        return
    cdef Column encoded_key = Column([encode_key(key)]), column
    cdef size_t row
    for column in values.columns():
        for row in range(column.count):
            yield key_of(encoded_key, 0, row_at(column, row)), value_at(column, row)


cdef bint shares_key(object values) except -1:
    """Whether it is quick to see that all values came with the same key as the first."""
    if type(values) is not Values:
        return len(values) == 1
    cdef Values group = <Values>values
    cdef const uint8_t* first = row_at(group.column, group.start)
    cdef const uint8_t* other
    cdef size_t row, size = preface_size(first)
    for row in range(group.start + 1, group.stop):
        other = row_at(group.column, row)
        if preface_size(other) != size or memcmp(first, other, size):
            return False
    return True
