"""Pairs up the values that two sides hold for a key."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from mrfast.kernels.memory.column cimport Column, Indices, row_at
from mrfast.kernels.objects.pairs cimport key_at, key_of
from mrfast.kernels.objects.values cimport Values, new_values, preface_size, value_at

from mrfast.kernels.objects.keys import encode_key
from mrfast.kernels.shuffle.table import ABSENT


def join_groups(groups, bint keep_left, bint keep_right):
    """Yields (key, (left, right)) from (key, (lefts, rights)). None stands in for a lacking side.

    A result has the key that its left value came with, or else its right value's. Both values are
    decoded afresh for each result, so user code may change them, and no side has to fit in memory.
    """
    cdef tuple lacking = (None,)
    cdef Column column, encoded_key
    cdef size_t row
    cdef bint one_key
    for key, (lefts, rights) in groups:
        if not len(rights):
            if not keep_left:
                continue
            rights = lacking
        elif not len(lefts):
            if keep_right:
                for own_key, right in with_own_keys(key, rights):
                    yield own_key, (None, right)
            continue
        one_key = shares_key(lefts)
        if one_key and len(rights) == 1:
            for left in lefts:
                for right in rights:
                    yield key, (left, right)
            continue
        encoded_key = None if one_key else Column([encode_key(key)])
        for column in lefts.columns():
            for row in range(column.count):
                own_key = key if one_key else key_of(encoded_key, 0, row_at(column, row))
                for right in rights:
                    yield own_key, (value_at(column, row), right)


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


def probe_groups(
    batch, Indices matches not None, Column held not None, Indices bounds not None, bint held_left
):
    """Yields what join_groups takes: each row of the batch, with the held group that it matches."""
    cdef Column keys = batch.keys, values = batch.values
    cdef size_t row, group, absent = ABSENT
    for row in range(keys.count):
        group = matches.at[row]
        matched = () if group == absent else new_values(
            held, bounds.at[group], bounds.at[group + 1]
        )
        # A value that is paired only once can be decoded now, which is quicker.
        own = new_values(values, row, row + 1) if len(matched) > 1 else (value_at(values, row),)
        if held_left and group != absent:
            key = key_of(keys, row, row_at(held, bounds.at[group]))
        else:
            key = key_at(keys, values, row)
        yield key, (matched, own) if held_left else (own, matched)
