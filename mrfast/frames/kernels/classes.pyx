"""Looks through lists of Python values: their classes, and the parts of nested ones."""


def classes_in(list values not None):
    """The classes of the values that are not None."""
    cdef set classes = set()
    cdef type last = None
    for value in values:
        if type(value) is not last and value is not None:
            last = type(value)
            classes.add(last)
    return classes


def has_none(values):
    """Like `None in values`, but it never calls a value's `==`."""
    for value in values:
        if value is None:
            return True
    return False


def by_field(mappings):
    """For each key that any of the mappings has, a list of its value in each, or of None."""
    cdef dict fields = {}
    cdef list column
    cdef Py_ssize_t row
    for row, mapping in enumerate(mappings):
        if mapping is None:
            continue
        for name, value in mapping.items():
            if (column := fields.get(name)) is None:
                column = fields[name] = [None] * len(mappings)
            column[row] = value
    return fields


def flattened(sequences):
    """The items of all the sequences, and the offsets at which each starts and the last ends."""
    cdef list items = [], offsets = [0]
    for sequence in sequences:
        if sequence is not None:
            items.extend(sequence)
        offsets.append(len(items))
    return items, offsets
