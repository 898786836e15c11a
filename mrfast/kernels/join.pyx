"""Pairs up the values that two sides hold for a key."""

from .column cimport Column, Indices
from .pairs cimport key_at
from .values cimport new_values, value_at

from mrfast.kernels.table import ABSENT


def join_groups(groups, bint keep_left, bint keep_right):
    """Yields (key, (left, right)) from (key, (lefts, rights)). None stands in for a lacking side.

    The right side is decoded afresh for each left value, so neither has to fit in memory.
    """
    cdef tuple lacking = (None,)
    for key, (lefts, rights) in groups:
        if not len(rights):
            if not keep_left:
                continue
            rights = lacking
        elif not len(lefts):
            if not keep_right:
                continue
            lefts = lacking
        for left in lefts:
            for right in rights:
                yield key, (left, right)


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
        own = (value_at(values, row),)
        yield key_at(keys, values, row), (matched, own) if held_left else (own, matched)
