/* The layout of a value in the machine. mrfast/compiler/machine/heap.pxd says what it means.
 *
 * It is declared in C for the anonymous union. At 16 bytes, a value is passed and returned in two
 * processor registers.
 */
#ifndef MRFAST_VALUE_H
#define MRFAST_VALUE_H

#include <stdint.h>

typedef struct Value {
    uint8_t kind;
    uint8_t flag;
    uint16_t tag;
    uint32_t size;
    union {
        int64_t integer;
        double real;
        const uint8_t *text;
        struct Value *items;
        void *pointer;
    };
} Value;

typedef struct {
    uint64_t head, content;
} ValueWords;

static inline Value make_value(uint8_t kind, uint8_t flag, uint16_t tag, uint32_t size,
                               int64_t content) {
    union { ValueWords words; Value value; } both = {
        {kind | (uint64_t)flag << 8 | (uint64_t)tag << 16 | (uint64_t)size << 32, content}};
    return both.value;
}

/* Copies word by word. One 16-byte load of a value that was just stored as two words would stall. */
static inline Value load_value(const Value *at) {
    union { ValueWords words; Value value; } both = {.value = *at};
    __asm__("" : "+r"(both.words.head), "+r"(both.words.content));
    return both.value;
}

#endif
