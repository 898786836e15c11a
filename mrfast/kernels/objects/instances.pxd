cdef tuple recipe_for(object instance)
cdef object rebuild(object make, tuple arguments, object state)
cdef object reference_to(object named)
cdef object resolve(object reference)
