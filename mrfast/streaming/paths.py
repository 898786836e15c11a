"""Hadoop's ways of writing paths: comma lists, braces, and a default file system."""

import getpass
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mrfast.errors import InputError
from mrfast.io.listing import matches
from mrfast.io.locations import Remote, is_local, locate

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:/")
_BRACES = re.compile(r"\{([^{}]*)\}")


def as_uri(path: str) -> str:
    """As Hadoop writes one: nothing is escaped, and there are no credentials."""
    place = locate(path)
    return str(place) if isinstance(place, Remote) else f"file:{os.path.abspath(place)}"


def qualified(path: str, file_system: str = "") -> str:
    """As the engine names it. On a remote file system, a relative path starts at one's home."""
    if _SCHEME.match(path) or is_local(file_system):
        return re.sub("^file:/(?!/)", "file:///", path)
    root, mark, options = file_system.partition("?")
    home = "" if path.startswith("/") else f"/user/{getpass.getuser()}/"
    return re.sub("(?<!:/)/$", "", root) + home + path + mark + options


def input_names(arguments: Iterable[str], file_system: str) -> list[str]:
    """Names and globs that all match something. Of a pair of braces, one alternative must."""
    names = []
    for pattern in (pattern for argument in arguments for pattern in _comma_list(argument)):
        whole = qualified(pattern, file_system)
        found = list(filter(_exists, map(locate, _alternatives(whole))))
        if not found:
            matches(whole)  # It raises, unless the braces are part of a file's name.
        names += found or [locate(whole)]
    return names


def _comma_list(text: str) -> Iterator[str]:
    start = depth = 0
    for at, character in enumerate(f"{text},"):
        depth += (character == "{") - (character == "}")
        if (character == "," and depth <= 0) or at == len(text):
            yield text[start:at]
            start = at + 1


def _alternatives(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    expanded = (_alternatives(before + choice + after) for choice in braces[1].split(","))
    return list(dict.fromkeys(name for names in expanded for name in names))


def _exists(name: str) -> bool:
    with suppress(InputError):
        return bool(matches(name))
    return False
