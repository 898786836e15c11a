"""The methods of patterns and of their matches. A pattern is a FOREIGN value: its Matcher."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcmp, memcpy

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport (
    Heap,
    Value,
    collection,
    define2,
    define3,
    failed,
    integer,
    leave,
    substring,
    unusual,
)
from mrfast.compiler.primitives.mappings cimport set_dict_item
from mrfast.compiler.primitives.matcher cimport (
    GAVE_UP, MATCHED, MOST_GROUPS, SEARCH, Anchoring, Matcher, find_match
)
from mrfast.compiler.primitives.numbers cimport is_digit
from mrfast.compiler.primitives.strings cimport position_in


cdef struct Match:
    void* matcher
    Value text
    int32_t spans[2 * MOST_GROUPS + 2]  # On the heap, only those that the pattern has.


cdef inline size_t groups_in(Match* match) noexcept:
    return (<Matcher>match.matcher).groups


cdef inline bint start_scan(Match* match, Value pattern, Value text) noexcept:
    match.matcher, match.text = pattern.pointer, text
    match.spans[0], match.spans[1] = -1, 0
    return text.kind == (<Matcher>pattern.pointer).text_kind


cdef inline int scan(Heap heap, Match* match, Anchoring anchoring) noexcept:
    """Moves on to the next match."""
    return find_match(
        heap, <Matcher>match.matcher, match.text, match.spans[1], anchoring,
        match.spans[0] == match.spans[1], match.spans,
    )


cdef inline Value captured(Match* match, size_t group, Value default) noexcept:
    if match.spans[2 * group] < 0 or match.spans[2 * group + 1] < 0:
        return default
    return substring(match.text, match.spans[2 * group], match.spans[2 * group + 1])


cdef Value all_captured(Heap heap, Match* match, Value default) noexcept:
    cdef Value made = h.new_tuple(heap, groups_in(match))
    cdef size_t group
    for group in range(made.size):
        made.items[group] = captured(match, group + 1, default)
    return made


cdef Value kept(Heap heap, Match* match) noexcept:
    cdef size_t size = <uint8_t*>(match.spans + 2 * groups_in(match) + 2) - <uint8_t*>match
    cdef void* copy = h.allocate(heap, size)
    return h.pointing(h.MATCH, memcpy(copy, match, size), 0) if copy else leave()


# A pattern's methods

cdef Value search(Heap heap, Value pattern, Value text, Value anchoring) noexcept:
    """pattern.search(text), or match or fullmatch."""
    cdef Match match
    if not start_scan(&match, pattern, text):
        return unusual()
    cdef int outcome = scan(heap, &match, <Anchoring>anchoring.integer)
    return kept(heap, &match) if outcome == MATCHED else leave() if outcome else h.none()


cdef inline Value find_all(Heap heap, Value pattern, Value text, bint as_matches) noexcept:
    cdef Match match
    if not start_scan(&match, pattern, text):
        return unusual()
    cdef Value item, empty = substring(text, 0, 0), made = h.new_collection(heap, h.LIST, 16)
    cdef int outcome
    while not failed(made):
        outcome = scan(heap, &match, SEARCH)
        if outcome != MATCHED:
            return unusual() if outcome == GAVE_UP else made
        if as_matches:
            item = kept(heap, &match)
        elif groups_in(&match) > 1:
            item = all_captured(heap, &match, empty)
        else:
            item = captured(&match, groups_in(&match), empty)
        if failed(item) or not h.push(heap, collection(made), item):
            break
    return leave()


cdef Value findall(Heap heap, Value pattern, Value text) noexcept:
    return find_all(heap, pattern, text, False)


cdef Value all_matches(Heap heap, Value pattern, Value text) noexcept:
    """list(pattern.finditer(text))"""
    return find_all(heap, pattern, text, True)


cdef Value split(Heap heap, Value pattern, Value text) noexcept:
    cdef Match match
    if not start_scan(&match, pattern, text):
        return unusual()
    cdef Value made = h.new_collection(heap, h.LIST, 16)
    cdef size_t group, done = 0
    cdef int outcome
    cdef bint fits = not failed(made)
    while fits:
        outcome = scan(heap, &match, SEARCH)
        if outcome == GAVE_UP:
            return unusual()
        if outcome != MATCHED:
            fits = h.push(heap, collection(made), substring(text, done, text.size))
            return made if fits else leave()
        fits = h.push(heap, collection(made), substring(text, done, match.spans[0]))
        for group in range(groups_in(&match)):
            fits &= h.push(heap, collection(made), captured(&match, group + 1, h.none()))
        done = match.spans[1]
    return leave()


cdef Value substitute(Heap heap, Value pattern, Value template, Value text) noexcept:
    """pattern.sub(template, text), where the only escapes are those for groups 1 to 9."""
    cdef Match match
    if not start_scan(&match, pattern, text) or template.kind != text.kind:
        return unusual()
    cdef bint is_plain = not memchr(template.text, c"\\", template.size)
    if not is_plain and not names_only_groups(template, groups_in(&match)):
        return unusual()
    cdef const uint8_t* start = heap.top
    cdef size_t done = 0
    cdef int outcome = scan(heap, &match, SEARCH)
    if not outcome:
        return text
    while outcome == MATCHED:
        h.write(heap, text.text + done, match.spans[0] - done)
        if is_plain:
            h.write(heap, template.text, template.size)
        else:
            expand(heap, template, &match)
        done = match.spans[1]
        outcome = scan(heap, &match, SEARCH)
    h.write(heap, text.text + done, text.size - done)
    if outcome == GAVE_UP:
        return unusual()
    return h.written(heap, start, <h.Kind>text.kind, text.flag and template.flag)


cdef bint names_only_groups(Value template, size_t groups) noexcept:
    cdef size_t at
    for at in range(template.size):
        if template.text[at] == c"\\" and (
            at + 1 == template.size
            or not c"1" <= template.text[at + 1] <= c"0" + <int>min(groups, 9u)
            or (at + 2 < template.size and is_digit(template.text[at + 2]))
        ):
            return False
    return True


cdef void expand(Heap heap, Value template, Match* match) noexcept:
    cdef size_t at = 0
    cdef Value part
    while at < template.size:
        part = substring(template, at, at + 1)
        if template.text[at] == c"\\":
            at += 1
            part = captured(match, template.text[at] - c"0", substring(template, 0, 0))
        h.write(heap, part.text, part.size)
        at += 1


# A match's methods

cdef int64_t group_number(Value match, Value group) noexcept:
    """The number for a group's number or name, or -1."""
    if match.kind != h.MATCH:
        return -1
    if group.kind == h.MISSING or group.kind == h.INT:
        return group.integer if <size_t>group.integer <= groups_in(<Match*>match.pointer) else -1
    if group.kind != h.STR:
        return -1
    cdef bytes name
    for name, number in (<Matcher>(<Match*>match.pointer).matcher).group_names:
        if len(name) == group.size and not memcmp(<const char*>name, group.text, group.size):
            return number
    return -1


cdef Value group_text(Heap heap, Value match, Value group) noexcept:
    cdef int64_t number = group_number(match, group)
    return unusual() if number < 0 else captured(<Match*>match.pointer, number, h.none())


cdef Value groups(Heap heap, Value match, Value default) noexcept:
    if match.kind != h.MATCH:
        return unusual()
    return all_captured(heap, <Match*>match.pointer, h.none() if h.is_absent(default) else default)


cdef Value groupdict(Heap heap, Value match, Value default) noexcept:
    if match.kind != h.MATCH:
        return unusual()
    cdef Match* found = <Match*>match.pointer
    cdef Value key, made = h.new_collection(heap, h.DICT, groups_in(found))
    cdef const uint8_t* start
    cdef bytes name
    default = h.none() if h.is_absent(default) else default
    for name, number in (<Matcher>found.matcher).group_names:
        start = heap.top
        h.write_literal(heap, name, len(name))
        key = h.written(heap, start, h.STR, False)
        if failed(key) or failed(set_dict_item(heap, made, key, captured(found, number, default))):
            return leave()
    return made


cdef inline Value edge(Value match, Value group, int side) noexcept:
    cdef int64_t number = group_number(match, group)
    cdef Match* found = <Match*>match.pointer
    if number < 0:
        return unusual()
    if captured(found, number, h.none()).kind == h.NONE:
        return integer(-1)
    return integer(position_in(found.text, found.spans[2 * number + side]))


cdef Value group_start(Heap heap, Value match, Value group) noexcept:
    return edge(match, group, 0)


cdef Value group_end(Heap heap, Value match, Value group) noexcept:
    return edge(match, group, 1)


cdef Value group_span(Heap heap, Value match, Value group) noexcept:
    cdef Value start = edge(match, group, 0)
    return start if failed(start) else h.new_pair(heap, start, edge(match, group, 1))


define3("re.search", search)
define2("re.findall", findall)
define2("re.all_matches", all_matches)
define2("re.split", split)
define3("re.sub", substitute)
define2("group", group_text)
define2("groups", groups)
define2("groupdict", groupdict)
define2("start", group_start)
define2("end", group_end)
define2("span", group_span)
