/* Classifies text 64 bytes at a time, with AVX2 where the processor has it.
 *
 * Inputs are readable for 64 bytes past their size. A `marks` array holds one word for each 64
 * bytes, bit i standing for byte i; bits past the input's size are undefined.
 */
#ifndef MRFAST_SCAN_H
#define MRFAST_SCAN_H

#include "bytes.h"

typedef struct {
    /* Marks the bytes that equal `a` or `b`. */
    void (*mark_either)(const uint8_t *text, size_t size, uint8_t a, uint8_t b, uint64_t *marks);
    /* Marks the ASCII bytes at which str.split splits. */
    void (*mark_spaces)(const uint8_t *text, size_t size, uint64_t *marks);
    /* The offset of the first non-ASCII byte, or `size`. */
    size_t (*ascii_prefix)(const uint8_t *text, size_t size);
    /* The offset of the first occurrence of a needle that is not empty, or `size`. */
    size_t (*find)(const uint8_t *text, size_t size, const uint8_t *needle, size_t needle_size);
} Scanner;

/* The portable scanner works on eight bytes in a word. Each byte's top bit holds its result. */

#define LANES(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t lanes_below(uint64_t word, uint8_t limit) {
    return ~(((word & LANES(0x7f)) + LANES(0x80 - limit)) | word) & LANES(0x80);
}

static inline uint64_t lanes_equal(uint64_t word, uint8_t byte) {
    return lanes_below(word ^ LANES(byte), 1);
}

static inline uint8_t lanes_to_bits(uint64_t lanes) {
    return (uint8_t)((lanes >> 7) * UINT64_C(0x0102040810204080) >> 56);
}

static void mark_either_portable(const uint8_t *text, size_t size, uint8_t a, uint8_t b,
                                 uint64_t *marks) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = load64(text + at);
        ((uint8_t *)marks)[at / 8] = lanes_to_bits(lanes_equal(word, a) | lanes_equal(word, b));
    }
}

static void mark_spaces_portable(const uint8_t *text, size_t size, uint64_t *marks) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = load64(text + at);
        uint64_t tab_to_return = lanes_below(word, 14) ^ lanes_below(word, 9);
        uint64_t separators_and_space = lanes_below(word, 33) ^ lanes_below(word, 28);
        ((uint8_t *)marks)[at / 8] = lanes_to_bits(tab_to_return | separators_and_space);
    }
}

static size_t ascii_prefix_portable(const uint8_t *text, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t high = load64(text + at) & LANES(0x80);
        if (high) {
            at += (size_t)__builtin_ctzll(high) / 8;
            return at < size ? at : size;
        }
    }
    return size;
}

static size_t find_portable(const uint8_t *text, size_t size, const uint8_t *needle,
                            size_t needle_size) {
    const uint8_t *found = memmem(text, size, needle, needle_size);
    return found ? (size_t)(found - text) : size;
}

static const Scanner PORTABLE_SCANNER = {mark_either_portable, mark_spaces_portable,
                                         ascii_prefix_portable, find_portable};

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi")))

AVX2 static inline __m256i load256(const uint8_t *at) {
    return _mm256_loadu_si256((const __m256i *)at);
}

AVX2 static inline __m256i equal256(__m256i bytes, uint8_t byte) {
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)byte));
}

AVX2 static inline uint64_t top_bits(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

AVX2 static void mark_either_avx2(const uint8_t *text, size_t size, uint8_t a, uint8_t b,
                                  uint64_t *marks) {
    for (size_t at = 0; at < size; at += 64) {
        __m256i low = load256(text + at), high = load256(text + at + 32);
        marks[at / 64] = top_bits(equal256(low, a) | equal256(low, b),
                                  equal256(high, a) | equal256(high, b));
    }
}

/* Both runs of spaces, 9..13 and 28..32, are five long. */
AVX2 static inline __m256i five_from(__m256i bytes, char first) {
    __m256i offset = _mm256_sub_epi8(bytes, _mm256_set1_epi8(first));
    return _mm256_cmpeq_epi8(_mm256_min_epu8(offset, _mm256_set1_epi8(4)), offset);
}

AVX2 static void mark_spaces_avx2(const uint8_t *text, size_t size, uint64_t *marks) {
    for (size_t at = 0; at < size; at += 64) {
        __m256i low = load256(text + at), high = load256(text + at + 32);
        marks[at / 64] = top_bits(five_from(low, 9) | five_from(low, 28),
                                  five_from(high, 9) | five_from(high, 28));
    }
}

AVX2 static size_t ascii_prefix_avx2(const uint8_t *text, size_t size) {
    for (size_t at = 0; at < size; at += 64) {
        uint64_t high = top_bits(load256(text + at), load256(text + at + 32));
        if (high) {
            at += (size_t)__builtin_ctzll(high);
            return at < size ? at : size;
        }
    }
    return size;
}

/* Compares in full only where the needle's first, middle and last bytes all match. */
AVX2 static size_t find_avx2(const uint8_t *text, size_t size, const uint8_t *needle,
                             size_t needle_size) {
    size_t last = needle_size - 1, middle = last / 2, compared = 0;
    for (size_t at = 0; at + last < size; at += 32) {
        uint32_t candidates = (uint32_t)_mm256_movemask_epi8(
            equal256(load256(text + at), needle[0]) &
            equal256(load256(text + at + middle), needle[middle]) &
            equal256(load256(text + at + last), needle[last]));
        for (; candidates; candidates &= candidates - 1) {
            size_t start = at + (size_t)__builtin_ctz(candidates);
            if (start + last < size && !memcmp(text + start, needle, needle_size)) return start;
            compared += needle_size;
            /* Repetitive text would make this quadratic; memmem is linear. */
            if (compared > 4 * at + 4096)
                return at + find_portable(text + at, size - at, needle, needle_size);
        }
    }
    return size;
}

static const Scanner AVX2_SCANNER = {mark_either_avx2, mark_spaces_avx2, ascii_prefix_avx2,
                                     find_avx2};
#endif

static inline const Scanner *choose_scanner(int allow_simd) {
#ifdef __x86_64__
    if (allow_simd && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
        return &AVX2_SCANNER;
#endif
    return &PORTABLE_SCANNER;
}

#endif
