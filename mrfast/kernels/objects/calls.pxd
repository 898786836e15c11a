cdef object call(object function, object record)
cdef int blame(object record, object error) except -1
