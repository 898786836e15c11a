from libc.stdint cimport uint8_t
from libc.string cimport memcpy


cdef class Buffer:
    cdef uint8_t* data
    cdef size_t size
    cdef size_t capacity
    cdef size_t exports

    cdef int grow(self, size_t capacity) except -1


cdef Buffer new_buffer(size_t capacity)


cdef inline uint8_t* reserve(Buffer buffer, size_t room) except NULL nogil:
    """Makes room for `room` more bytes, and returns where they go. The data may move."""
    if buffer.size + room > buffer.capacity:
        with gil:
            buffer.grow(max(buffer.size + room, 2 * buffer.capacity))
    return buffer.data + buffer.size


cdef inline uint8_t* advance(Buffer buffer, size_t size) except NULL nogil:
    """Adds `size` bytes, and returns their address for the caller to fill."""
    cdef uint8_t* at = reserve(buffer, size)
    buffer.size += size
    return at


cdef inline int append(Buffer buffer, const void* data, size_t size) except -1 nogil:
    memcpy(advance(buffer, size), data, size)
    return 0


cdef inline int append_byte(Buffer buffer, uint8_t byte) except -1 nogil:
    advance(buffer, 1)[0] = byte
    return 0
