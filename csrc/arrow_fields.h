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

/* Whole columns of integers, which is most of the work. Counting zeros and shifting by a variable
 * take several instructions on plain x86-64, so the loader picks a build that has them in one. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 && \
    !defined(MRFAST_SANITIZE)
#define FOR_EACH_CPU __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FOR_EACH_CPU
#endif
#define SPECIALISED static inline __attribute__((always_inline))

typedef struct {
    const uint8_t *values, *validity; /* no validity: no nulls */
    size_t count, first_bit, width;
    int is_signed;
} IntegerColumn;

/* `spans` has a start and a size for each row. A field goes at the end of its row. */
SPECIALISED void put_integers_as(IntegerColumn column, size_t width, const uint8_t *validity,
                                 uint64_t flip, uint8_t null_tag, uint8_t *data, uint32_t *spans) {
    int spare = (int)(64 - 8 * width);
    uint64_t negative = column.is_signed ? ~UINT64_C(0) : 0;
    for (size_t row = 0; row < column.count; row++) {
        uint32_t size = spans[2 * row + 1];
        uint8_t *at = data + spans[2 * row] + size;
        size_t bit = column.first_bit + row;
        if (validity && !(validity[bit >> 3] >> (bit & 7) & 1)) {
            *at = null_tag;
            spans[2 * row + 1] = size + 1;
            continue;
        }
        uint64_t bits = 0;
        memcpy(&bits, column.values + row * width, width);
        uint64_t sign = (uint64_t)((int64_t)(bits << spare) >> 63) & negative;
        if (spare) bits |= sign << (8 * width % 64);
        spans[2 * row + 1] = size + (uint32_t)put_integer_field(at, bits, sign, flip);
    }
}

FOR_EACH_CPU static void put_integers(IntegerColumn column, uint64_t flip, uint8_t null_tag,
                                      uint8_t *data, uint32_t *spans) {
    int plain = !column.validity && !flip;
    if (column.width == 8 && plain)
        put_integers_as(column, 8, NULL, 0, 0, data, spans);
    else if (column.width == 4 && plain)
        put_integers_as(column, 4, NULL, 0, 0, data, spans);
    else if (column.width == 8)
        put_integers_as(column, 8, column.validity, flip, null_tag, data, spans);
    else if (column.width == 4)
        put_integers_as(column, 4, column.validity, flip, null_tag, data, spans);
    else if (column.width == 2)
        put_integers_as(column, 2, column.validity, flip, null_tag, data, spans);
    else
        put_integers_as(column, 1, column.validity, flip, null_tag, data, spans);
}

typedef struct {
    const uint8_t *data;
    uint32_t *cursors; /* where each row's next field lies in the data */
    size_t count;
    uint8_t *validity; /* all ones to begin with */
} FieldReader;

static inline size_t take_null(FieldReader reader, size_t row) {
    reader.validity[row >> 3] &= (uint8_t)~(1 << (row & 7));
    reader.cursors[row]++;
    return 1;
}

SPECIALISED size_t take_integers_as(FieldReader reader, size_t width, uint64_t flip, uint8_t *out) {
    size_t nulls = 0;
    for (size_t row = 0; row < reader.count; row++, out += width) {
        uint32_t cursor = reader.cursors[row];
        const uint8_t *at = reader.data + cursor;
        if (__builtin_expect(is_null_tag(at[0]), 0)) {
            memset(out, 0, width);
            nulls += take_null(reader, row);
            continue;
        }
        size_t size = integer_field_size(at[0]);
        if (width > 8 && size > 8) {
            for (size_t word = 0; word < width; word += 8)
                store64(out + width - 8 - word, __builtin_bswap64(load64(at + 1 + word) ^ flip));
        } else {
            uint64_t bits = take_integer_field(at, flip), sign = integer_field_sign(at[0], flip);
            memcpy(out, &bits, width < 8 ? width : 8);
            for (size_t word = 8; word < width; word += 8) store64(out + word, sign);
        }
        reader.cursors[row] = cursor + 1 + (uint32_t)size;
    }
    return nulls;
}

/* Reads integers of 1 to 32 bytes, and moves the cursors on. Returns how many were null. */
FOR_EACH_CPU static size_t take_integers(FieldReader reader, size_t width, uint64_t flip,
                                         uint8_t *out) {
    switch (width) {
    case 1: return take_integers_as(reader, 1, flip, out);
    case 2: return take_integers_as(reader, 2, flip, out);
    case 4: return take_integers_as(reader, 4, flip, out);
    case 8: return take_integers_as(reader, 8, flip, out);
    case 16: return take_integers_as(reader, 16, flip, out);
    default: return take_integers_as(reader, 32, flip, out);
    }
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
