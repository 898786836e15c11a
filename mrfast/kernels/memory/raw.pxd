# Declarations of csrc/bytes.h and of compiler builtins.

from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef extern from "bytes.h" nogil:
    void check_bounds(bint condition)
    uint64_t load64(const uint8_t* at)
    void store64(uint8_t* at, uint64_t word)
    uint64_t load_up_to(const uint8_t* at, size_t size)
    enum: KEY_GOES_ON
    uint64_t sort_word(const uint8_t* key, size_t size)
    int compare_bytes(const uint8_t* a, size_t a_size, const uint8_t* b, size_t b_size)
    size_t shared_prefix(const uint8_t* a, const uint8_t* b, size_t limit)
    void copy_forward(uint8_t* to, const uint8_t* source, size_t size)
    uint8_t* put_varint(uint8_t* at, size_t number)
    size_t take_varint(const uint8_t** cursor)
    uint64_t scale(uint64_t hash, uint64_t count)
    uint64_t fold_multiply(uint64_t a, uint64_t b)

cdef extern from * nogil:
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t word)
    int leading_zeros "__builtin_clzll"(uint64_t word)
    int trailing_zeros "__builtin_ctzll"(uint64_t word)
    void prefetch "__builtin_prefetch"(const void* at)
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t* total)
