"""Calls a user's function on a record, and attaches that record to any error that it raises."""

from mrfast.errors import MrfastError, RecordError


cdef object call(object function, object record):
    try:
        return function(record)
    except Exception as error:
        blame(record, error)


cdef int blame(object record, object error) except -1:
    if isinstance(error, (RecordError, MrfastError)):
        raise error
    raise RecordError(record) from error
