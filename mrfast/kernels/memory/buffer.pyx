"""Growable bytes in recycled pages, padded so that kernels may read past the end."""

cimport cython
from cpython.buffer cimport (
    PyBUF_SIMPLE,
    PyBUF_WRITE,
    PyBuffer_FillInfo,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cpython.memoryview cimport PyMemoryView_FromMemory


cdef extern from "pages.h":
    void* acquire_pages(size_t* size)
    void release_pages(void* region, size_t size)
    void limit_idle_pages(size_t limit)


cdef enum:
    PADDING = 64


@cython.final
cdef class Buffer:
    """A growable array of bytes, which Python sees as a read-only bytes-like object."""

    def __init__(self, content=b"", size_t capacity=0):
        self.grow(capacity)
        self.extend(content)

    def __dealloc__(self):
        if self.data:
            release_pages(self.data, self.capacity + PADDING)

    def __len__(self):
        return self.size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, True, flags)
        self.exports += 1

    def __releasebuffer__(self, Py_buffer* view):
        self.exports -= 1

    cdef int grow(self, size_t capacity) except -1:
        if self.exports:
            raise BufferError("a Buffer cannot grow while it is being viewed")
        cdef size_t allocated = capacity + PADDING
        cdef uint8_t* data = <uint8_t*>acquire_pages(&allocated)
        if not data:
            raise MemoryError(f"cannot allocate {allocated:,} bytes")
        if self.data:
            memcpy(data, self.data, self.size)
            release_pages(self.data, self.capacity + PADDING)
        self.data = data
        self.capacity = allocated - PADDING
        return 0

    def extend(self, content):
        """Appends any contiguous bytes-like object."""
        cdef Py_buffer view
        PyObject_GetBuffer(content, &view, PyBUF_SIMPLE)
        try:
            if view.len:
                append(self, view.buf, view.len)
        finally:
            PyBuffer_Release(&view)

    def fill(self, read_into, size_t size):
        """Appends `size` bytes from `read_into(view)`, fewer only at the end. Returns how many."""
        cdef size_t got, start = self.size, stop = self.size + size
        reserve(self, size)
        while self.size < stop:
            got = read_into(
                PyMemoryView_FromMemory(<char*>self.data + self.size, stop - self.size, PyBUF_WRITE)
            )
            if not got:
                break
            self.size += got
        return self.size - start

    def truncate(self, size_t size):
        """Drops the bytes after the first `size`."""
        self.size = min(size, self.size)


def keep_for_reuse(size_t nbytes):
    """Sets how much freed memory is kept for reuse. The default is 32 MB."""
    limit_idle_pages(nbytes)


cdef Buffer new_buffer(size_t capacity):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.grow(capacity)
    return buffer
