"""Kernels that do the work of a very simple function on a whole column, faster than the machine."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mrfast.compiler.expressions import FIRST, Known, expression_of
from mrfast.compiler.primitives.matcher import Anchoring
from mrfast.compiler.transforms import Transform, Verb
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.text import scan


class ColumnKernel(NamedTuple):
    run: Callable[[Column], Column]
    is_enough: bool = True
    """False for a filter that lets through more than the function does."""


def column_kernel(transform: Transform, kind: type) -> ColumnKernel | None:
    """For a column of str or of bytes, whose rows lie in order with white space between them."""
    if transform.obstacle or transform.verb not in (Verb.MAP, Verb.FLAT_MAP, Verb.FILTER):
        return None
    match transform.verb, expression_of(transform.function, takes=kind):
        case Verb.FLAT_MAP, ("split", argument) if argument is FIRST and kind is str:
            return ColumnKernel(_words)
        case Verb.MAP, ("lower", argument) if argument is FIRST and kind is str:
            return ColumnKernel(_lowered)
        case Verb.FILTER, ("contains", argument, Known(needle)) if argument is FIRST:
            return _filter_by(needle, kind, is_enough=True)
        case Verb.FILTER, ("re.search", Known(matcher), argument, Known(how)) if argument is FIRST:
            # Imported here, since importing the library loads all of its rules.
            from mrfast.compiler.library.pattern_compiler import required_literal

            needle, is_all = required_literal(matcher.pattern)
            return _filter_by(needle, kind, is_all and how == Anchoring.SEARCH)
    return None


def constant_paired(transform: Transform, kind: type) -> Known | None:
    """The 1 of `lambda word: (word, 1)`."""
    if transform.verb is Verb.MAP and not transform.obstacle:
        match expression_of(transform.function, takes=kind):
            case ("tuple", argument, Known() as constant) if argument is FIRST:
                return constant
    return None


def side_by_side(rows: Column) -> Column:
    """A copy that lies as if it had been cut from a file."""
    return rows.wrapped(b"", b"\n").substrings(0, -1)


def _words(rows: Column) -> Column:
    return scan.split_words(rows.buffer)


def _lowered(rows: Column) -> Column:
    if scan.is_ascii(rows.buffer):
        return scan.lower_ascii(rows)
    lines = str(rows.joined(b"\n"), "utf-8", "surrogatepass").lower()
    return scan.split_lines(Buffer(lines.encode("utf-8", "surrogatepass")), True)[0]


def _filter_by(needle: object, kind: type, is_enough: bool) -> ColumnKernel | None:
    if not needle or type(needle) is not kind or not isinstance(needle, str | bytes):
        return None
    encoded = needle.encode("utf-8", "surrogatepass") if isinstance(needle, str) else needle
    return ColumnKernel(partial(_containing, encoded), is_enough)


def _containing(needle: bytes, rows: Column) -> Column:
    return side_by_side(rows.take(scan.rows_containing(rows, needle)))
