"""Maps files into memory, and gives memory files huge pages."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_SetFromErrno
from libc.stdint cimport uintptr_t
from posix.mman cimport (
    MAP_ANON, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_NONE, PROT_READ, PROT_WRITE,
    madvise, mmap, munmap,
)
from posix.types cimport off_t
from posix.unistd cimport pwrite

import mmap as flags

cdef int POPULATE = getattr(flags, "MAP_POPULATE", 0)
cdef int MADV_COLLAPSE = 25  # Linux 6.1 has it, but not every libc names it.
cdef size_t huge_page = 2 << 20
HUGE_PAGE = huge_page


def add_huge_page(int fd, off_t offset):
    """Extends a memfd with one huge page, at a multiple of HUGE_PAGE. Returns whether it could.

    Linux gives shared memory only small pages by default, and they take four times as long to
    fill, map and free. The range must not be in use, since its last byte is overwritten.
    """
    cdef int status = -1
    cdef void* room
    cdef void* page
    with nogil:
        room = mmap(NULL, 2 * huge_page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)
        if room != MAP_FAILED:
            # The kernel collapses a range that lies within the file, and is mapped aligned.
            page = <void*>((<uintptr_t>room + huge_page - 1) // huge_page * huge_page)
            if pwrite(fd, b"", 1, offset + huge_page - 1) == 1 and MAP_FAILED != mmap(
                page, huge_page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset
            ):
                status = madvise(page, huge_page, MADV_COLLAPSE)
            munmap(room, 2 * huge_page)
    return status == 0


@cython.final
cdef class Mapping:
    """A read-only bytes-like view of a file, which is unmapped with the object.

    Unlike Python's mmap, it keeps no descriptor open.
    """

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
