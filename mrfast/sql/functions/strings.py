"""Rules for string functions. Positions count characters, from 1."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.tree import Call, Expr, Literal, lit, when
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.sql.casts import as_integer, as_text
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.functions.rules import rule
from mrfast.sql.values import constant, folded

_ENDLESS = 2**31 - 1


@rule(exp.Lower, "utf8_lower")
@rule(exp.Upper, "utf8_upper")
@rule(exp.Length, "utf8_length")
@rule(exp.Reverse, "utf8_reverse")
def _of_text(name: str, this: Expr) -> Expr:
    return Call(name, (as_text(this),))


def _as_string(value: Expr) -> Expr:
    """Converts to `string`, never `large_string`, since Arrow cannot concatenate a mix."""
    text = as_text(value)
    return text if type_of(text) == pa.string() else text.cast(pa.string())


@rule(exp.Concat, ignoring=["safe"])
def _concat(expressions: list[Expr], coalesce: bool = False) -> Expr:
    first, *others = map(_as_string, expressions)
    nulls = "replace" if coalesce else "emit_null"
    return first.binary_join_element_wise(*others, "", null_handling=nulls)


@rule(exp.DPipe, ignoring=["safe"])
def _pipes(this: Expr, expression: Expr) -> Expr:
    return _concat([this, expression])


@rule(exp.ConcatWs, ignoring=["safe"])
def _concat_with(
    rules: DialectRules,
    expressions: list[Expr],
    coalesce: bool = False,
    flatten: bool = False,
) -> Expr:
    separator, *parts = expressions
    separator = _as_string(separator)
    if flatten and len(parts) == 1 and types.is_nested(type_of(parts[0])):
        joined = parts[0].array_join(separator)
        return when(separator.is_valid(), joined.fill_null(""))
    if not parts:
        raise SqlError("CONCAT_WS needs something to join")
    joined = _concat([_concat([separator, part]) for part in parts], coalesce=coalesce)
    return _substring(rules, joined, folded(separator.utf8_length() + 1))


@rule(exp.Substring, ignoring=["zero_start"])
def _substring(
    rules: DialectRules,
    this: Expr,
    start: Expr | None = None,
    length: Expr | None = None,
) -> Expr:
    start = lit(1) if start is None else as_integer(start)
    length = lit(_ENDLESS) if length is None else as_integer(length)
    if isinstance(start, Literal) and isinstance(length, Literal):
        first, count = start.value.as_py(), length.value.as_py()
        if first is not None and count is not None and first > 0 and count >= 0:
            return as_text(this).utf8_slice_codeunits(first - 1, min(first - 1 + count, _ENDLESS))
    text = as_text(this)
    size = text.utf8_length()
    if rules.like_hive:
        found = text.substring(start, length)
        if not rules.is_hive:
            return found
        return when(start + size < 0, text.substring(1, length * 0)).otherwise(found)
    # Elsewhere, position 0 comes before the text, and a negative length reaches backwards.
    first = when((start < 0) & rules.substrings_count_back, start + size).otherwise(start - 1)
    ends = (first, first + length)
    low, high = (Call(name, ends, named={"skip_nulls": False}) for name in ("least", "greatest"))
    return Call("text_slice", (text, low, high))


def _size(count: Expr) -> int:
    if (size := constant(count, int, "a length")) < 0:
        raise unsupported("a negative length")
    return int(size)


@rule(exp.Left, ignoring=["negative_length_returns_empty"])
def _left(this: Expr, expression: Expr) -> Expr:
    return as_text(this).utf8_slice_codeunits(0, _size(expression))


@rule(exp.Right, ignoring=["negative_length_returns_empty"])
def _right(this: Expr, expression: Expr) -> Expr:
    size = _size(expression)
    return as_text(this).utf8_slice_codeunits(-size, _ENDLESS if size else 0)


@rule(exp.Trim)
def _trim(this: Expr, expression: Expr | None = None, position: str = "BOTH") -> Expr:
    characters = " " if expression is None else constant(expression, str, "a set of characters")
    name = {"BOTH": "utf8_trim", "LEADING": "utf8_ltrim", "TRAILING": "utf8_rtrim"}[position]
    return Call(name, (as_text(this),), [characters])


@rule(exp.Pad)
def _pad(
    this: Expr, expression: Expr, fill_pattern: Expr | None = None, is_left: bool = False
) -> Expr:
    size = _size(expression)
    filler = (
        " " if fill_pattern is None else constant(folded(as_text(fill_pattern)), str, "a padding")
    )
    if len(filler) != 1:
        raise unsupported("a padding that is not one character")
    cut = _left(this, expression)
    return cut.utf8_lpad(size, filler) if is_left else cut.utf8_rpad(size, filler)


@rule(exp.Repeat)
def _repeat(this: Expr, times: Expr) -> Expr:
    count = as_integer(times)
    return as_text(this).binary_repeat(when(count < 0, 0).otherwise(count))


@rule(exp.StrPosition)
def _position(this: Expr, substr: Expr) -> Expr:
    return as_text(this).instr(as_text(substr))


@rule(exp.SubstringIndex)
def _substring_index(this: Expr, delimiter: Expr, count: Expr) -> Expr:
    return as_text(this).substring_index(delimiter, count)


@rule(exp.SplitPart)
def _split_part(rules: DialectRules, this: Expr, delimiter: Expr, part_index: Expr) -> Expr:
    if not rules.like_hive and not constant(delimiter, str, "a separator"):
        raise unsupported("splitting at an empty separator")
    return as_text(this).split_part(delimiter, part_index)


@rule(exp.Translate)
def _translate(this: Expr, from_: Expr, to: Expr) -> Expr:
    return as_text(this).translate(from_, to)


@rule(exp.MD5, "md5")
@rule(exp.SHA, "sha1")
@rule(exp.SHA2, "sha2")
def _digest(name: str, this: Expr, length: Expr | None = None) -> Expr:
    return Call(name, (this,) if length is None else (this, length))


@rule(exp.Replace)
def _replace(this: Expr, expression: Expr, replacement: Expr | None = None) -> Expr:
    old = constant(expression, str, "a text to replace")
    new = "" if replacement is None else constant(replacement, str, "a replacement")
    return as_text(this).replace_substring(old, new) if old else as_text(this)


@rule(exp.StartsWith, "starts_with")
@rule(exp.EndsWith, "ends_with")
@rule(exp.Contains, "match_substring")
def _search(name: str, this: Expr, expression: Expr) -> Expr:
    return Call(name, (as_text(this),), [constant(expression, str, "a text to look for")])


@rule(exp.Like, False)
@rule(exp.ILike, True)
def _like(
    ignore_case: bool,
    rules: DialectRules,
    this: Expr,
    expression: Expr,
    negate: bool = False,
    escape: Expr | None = None,
) -> Expr:
    if isinstance(expression, Literal) and not expression.value.is_valid:
        return lit(None, pa.bool_())
    pattern = constant(expression, str, "a LIKE pattern")
    mark = rules.like_escape if escape is None else constant(escape, str, "an ESCAPE")
    if len(mark) > 1:
        raise SqlError(f"an ESCAPE is one character, not {mark!r}")
    if "\\" in pattern or (mark and mark in pattern):
        pieces = re.findall(f"(?s){re.escape(mark)}.|." if mark else "(?s).", pattern)
        regex = "".join({"%": ".*", "_": "."}.get(p, f"\\x{{{ord(p[-1]):x}}}") for p in pieces)
        found = as_text(this).match_substring_regex(f"(?s)^{regex}$", ignore_case=ignore_case)
    else:
        found = as_text(this).match_like(pattern, ignore_case=ignore_case)
    return ~found if negate else found


def _regex(pattern: Expr) -> str:
    regex: str = constant(pattern, str, "a regular expression")
    pc.match_substring_regex("", regex)  # A bad one fails now, and not in a task.
    return regex


@rule(exp.RegexpLike)
def _matches(this: Expr, expression: Expr) -> Expr:
    return as_text(this).match_substring_regex(_regex(expression))


@rule(exp.RegexpReplace)
def _replace_matches(
    rules: DialectRules,
    this: Expr,
    expression: Expr,
    replacement: Expr,
    single_replace: bool = False,
) -> Expr:
    new, regex = constant(replacement, str, "a replacement"), _regex(expression)
    if rules.like_hive:  # Java writes a group as $1, and a backslash quotes what follows it.
        new = re.sub(
            r"\\(.)|\$(\d)", lambda m: f"\\{m[2]}" if m[2] else m[1].replace("\\", r"\\"), new
        )
    most = 1 if single_replace else None
    return as_text(this).replace_substring_regex(regex, new, max_replacements=most)


@rule(exp.RegexpExtract, ignoring=["null_if_pos_overflow"])
def _extract_match(this: Expr, expression: Expr, group: Expr | None = None) -> Expr:
    regex = _regex(expression)
    number = 0 if group is None else constant(group, int, "a group number")
    # Arrow extracts only named groups, but substitutes numbered ones.
    whole, chosen = f"(?s:^.*?)({regex})(?s:.*$)", f"\\{number + 1}"
    if not 0 <= number < 9:
        raise unsupported(f"group {number} of a regular expression")
    try:
        pc.replace_substring_regex("", whole, chosen)
    except pa.ArrowInvalid:
        raise SqlError(f"{regex!r} has no group {number}") from None
    found = _matches(this, expression)
    return when(found, as_text(this).replace_substring_regex(whole, chosen)).when(~found, "")


@rule(exp.Split)
def _split(this: Expr, expression: Expr) -> Expr:
    if not (separator := constant(expression, str, "a separator")):
        raise unsupported("splitting at an empty separator")
    return as_text(this).split_pattern(separator)


@rule(exp.RegexpSplit)
def _split_at_matches(this: Expr, expression: Expr) -> Expr:
    regex = _regex(expression)
    if not re.search(r"[][\\.^$*+?(){}|]", regex):
        return _split(this, expression)
    if pc.match_substring_regex("", regex).as_py() or re.search(r"(?<!\[)\^|\\[bBA]", regex):
        raise unsupported(f"splitting at {regex!r}, which can match no characters,")
    return as_text(this).split_pattern_regex(regex)
