"""A file mapped into memory. Unlike Python's mmap, it keeps no descriptor open."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_SetFromErrno
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap

import mmap as flags

cdef int POPULATE = getattr(flags, "MAP_POPULATE", 0)


@cython.final
cdef class Mapping:
    """A read-only bytes-like view of a file, which is unmapped with the object."""

    cdef void* data
    cdef size_t size

    def __init__(self, int fd, size_t size):
        cdef void* data
        # Writable, since libraries that ignore a read-only flag should not crash.
        with nogil:
            data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | POPULATE, fd, 0)
        if data == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.data, self.size = data, size

    def __dealloc__(self):
        if self.data:
            munmap(self.data, self.size)

    def __getbuffer__(self, Py_buffer* view, int wanted):
        PyBuffer_FillInfo(view, self, self.data, self.size, True, wanted)
