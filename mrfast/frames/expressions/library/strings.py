"""Functions that take parts of text, of JSON and of URLs. Positions count characters, from 1."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.expressions.library import substrings
from mrfast.frames.expressions.library.arguments import constant, integer, text
from mrfast.frames.expressions.library.json_paths import values_at_path
from mrfast.frames.expressions.operands import Datum, as_array, on_arrays

_LONGEST = 2**40  # Positions are clamped to this, so that their sums cannot overflow.
_JSON_STEP = re.compile(r"\.([^.\[*]+)|\['([^']+)'\]|\[(\d{1,18})\]")

# RFC 3986. Each optional part keeps its delimiter, so that a missing one differs from an empty one.
_URL = (
    r"(?s)^(?P<PROTOCOL>[A-Za-z][-+.A-Za-z0-9]*:)?(?P<AUTHORITY>//[^/?#]*)?"
    r"(?P<PATH>[^?#]*)(?P<QUERY>\?[^#]*)?(?P<REF>#.*)?$"
)
_URL_PARTS = ("PROTOCOL", "AUTHORITY", "USERINFO", "HOST", "PATH", "QUERY", "FILE", "REF")
# What Java's URI class refuses, and what it takes for a host.
_MALFORMED_URI = (
    r'[\p{Cc}\p{Z}"<>\\^`{|}]|%(?:[[:xdigit:]]?(?:[^[:xdigit:]]|$))|#.*#|^[^/?#]*:(?://)?$|^:'
    r"|^(?:[^/?#]*:)?(?://[^/?#]*)?/(?:[^/?#][^?#]*)?[][]"
)
_LABEL = r"[[:alnum:]](?:[-[:alnum:]]*[[:alnum:]])?"
_STRICT_HOST = (
    rf"\[[[:xdigit:]:.]+\]|\d+\.\d+\.\d+\.\d+|{_LABEL}\.?"
    rf"|(?:{_LABEL}\.)+[[:alpha:]](?:[-[:alnum:]]*[[:alnum:]])?\.?"
)
_ANY_HOST = r"\[[^]]*\]|[^:@]+"


def substring(value: Datum, start: Datum, length: Datum = _LONGEST) -> Datum:
    """Spark's substring. A negative start counts from the end, and 0 is the same as 1."""
    value, start = text(value), _clamped(start)
    from_start = pc.max_element_wise(pc.subtract(start, 1), 0, skip_nulls=False)
    first = pc.if_else(pc.less(start, 0), pc.add(pc.utf8_length(value), start), from_start)
    return text_slice(value, first, pc.add(first, _clamped(length)))


def text_slice(value: Datum, start: Datum, stop: Datum) -> Datum:
    """The characters from `start` up to `stop`, which count from 0 and never from the end."""
    return on_arrays(substrings.slices, text(value), integer(start), integer(stop))


def _clamped(number: Datum | int) -> Datum:
    wide = integer(pa.scalar(number) if isinstance(number, int) else number)
    low = pc.min_element_wise(wide, _LONGEST, skip_nulls=False)
    return pc.max_element_wise(low, -_LONGEST, skip_nulls=False)


def instr(value: Datum, sought: Datum) -> Datum:
    """Where `sought` first occurs, or 0 if it does not."""
    return on_arrays(substrings.positions, text(value), text(sought))


def substring_index(value: Datum, delimiter: Datum, count: Datum) -> Datum:
    """The text before the count-th delimiter or, for a negative count, after it from the end."""
    return on_arrays(substrings.substring_index, text(value), text(delimiter), integer(count))


def split_part(value: Datum, delimiter: Datum, number: Datum) -> Datum:
    """One part between delimiters, from 1 or back from -1. A part that is missing is empty."""
    if as_array(pc.equal(integer(number), 0), 1).true_count:
        raise pa.ArrowInvalid("split_part counts from 1, or back from -1, so there is no part 0")
    return on_arrays(substrings.split_part, text(value), text(delimiter), integer(number))


def translate(value: Datum, old: Datum, new: Datum) -> Datum:
    """Replaces each character of `old` with the one at its place in `new`, or else removes it."""
    old, new = (constant(characters, str, "a set of characters") for characters in (old, new))
    replacements: dict[bytes, bytes] = {}
    for place, character in enumerate(old):
        replacements.setdefault(character.encode(), new[place : place + 1].encode())
    return on_arrays(lambda texts: substrings.translate(texts, replacements), text(value))


def get_json_object(value: Datum, path: Datum) -> Datum:
    """The text of the value at a path such as `$.user.tags[0]`. Malformed JSON gives null."""
    steps = _json_steps(constant(path, str, "a JSON path"))
    return on_arrays(lambda texts: values_at_path(texts, steps), text(value))


def json_member(value: Datum, key: Datum) -> Datum:
    """Like `get_json_object`, for one key of the outermost object. It may have any characters."""
    steps = [constant(key, str, "a JSON key").encode()]
    return on_arrays(lambda texts: values_at_path(texts, steps), text(value))


@lru_cache(maxsize=256)
def _json_steps(path: str) -> list[bytes | int]:
    if _JSON_STEP.sub("", path) != "$" or not path.startswith("$"):
        raise pa.ArrowInvalid(
            f"{path!r} is not a JSON path such as $.a.b[0] or $['a.b']; wildcards are not supported"
        )
    steps = _JSON_STEP.findall(path)
    return [int(index) if index else (key or quoted).encode() for key, quoted, index in steps]


def parse_url(value: Datum, part: Datum, key: Datum = None, *, strict: bool = False) -> Datum:
    """One part of a URL, such as HOST, or one key's value in its QUERY. Nothing is decoded.

    With `strict`, a URL that Java's URI class refuses gives null, as it does in Spark.
    """
    name = constant(part, str, "the part of a URL")
    if name not in _URL_PARTS or (key is not None and name != "QUERY"):
        raise pa.ArrowInvalid(f"a URL's parts are {', '.join(_URL_PARTS)}; only QUERY takes a key")
    found = on_arrays(lambda urls: _url_part(urls, name, strict), text(value))
    if key is None:
        return found
    sought = "".join(rf"\x{{{ord(c):x}}}" for c in constant(key, str, "a query's key"))
    return _captured(found, f"(?:^|&){sought}=(?P<value>[^&]*)")


def _url_part(urls: pa.Array, name: str, strict: bool) -> pa.Array:
    if strict:
        urls = pc.if_else(pc.match_substring_regex(urls, _MALFORMED_URI), None, urls)
    protocol, authority, path, query, ref = pc.extract_regex(urls, _URL).flatten()
    host = _STRICT_HOST if strict else _ANY_HOST
    match name:
        case "PROTOCOL":
            return _captured(protocol, "(?P<value>.+):")
        case "AUTHORITY":
            return _captured(authority, "(?s)//(?P<value>.+)")
        case "HOST":
            return _captured(authority, rf"^//(?:[^@]*@)?(?P<value>{host})(?::\d*)?$")
        case "USERINFO":
            return _captured(authority, rf"^//(?P<value>[^@]*)@(?:{host})(?::\d*)?$")
        case "REF":
            return _captured(ref, "(?s)#(?P<value>.*)")
        case "QUERY":
            found = _captured(query, r"(?s)\?(?P<value>.*)")
        case "FILE":
            found = pc.binary_join_element_wise(path, query, pa.scalar("", path.type))
        case _:
            found = path
    # A URL such as mailto:a@b.com has neither a path nor a query.
    has_path = pc.or_(pc.equal(protocol, ""), pc.not_equal(authority, ""))
    return pc.if_else(pc.or_(has_path, pc.starts_with(path, "/")), found, None)


def _captured(texts: Datum, regex: str) -> Datum:
    """The one group of a regular expression, or null where it does not match."""
    return on_arrays(lambda array: pc.extract_regex(array, regex).flatten()[0], texts)
