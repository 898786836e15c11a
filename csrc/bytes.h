/* Words, varints and short copies over raw bytes, on little-endian machines.
 *
 * Every pointer lies in a Buffer, which keeps PADDING addressable bytes after its end. These
 * functions read, and copy_forward writes, up to 16 bytes past the size they are given.
 */
#ifndef MRFAST_BYTES_H
#define MRFAST_BYTES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "mrfast needs a little-endian machine"
#endif

#ifdef MRFAST_SANITIZE
#define check_bounds(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define check_bounds(condition) ((void)(condition))
#endif

static inline uint64_t load64(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline void store64(uint8_t *at, uint64_t word) { memcpy(at, &word, sizeof word); }

/* The first `size` bytes, 8 at most, with zeros after them. */
static inline uint64_t load_up_to(const uint8_t *at, size_t size) {
    static const uint64_t keep[9] = {0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff,
                                     0xffffffffffff, 0xffffffffffffff, 0xffffffffffffffff};
    return load64(at) & keep[size < 8 ? size : 8];
}

/* Packs a key's first seven bytes and min(size, 8) into a word that compares as the keys do.
 * Equal words mean equal keys, unless the low byte is KEY_GOES_ON. */
#define KEY_GOES_ON 8
static inline uint64_t sort_word(const uint8_t *key, size_t size) {
    size_t capped = size < 8 ? size : 8;
    return (__builtin_bswap64(load_up_to(key, capped)) & ~UINT64_C(0xff)) | capped;
}

static inline int compare_bytes(const uint8_t *a, size_t a_size, const uint8_t *b, size_t b_size) {
    int order = memcmp(a, b, a_size < b_size ? a_size : b_size);
    return order ? order : (a_size > b_size) - (a_size < b_size);
}

/* How many of the first `limit` bytes two strings share. */
static inline size_t shared_prefix(const uint8_t *a, const uint8_t *b, size_t limit) {
    for (size_t at = 0; at < limit; at += 8) {
        uint64_t differing = load64(a + at) ^ load64(b + at);
        if (differing) {
            at += (size_t)__builtin_ctzll(differing) / 8;
            return at < limit ? at : limit;
        }
    }
    return limit;
}

/* memcpy for appending: it may clobber what follows the destination. */
static inline void copy_forward(uint8_t *to, const uint8_t *from, size_t size) {
    if (size <= 16)
        memmove(to, from, 16); /* The 16 bytes may overlap where the `size` bytes do not. */
    else
        memcpy(to, from, size);
}

/* Writes a number seven bits to a byte, and returns its end. */
static inline uint8_t *put_varint(uint8_t *at, size_t number) {
    for (; number >= 0x80; number >>= 7) *at++ = (uint8_t)(number | 0x80);
    *at = (uint8_t)number;
    return at + 1;
}

static inline size_t take_varint(const uint8_t **cursor) {
    size_t number = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        number |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
}

/* Maps a hash to [0, count). Unlike with a remainder, multiplying count splits each bucket into
 * adjacent ones, so shuffles with different bucket counts can still be co-partitioned. */
static inline uint64_t scale(uint64_t hash, uint64_t count) {
    return (uint64_t)(((__uint128_t)hash * count) >> 64);
}

/* Mixes two words: the halves of their 128-bit product, XORed. */
static inline uint64_t fold_multiply(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

#endif
