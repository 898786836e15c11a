"""Finds the classes in a list of Python values."""


def classes_in(list values not None):
    """The classes of the values that are not None."""
    cdef set classes = set()
    cdef type last = None
    for value in values:
        if type(value) is not last and value is not None:
            last = type(value)
            classes.add(last)
    return classes
