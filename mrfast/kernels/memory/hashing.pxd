from libc.stdint cimport uint64_t


cdef extern from * nogil:
    """
    #define XXH_INLINE_ALL
    #include "xxhash.h"
    """
    uint64_t xxh3 "XXH3_64bits"(const void* data, size_t size)
