/* One field of a Frame's row. Fields are self-delimiting, and compare with memcmp.
 *
 * A field starts with a tag; 0x00 and 0xff stand for null. `flip` is all ones to reverse the
 * order, or else zero. Pointers lie in Buffers, and these functions may touch the 16 bytes after
 * the field.
 */
#ifndef MRFAST_ARROW_FIELDS_H
#define MRFAST_ARROW_FIELDS_H

#include "bytes.h"

#define FIELD_TAG 0x80
#define FIELD_ESCAPE 1
#define EVERY_BYTE UINT64_C(0x0101010101010101)

static inline int is_null_tag(uint8_t tag) { return (uint8_t)(tag + 1) < 2; }

/* An integer of any width is its significant bytes, after a tag that grows with the value.
 * `sign` is all ones for a negative number, or else zero. Returns the field's size. */
static inline size_t put_integer_field(uint8_t *at, uint64_t bits, uint64_t sign, uint64_t flip) {
    size_t size = (size_t)(71 - __builtin_clzll((bits ^ sign) | 1)) >> 3;
    at[0] = (uint8_t)((FIELD_TAG + size) ^ sign ^ flip);
    store64(at + 1, __builtin_bswap64(bits << (64 - 8 * size)) ^ flip);
    return 1 + size;
}

/* How many bytes follow the tag of an integer. */
static inline size_t integer_field_size(uint8_t tag) {
    return (tag ^ (uint8_t)~((int8_t)tag >> 7)) & 0x7f;
}

static inline uint64_t integer_field_sign(uint8_t tag, uint64_t flip) {
    return ~(uint64_t)((int64_t)(int8_t)tag >> 7) ^ flip;
}

/* For fields with 8 bytes at most after the tag. */
static inline uint64_t take_integer_field(const uint8_t *at, uint64_t flip) {
    uint64_t sign = integer_field_sign(at[0], flip);
    uint64_t magnitude = __builtin_bswap64(load64(at + 1)) ^ flip ^ sign;
    return magnitude >> (64 - 8 * integer_field_size(at[0])) ^ sign;
}

/* Not zero if the word has a byte below `limit`. The lowest set bit lies in the first such. */
static inline uint64_t bytes_below(uint64_t word, uint8_t limit) {
    return (word - limit * EVERY_BYTE) & ~word & 0x80 * EVERY_BYTE;
}

/* An ordered string ends with a 0, so its bytes 0 and 1 are written as 1, 1 and 1, 2.
 * This reads no more than it is given. */
static inline int needs_escapes(const uint8_t *data, size_t size) {
    uint64_t found = 0;
    size_t at = 0;
    for (; at + 8 <= size; at += 8) found |= bytes_below(load64(data + at), FIELD_ESCAPE + 1);
    for (; at < size; at++) found |= data[at] <= FIELD_ESCAPE;
    return found != 0;
}

static inline uint8_t *put_escaped(uint8_t *at, const uint8_t *data, size_t size) {
    for (size_t index = 0; index < size; index++) {
        int escaped = data[index] <= FIELD_ESCAPE;
        *at = FIELD_ESCAPE;
        at += escaped;
        *at++ = (uint8_t)(data[index] + escaped);
    }
    return at;
}

/* Copies an ordered string out, and moves the cursor past its end. Returns the copy's end. */
static inline uint8_t *take_escaped(const uint8_t **cursor, uint8_t *out, uint64_t flip) {
    for (const uint8_t *at = *cursor;;) {
        uint64_t word = load64(at) ^ flip, special = bytes_below(word, FIELD_ESCAPE + 1);
        size_t plain = special ? (size_t)__builtin_ctzll(special) / 8 : 8;
        store64(out, word);
        at += plain;
        out += plain;
        if (!special) continue;
        if (at[0] == (uint8_t)flip) {
            *cursor = at + 1;
            return out;
        }
        *out++ = (uint8_t)((at[1] ^ flip) - 1);
        at += 2;
    }
}

#endif
