"""A backtracking matcher for regular expressions, over UTF-8 or bytes.

It tries alternatives in the same order as the `re` module, so it finds the same match.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from mrfast.compiler.machine.heap cimport BYTES, STR
from mrfast.compiler.machine.objects cimport give_up
from mrfast.compiler.machine.utf8 cimport point_at, point_size, previous_point


cpdef enum Action:
    LITERAL  # these bytes
    GREEDY  # from a to b characters of a set, the most first
    LAZY  # the same, the fewest first
    POSSESSIVE  # the same, only the most
    FORK  # go on at a and, if that fails, at b
    JUMP  # go on at a
    SAVE  # note the position in span a
    TEXT_START
    LINE_START
    TEXT_END
    LAST_LINE_END  # at the end, or before a newline that ends the text
    LINE_END
    BOUNDARY  # between a character of the set and one outside it if a, else anywhere but there
    LOOK  # what follows matches b characters back, up to its ACCEPT; then go on at a
    LOOK_NOT  # the same, if it does not match
    ACCEPT


cdef enum:
    WIDE = 2  # in a CharacterSet's `narrow`: the byte starts a character that must be looked up
    MOST_CHOICES = 1024
    MOST_BACKTRACKS = 1 << 24


cdef struct Retreat:
    int32_t node  # where to go on; or, if negative, the complement of a span to restore
    int32_t at
    int64_t limit  # for GREEDY, the least position; for LAZY, the characters left


@cython.final
cdef class CharacterSet:
    """`members_in(block)` gives 256 bytes: 1 for each code point of that block that is a member."""

    def __init__(self, members_in, bint is_bytes):
        cdef bytes first = members_in(0)
        memcpy(self.narrow, <const char*>first, 256)
        self.members_in, self.filled = members_in, []
        for byte in range(256 if is_bytes else 128, 256):
            self.narrow[byte] = WIDE

    def __dealloc__(self):
        free(self.blocks)

    @property
    def first_bytes(self):
        """Not 0 for each byte with which a member may start."""
        return (<const char*>self.narrow)[:256]


@cython.final
cdef class Matcher:
    """Each node is an action, two numbers, and the bytes or the CharacterSet that it needs.

    `starts` is not 0 for each byte with which a match may start, or None if one may be empty.
    """

    def __init__(self, list nodes, bytes starts, pattern):
        self.nodes, self.owners = <Atom*>calloc(len(nodes), sizeof(Atom)), nodes
        if not self.nodes:
            raise MemoryError
        for index, (action, a, b, operand) in enumerate(nodes):
            self.nodes[index] = Atom(action, a, b, NULL, <void*>operand)
            if action == LITERAL:
                self.nodes[index].text, self.nodes[index].a = <bytes>operand, len(operand)
        self.is_one_run = len(nodes) == 2 and nodes[0][:2] in [(GREEDY, 1), (POSSESSIVE, 1)]
        self.is_anchored, self.may_be_empty = nodes[0][0] == TEXT_START, starts is None
        if starts is not None:
            memcpy(self.starts, <const char*>starts, 256)
        self.pattern, self.groups = pattern, pattern.groups
        self.group_names = [(name.encode(), number) for name, number in pattern.groupindex.items()]
        self.text_kind = STR if isinstance(pattern.pattern, str) else BYTES

    def __dealloc__(self):
        free(self.nodes)


cdef struct Trial:
    const uint8_t* text
    int32_t size
    bint is_narrow
    int32_t least_end
    bint must_reach_end
    int32_t* spans
    int64_t backtracks
    bint gave_up


cdef int find_match(
    Heap heap, Matcher matcher, Value text, size_t start, Anchoring anchoring, bint must_advance,
    int32_t* spans,
) noexcept:
    """Fills in the start and the end of each group, or -1, as offsets in bytes.

    With `must_advance`, an empty match at `start` does not count.
    """
    cdef Trial attempt = Trial(
        text.text, text.size, text.flag, start + must_advance, anchoring == FULLMATCH, spans, 0,
        False,
    )
    cdef bint moves = anchoring == SEARCH and not matcher.is_anchored
    cdef size_t index
    if moves and matcher.is_one_run:
        return find_run(heap, matcher.nodes, start, &attempt)
    for index in range(2, 2 * matcher.groups + 2):
        spans[index] = -1
    while True:
        while moves and not matcher.may_be_empty and start < text.size and (
            not matcher.starts[text.text[start]] or not (text.flag or is_lead(text.text[start]))
        ):
            start += 1
        spans[0], spans[1] = start, run(heap, matcher.nodes, 0, start, &attempt)
        if attempt.gave_up:
            return GAVE_UP
        if spans[1] >= 0:
            return MATCHED
        if not moves or start == text.size:
            return NO_MATCH
        start = step_forward(&attempt, start)


cdef inline int find_run(Heap heap, Atom* node, int32_t at, Trial* attempt) noexcept:
    """Searches for a pattern such as a class with a plus, which needs no backtracking."""
    while at < attempt.size and not is_member(heap, node, at, attempt):
        at = step_forward(attempt, at)
    attempt.spans[0], attempt.spans[1] = at, take_up_to(heap, node, at, node.b, attempt)
    return GAVE_UP if attempt.gave_up else at < attempt.size


cdef int32_t run(Heap heap, Atom* nodes, int32_t next, int32_t at, Trial* attempt) noexcept:
    """Where the match ends, or -1. On failure the spans are as they were."""
    cdef Retreat choices[MOST_CHOICES]
    cdef Retreat* choice
    cdef size_t pending = 0
    cdef const uint8_t* text = attempt.text
    cdef int32_t size = attempt.size, least
    cdef Atom* node
    cdef bint passed
    while pending < MOST_CHOICES:
        node = nodes + next
        next += 1
        passed = True
        if node.action == LITERAL:
            passed = size - at >= node.a and text[at] == node.text[0] and (
                node.a == 1 or not memcmp(text + at, node.text, node.a)
            )
            at += node.a
        elif node.action == GREEDY or node.action == LAZY or node.action == POSSESSIVE:
            least = at = take_exactly(heap, node, at, node.a, attempt)
            passed = at >= 0
            if passed and node.action != LAZY:
                at = take_up_to(heap, node, at, node.b - node.a, attempt)
                remember(choices + pending, next, at, least)
                pending += node.action == GREEDY and at > least
            elif passed:
                remember(choices + pending, next, at, node.b - node.a)
                pending += node.b > node.a
        elif node.action == SAVE:
            remember(choices + pending, ~node.a, attempt.spans[node.a], 0)
            pending += 1
            attempt.spans[node.a] = at
        elif node.action == FORK:
            remember(choices + pending, node.b, at, -1)
            pending += 1
            next = node.a
        elif node.action == JUMP:
            next = node.a
        elif node.action == ACCEPT:
            if node.a or (at >= attempt.least_end and (at == size or not attempt.must_reach_end)):
                return at
            passed = False
        elif node.action == LOOK or node.action == LOOK_NOT:
            passed = looks_like(heap, nodes, next, at, attempt) == (node.action == LOOK)
            next = node.a
        else:
            passed = is_at(heap, node, at, attempt)

        while not passed:
            attempt.backtracks += 1
            attempt.gave_up |= attempt.backtracks > MOST_BACKTRACKS
            if not pending or attempt.gave_up:
                return -1
            choice = choices + pending - 1
            if choice.node < 0:
                attempt.spans[~choice.node] = choice.at
                pending -= 1
                continue
            next, at, passed = choice.node, choice.at, True
            if choice.limit < 0:
                pending -= 1
            elif nodes[next - 1].action == GREEDY:
                at = choice.at = give_back(nodes + next, at, choice.limit, attempt)
                pending -= at == choice.limit
            else:
                at = choice.at = take_exactly(heap, nodes + next - 1, at, 1, attempt)
                choice.limit -= 1
                passed = at >= 0
                pending -= not passed or not choice.limit
    attempt.gave_up = True
    return -1


cdef inline void remember(Retreat* choice, int32_t node, int32_t at, int64_t limit) noexcept:
    choice.node, choice.at, choice.limit = node, at, limit


cdef inline int32_t give_back(
    Atom* following, int32_t at, int32_t least, Trial* attempt
) noexcept:
    """Shortens a greedy run to the next place at which what follows it could match."""
    while following.action == SAVE:
        following += 1
    at = step_back(attempt, at)
    if following.action == LITERAL:
        while at > least and attempt.text[at] != following.text[0]:
            at -= 1
    return at


cdef inline int32_t take_exactly(
    Heap heap, Atom* node, int32_t at, int64_t count, Trial* attempt
) noexcept:
    """The position after so many members of the node's set, or -1."""
    for _ in range(count):
        if at == attempt.size or not is_member(heap, node, at, attempt):
            return -1
        at = step_forward(attempt, at)
    return at


cdef inline int32_t take_up_to(
    Heap heap, Atom* node, int32_t at, int64_t count, Trial* attempt
) noexcept:
    cdef const uint8_t* narrow = (<CharacterSet>node.characters).narrow
    cdef const uint8_t* text = attempt.text
    cdef int32_t start, stop
    while True:
        start, stop = at, min(<int64_t>attempt.size, at + count)
        while at < stop and narrow[text[at]] == 1:
            at += 1
        if at == stop or not narrow[text[at]]:
            return at
        count -= at - start
        while count and at < attempt.size and text[at] >= 0x80:
            if not is_member(heap, node, at, attempt):
                return at
            at += point_size(text[at])
            count -= 1


cdef inline bint is_member(Heap heap, Atom* node, int32_t at, Trial* attempt) noexcept:
    cdef uint8_t answer = (<CharacterSet>node.characters).narrow[attempt.text[at]]
    if answer != WIDE:
        return answer
    cdef uint32_t point = point_at(attempt.text + at)
    cdef uint8_t** blocks = (<CharacterSet>node.characters).blocks
    if not (blocks and blocks[point >> 8]):
        blocks = fill_block(heap, <CharacterSet>node.characters, point >> 8)
        attempt.gave_up |= not blocks
    return blocks and blocks[point >> 8][point & 0xff]


cdef uint8_t** fill_block(Heap heap, CharacterSet characters, size_t block) noexcept:
    cdef bytes members
    if not characters.blocks:
        characters.blocks = <uint8_t**>calloc(0x1100, sizeof(uint8_t*))
    try:
        members = characters.members_in(block)
        characters.filled.append(members)
    except BaseException as error:
        give_up(heap, error)
        return NULL
    if characters.blocks:
        characters.blocks[block] = <uint8_t*><char*>members
    return characters.blocks


cdef bint looks_like(Heap heap, Atom* nodes, int32_t next, int32_t at, Trial* attempt) noexcept:
    for _ in range(nodes[next - 1].b):
        if not at:
            return False
        at = step_back(attempt, at)
    return run(heap, nodes, next, at, attempt) >= 0


cdef bint is_at(Heap heap, Atom* node, int32_t at, Trial* attempt) noexcept:
    cdef const uint8_t* text = attempt.text
    cdef bint before, after, is_end = at == attempt.size
    if node.action == TEXT_START or node.action == LINE_START:
        return not at or (node.action == LINE_START and text[at - 1] == c"\n")
    if node.action != BOUNDARY:
        return is_end or text[at] == c"\n" and (
            node.action == LINE_END or (node.action == LAST_LINE_END and at + 1 == attempt.size)
        )
    # Python's versions differ on whether an empty text has a place that is no boundary.
    attempt.gave_up |= not attempt.size and not node.a
    before = at and is_member(heap, node, step_back(attempt, at), attempt)
    after = not is_end and is_member(heap, node, at, attempt)
    return (before != after) == node.a


cdef inline bint is_lead(uint8_t byte) noexcept:
    return byte & 0xc0 != 0x80


cdef inline int32_t step_forward(Trial* attempt, int32_t at) noexcept:
    return at + (1 if attempt.is_narrow else point_size(attempt.text[at]))


cdef inline int32_t step_back(Trial* attempt, int32_t at) noexcept:
    return at - 1 if attempt.is_narrow else previous_point(attempt.text + at) - attempt.text
