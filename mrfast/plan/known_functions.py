"""The rewrite pass: functions that are known to the planner run as kernels.

To teach it another, add a row to a table here. A rewrite must give exactly what Python would.
"""

import operator
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.keys import strings_as_keys
from mrfast.kernels.objects.values import strings_as_values
from mrfast.kernels.shuffle.fold import Operation
from mrfast.kernels.steps import Filter
from mrfast.kernels.text import scan
from mrfast.plan import operators
from mrfast.plan.operators import Operator
from mrfast.plan.recognise import constant_in, matches, required_literal, slice_in
from mrfast.plan.streams import (
    Bytes,
    Function,
    Keys,
    Objects,
    Pairs,
    Records,
    Stream,
    Strings,
    Text,
)
from mrfast.shuffle.folding import Fold


class Rewrite(NamedTuple):
    run: Callable[[Any], Stream]
    stream_type: type[Stream]


def _split(function: Function, stream_type: type[Stream]) -> Rewrite | None:
    if function is str.split or matches(function, "(a): return a.split()"):
        return Rewrite(_words, Text)
    return None


def _lower(function: Function, stream_type: type[Stream]) -> Rewrite | None:
    if function is str.lower or matches(function, "(a): return a.lower()"):
        return Rewrite(_lowered, Text)
    return None


def _search(function: Function, stream_type: type[Strings]) -> Rewrite | None:
    constant = constant_in(function, "(a): return {} in a")
    needle, is_enough = (*constant, True) if constant else required_literal(function)
    if not needle or type(needle) is not (str if stream_type.is_text else bytes):
        return None
    encoded = needle.encode("utf-8", "surrogatepass") if isinstance(needle, str) else needle
    if is_enough:
        return Rewrite(partial(_containing, encoded), stream_type)
    return Rewrite(partial(_searching, encoded, function), Objects)


def _pair_with_constant(function: Function, stream_type: type[Stream]) -> Rewrite | None:
    if constant := constant_in(function, "(a): return a, {}"):
        return Rewrite(operators.paired_with(*constant).run, Pairs)
    return None


def _first_of_pair(function: Function, stream_type: type[Stream]) -> Rewrite | None:
    return Rewrite(_keys, Keys) if picks(function, 0) else None


def _second_of_pair(function: Function, stream_type: type[Stream]) -> Rewrite | None:
    return Rewrite(_values, Records) if picks(function, 1) else None


def _sliced_key(function: Function, stream_type: type[Stream]) -> Rewrite | None:
    part = _item_got(function) or (slice_in(function),)
    if not isinstance(cut := part[0], slice) or cut.step is not None:
        return None
    bounds = cut.start or 0, sys.maxsize if cut.stop is None else cut.stop
    if not all(type(bound) is int and abs(bound) <= sys.maxsize for bound in bounds):
        return None
    return Rewrite(partial(_keyed_by_substring, *bounds), Records)


RewriteRule = Callable[[Function, Any], Rewrite | None]

_RULES: list[tuple[str, type[Stream], RewriteRule]] = [
    ("flat_map", Text, _split),
    ("map", Text, _lower),
    ("filter", Strings, _search),
    ("map", Strings, _pair_with_constant),
    ("map", Pairs, _first_of_pair),
    ("map", Pairs, _second_of_pair),
    ("key", Bytes, _sliced_key),
]

_BINARY = {
    Operation.ADD: (operator.add, "(a, b): return a + b"),
    Operation.MIN: (min, "(a, b): return min(a, b)"),
    Operation.MAX: (max, "(a, b): return max(a, b)"),
}

_REDUCERS = {
    "sum": Fold(operator.add, partial(operator.add, 0), Operation.TOTAL),
    "min": Fold(min, None, Operation.MIN),
    "max": Fold(max, None, Operation.MAX),
}


def rewritten(
    general: Operator, verb: str, function: Function, stream_type: type[Stream]
) -> Operator:
    """A native operator that does what `general` does to a stream of this form, or `general`."""
    for rule_verb, rule_stream_type, rule in _RULES:
        if (
            verb == rule_verb
            and issubclass(stream_type, rule_stream_type)
            and (found := rule(function, stream_type))
        ):
            return replace(general, run=found.run, stream_type=found.stream_type, native=True)
    return general


def fold_of(function: Function) -> Fold:
    """The fold that reduces values two at a time with the function."""
    for operation, (known, reference) in _BINARY.items():
        if function is known or matches(function, reference):
            return Fold(function, None, operation)
    return Fold(function)


def fold_of_reducer(reducer: Function | None) -> Fold | None:
    """The fold that does the work of a Job's reducer or combiner, if there is one."""
    for name, fold in _REDUCERS.items():
        if matches(reducer, f"(a, b): yield a, {name}(b)"):
            return fold
    return None


def picks(function: Function | None, index: int) -> bool:
    """Whether the function returns `record[index]`."""
    return _item_got(function) == (index,) or matches(function, f"(a): return a[{index}]")


def _item_got(function: object) -> tuple[Any, ...] | None:
    if type(function) is not operator.itemgetter:
        return None
    items: Any = function.__reduce__()[1]
    return items if len(items) == 1 and type(items[0]) in (int, slice) else None


def _words(text: Text) -> Stream:
    return Text(scan.split_words(column.buffer) for column in text.columns)


def _lowered(text: Text) -> Stream:
    def lower(rows: Column) -> Column:
        if scan.is_ascii(rows.buffer):
            return scan.lower_ascii(rows)
        lines = str(rows.joined(b"\n"), "utf-8", "surrogatepass").lower()
        return scan.split_lines(Buffer(lines.encode("utf-8", "surrogatepass")), True)[0]

    return Text(map(lower, text.columns))


def _containing(needle: bytes, strings: Strings) -> Stream:
    found = (rows.take(scan.rows_containing(rows, needle)) for rows in strings.columns)
    return type(strings)(map(Strings.side_by_side, filter(len, found)))


def _searching(needle: bytes, search: Function, strings: Strings) -> Stream:
    return Objects(Filter(search, _containing(needle, strings)))


def _keys(pairs: Pairs) -> Stream:
    return Keys(pairs.batches)


def _values(pairs: Pairs) -> Stream:
    return Records(pairs.batches)


def _keyed_by_substring(start: int, stop: int, records: Strings) -> Stream:
    return Records(
        Batch(strings_as_keys(rows.substrings(start, stop), False), strings_as_values(rows, False))
        for rows in records.columns
    )
