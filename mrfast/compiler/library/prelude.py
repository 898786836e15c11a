"""Python's functions over iterators, written in Python so that they are inlined like a user's.

Nothing here is ever run. It is only compiled, which fuses a generator with the loop that reads it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from mrfast.compiler.transforms import Function

Items = Iterable[Any]


def primitive(name: str, *operands: Any) -> Any:
    """Calls a primitive. The compiler has a rule for this and the next three."""


def change(name: str, target: Any, *operands: Any) -> Any:
    """Calls a primitive that changes its first operand."""


def leave() -> Any:
    """Sends the record to the interpreter."""


def in_python(function: Function, *arguments: Any) -> Any:
    """Has Python call a function that changes nothing."""


def itself(item: Any) -> Any:
    return item


# Iterators that are made from others


def mapped(function: Function, items: Items) -> Iterator[Any]:
    for item in items:
        yield function(item)


def starmapped(function: Function, items: Items) -> Iterator[Any]:
    for item in items:
        yield function(*item)


def filtered(function: Function, items: Items) -> Iterator[Any]:
    for item in items:
        if function(item):
            yield item


def taken_while(function: Function, items: Items) -> Iterator[Any]:
    for item in items:
        if not function(item):
            return
        yield item


def dropped_while(function: Function, items: Items) -> Iterator[Any]:
    is_dropping = True
    for item in items:
        if not (is_dropping and function(item)):
            is_dropping = False
            yield item


def forever(item: Any) -> Iterator[Any]:
    while True:
        yield item


def repeated(item: Any, times: range) -> Iterator[Any]:
    for _ in times:
        yield item


def neighbours(items: Items) -> Iterator[Any]:
    is_first, previous = True, None
    for item in items:
        if not is_first:
            yield previous, item
        is_first, previous = False, item


def accumulated(items: Items, function: Function) -> Iterator[Any]:
    is_first, state = True, None
    for item in items:
        is_first, state = False, item if is_first else function(state, item)
        yield state


def enumerated(items: Items, start: int) -> Iterator[Any]:
    for item in items:
        yield start, item
        start = primitive("+", start, 1)


def zipped(iterators: Any) -> Iterator[Any]:
    while items := primitive("next_of_each", iterators):
        yield items


def flattened(iterables: Items) -> Iterator[Any]:
    for items in iterables:
        yield from items


def chained(first: Items, second: Items) -> Iterator[Any]:
    yield from first
    yield from second


def sliced(items: Items, start: int, stop: int | None) -> Iterator[Any]:
    """Not itself a generator, since islice checks its bounds at once."""
    if start < 0 or (stop is not None and stop <= start):
        leave()
    return _between(items, start, stop)


def _between(items: Items, start: int, stop: int | None) -> Iterator[Any]:
    for position, item in enumerate(items, 1):
        if position > start:
            yield item
        if position == stop:
            return


def pairs_from(items: list[Any]) -> Iterator[Any]:
    for position, first in enumerate(items, 1):
        for second in items[position:]:
            yield first, second


def ordered_pairs_from(items: list[Any]) -> Iterator[Any]:
    for position, first in enumerate(items):
        for second in items[:position] + items[position + 1 :]:
            yield first, second


def crossed(firsts: list[Any], seconds: list[Any]) -> Iterator[Any]:
    for first in firsts:
        for second in seconds:
            yield first, second


def backwards(sequence: Any, length: int) -> Iterator[Any]:
    for position in range(length - 1, -1, -1):
        if position >= len(sequence):
            return
        yield sequence[position]


def lines_of(text: str) -> Iterator[str]:
    if "\n" in text:
        leave()
    if text:
        yield text


def csv_rows(lines: Items, dialect: bytes) -> Iterator[Any]:
    for line in lines:
        yield primitive("csv_row", line, dialect)


def csv_dicts(rows: Items, names: Any, extra_name: Any, filler: Any) -> Iterator[Any]:
    for row in rows:
        if row:
            record = {name: row[at] if at < len(row) else filler for at, name in enumerate(names)}
            if len(row) > len(names):
                record[extra_name] = row[len(names) :]
            yield record


# Functions that read an iterator


def listed(items: Items) -> list[Any]:
    return extended([], items)


def extended(target: list[Any], items: Items) -> list[Any]:
    for item in items:
        target.append(item)
    return target


def updated(target: Any, items: Items) -> Any:
    for item in items:
        change("update_with", target, item)
    return target


def any_of(items: Items) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_of(items: Items) -> bool:
    return not any_of(not item for item in items)


def first_of(items: Items, *default: Any) -> Any:
    for item in items:
        return item
    return default[0] if default else leave()


def total(items: Items, start: Any) -> Any:
    running = primitive("start_sum", start)
    for item in items:
        primitive("add_to_sum", running, item)
    return primitive("finish_sum", running)


def best(items: Items, key: Function, is_better: Function, *default: Any) -> Any:
    is_first, winner, winning_rank = True, None, None
    for item in items:
        rank = key(item)
        if is_first or is_better(rank, winning_rank):
            is_first, winner, winning_rank = False, item, rank
    if is_first:
        if not default:
            raise ValueError
        return default[0]
    return winner


def reduced(function: Function, items: Items, *initial: Any) -> Any:
    has_state, state = bool(initial), initial[0] if initial else None
    for item in items:
        state = function(state, item) if has_state else item
        has_state = True
    return state if has_state else leave()


def sort_keys(items: list[Any], key: Function) -> list[Any]:
    """The keys for `items.sort`. CPython empties the list meanwhile, as `key` may notice."""
    change("extend", items, ())
    taken = items.copy()
    while items:
        items.pop()
    try:
        return listed(map(key, taken))
    finally:
        if items:
            leave()
        items.extend(taken)


def largest(count: int, iterable: Items, key: Function | None = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[:count] if count > 0 else leave()


def smallest(count: int, iterable: Items, key: Function | None = None) -> list[Any]:
    return sorted(iterable, key=key)[:count] if count > 0 else leave()


def most_common(counts: Any, limit: Any = None) -> list[Any]:
    ranked = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)
    if limit is None:
        return ranked
    return ranked[:limit] if type(limit) is int and limit > 0 else leave()


def dict_from_keys(keys: Items, value: Any = None, /) -> dict[Any, Any]:
    return {key: value for key in keys}  # noqa: C420


def quotient_and_remainder(a: Any, b: Any, /) -> Any:
    return (a // b, a % b) if type(a) is int and type(b) is int else in_python(divmod, a, b)


def add_if_missing(table: Any, key: Any, factory: Function) -> None:
    if key not in table:
        table[key] = factory()


# Heaps, whose items end up where CPython puts them


def push_on_heap(heap: list[Any], item: Any) -> None:
    change("append", heap, item)
    _float_up(heap, len(heap) - 1)


def pop_from_heap(heap: list[Any]) -> Any:
    change("extend", heap, ())
    last = heap.pop()
    return replace_on_heap(heap, last) if heap else last


def push_and_pop_heap(heap: list[Any], item: Any) -> Any:
    change("extend", heap, ())
    return replace_on_heap(heap, item) if heap and heap[0] < item else item


def replace_on_heap(heap: list[Any], item: Any) -> Any:
    change("extend", heap, ())
    least, heap[0], place = heap[0], item, 0
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[place], heap[child] = heap[child], heap[place]
        place = child
    _float_up(heap, place)
    return least


def _float_up(heap: list[Any], place: int) -> None:
    while place and heap[place] < heap[(parent := (place - 1) // 2)]:
        heap[place], heap[parent] = heap[parent], heap[place]
        place = parent


# Text


def split_extension(path: Any, splitext: Function) -> Any:
    if type(path) is not str:
        return in_python(splitext, path)
    stem, dot, extension = path.rpartition(".")
    if "/" in extension or not stem.rstrip(".").rpartition("/")[2]:
        return path, ""
    return stem, dot + extension


def substituted(matches: Items, replacement: Function, text: str) -> str:
    parts: list[str] = []
    done = 0
    for match in matches:
        replaced = replacement(match)
        parts += text[done : match.start()], "" if replaced is None else replaced
        done = match.end()
    parts.append(text[done:])
    return text[:0].join(parts)


def from_star(build: Function, items: Items, count: int) -> Any:
    """For f(*items), where f takes exactly so many arguments."""
    arguments = tuple(items)
    if len(arguments) != count:
        raise TypeError
    return build(arguments)
