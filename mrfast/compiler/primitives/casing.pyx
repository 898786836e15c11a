"""Letter case and classes of characters, by the Unicode tables of the running interpreter."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc

from mrfast.kernels.memory.raw cimport load64, store64

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport Heap, Value, boolean, define1, unusual
from mrfast.compiler.machine.objects cimport give_up
from mrfast.compiler.machine.utf8 cimport point_at, point_size, put_point


cdef enum:
    # The classes, as bits.
    ALPHA = 1
    DECIMAL = 2
    DIGIT = 4
    NUMERIC = 8
    SPACE = 16
    LOWER = 32
    UPPER = 64
    TITLE = 128
    # The case of this character is several characters, or depends on its neighbours.
    COMPLEX = 0x110000

cdef enum Casing:
    TO_LOWER
    TO_UPPER
    TO_TITLE
    TO_FOLDED


cdef struct Character:
    uint32_t classes
    uint32_t cases[4]


# 256 characters to a block, each filled in when it is first needed.
cdef Character* blocks[0x1100]


cdef inline Character* look_up(Heap heap, uint32_t point) noexcept:
    if not blocks[point >> 8] and not fill_block(heap, point >> 8):
        return NULL
    return blocks[point >> 8] + (point & 0xff)


cdef bint fill_block(Heap heap, size_t number) noexcept:
    cdef Character* block = <Character*>malloc(256 * sizeof(Character))
    cdef size_t index, case
    if not block:
        return False
    try:
        for index in range(256):
            c = chr(number << 8 | index)
            block[index].classes = (
                ALPHA * c.isalpha() + DECIMAL * c.isdecimal() + DIGIT * c.isdigit()
                + NUMERIC * c.isnumeric() + SPACE * c.isspace() + LOWER * c.islower()
                + UPPER * c.isupper() + TITLE * (c.istitle() and not c.isupper())
            )
            for case, mapped in enumerate([c.lower(), c.upper(), c.title(), c.casefold()]):
                is_sigma = case == TO_LOWER and c == "\N{GREEK CAPITAL LETTER SIGMA}"
                block[index].cases[case] = COMPLEX if len(mapped) != 1 or is_sigma else ord(mapped)
    except BaseException as error:
        give_up(heap, error)
        return False
    blocks[number] = block
    return True


cdef inline Value recased(Heap heap, Value text, Casing first, Casing rest, bint by_word) noexcept:
    """The first character, or that of each word, goes to one case and the rest to another."""
    if text.kind != h.STR:
        return unusual()
    # No character's other case takes more than half as many bytes again.
    cdef uint8_t* start = h.extend_text(heap, 2 * <size_t>text.size)
    cdef uint8_t* out = start
    cdef const uint8_t* at = text.text
    cdef const uint8_t* end = at + text.size
    cdef Casing case = first
    cdef Character* character
    while start and at < end:
        character = look_up(heap, point_at(at))
        if not character or character.cases[<int>case] == COMPLEX:
            return unusual()
        out = put_point(out, character.cases[<int>case])
        case = first if by_word and not character.classes & (LOWER | UPPER | TITLE) else rest
        at += point_size(at[0])
    if start:
        heap.top = out
    return h.written(heap, start, h.STR, text.flag)


cdef inline Value ascii_recased(Heap heap, Value text, uint8_t first_letter) noexcept:
    """Flips the case of the 26 letters from `first_letter`, eight bytes at a time."""
    cdef uint8_t* start = h.extend_text(heap, text.size)
    cdef uint64_t word, letters
    cdef size_t at
    if not start:
        return h.leave()
    for at in range(0, text.size, 8):
        word = load64(text.text + at)
        letters = h.lanes_below(word, first_letter + 26) ^ h.lanes_below(word, first_letter)
        store64(start + at, word ^ letters >> 2)
    return h.written(heap, start, <h.Kind>text.kind, True)


cdef inline bint is_narrow(Value text) noexcept:
    return h.is_text(text) and (text.flag or h.is_ascii(text.text, text.size))


cdef Value lower(Heap heap, Value text) noexcept:
    if is_narrow(text):
        return ascii_recased(heap, text, c"A")
    return recased(heap, text, TO_LOWER, TO_LOWER, False)


cdef Value upper(Heap heap, Value text) noexcept:
    if is_narrow(text):
        return ascii_recased(heap, text, c"a")
    return recased(heap, text, TO_UPPER, TO_UPPER, False)


cdef Value casefold(Heap heap, Value text) noexcept:
    return recased(heap, text, TO_FOLDED, TO_FOLDED, False)


cdef Value title(Heap heap, Value text) noexcept:
    return recased(heap, text, TO_TITLE, TO_LOWER, True)


cdef Value capitalize(Heap heap, Value text) noexcept:
    return recased(heap, text, TO_TITLE, TO_LOWER, False)


cdef inline Value classify(Heap heap, Value text, uint32_t wanted, uint32_t barred) noexcept:
    """Whether some character is `wanted` and none is `barred`. If none are barred, all must be."""
    if text.kind != h.STR:
        return unusual()
    cdef size_t at = 0
    cdef uint32_t seen = 0
    cdef Character* character
    while at < text.size:
        character = look_up(heap, point_at(text.text + at))
        if not character:
            return h.leave()
        if character.classes & barred if barred else not character.classes & wanted:
            return boolean(False)
        seen |= character.classes
        at += point_size(text.text[at])
    return boolean(seen & wanted)


cdef Value isalpha(Heap heap, Value text) noexcept:
    return classify(heap, text, ALPHA, 0)


cdef Value isalnum(Heap heap, Value text) noexcept:
    return classify(heap, text, ALPHA | DECIMAL | DIGIT | NUMERIC, 0)


cdef Value isdecimal(Heap heap, Value text) noexcept:
    return classify(heap, text, DECIMAL, 0)


cdef Value isdigit(Heap heap, Value text) noexcept:
    return classify(heap, text, DIGIT, 0)


cdef Value isnumeric(Heap heap, Value text) noexcept:
    return classify(heap, text, NUMERIC, 0)


cdef Value isspace(Heap heap, Value text) noexcept:
    return classify(heap, text, SPACE, 0)


cdef Value islower(Heap heap, Value text) noexcept:
    return classify(heap, text, LOWER, UPPER | TITLE)


cdef Value isupper(Heap heap, Value text) noexcept:
    return classify(heap, text, UPPER, LOWER | TITLE)


cdef Value isascii(Heap heap, Value text) noexcept:
    return boolean(h.is_ascii(text.text, text.size)) if h.is_text(text) else unusual()


define1("lower", lower)
define1("upper", upper)
define1("casefold", casefold)
define1("title", title)
define1("capitalize", capitalize)
define1("isalpha", isalpha)
define1("isalnum", isalnum)
define1("isdecimal", isdecimal)
define1("isdigit", isdigit)
define1("isnumeric", isnumeric)
define1("isspace", isspace)
define1("islower", islower)
define1("isupper", isupper)
define1("isascii", isascii)
