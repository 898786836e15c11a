"""How Hadoop and Spark name paths and codecs."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from mrfast.errors import InputError
from mrfast.io.listing import matches
from mrfast.io.locations import PathLike, is_local, locate

CODEC_CLASSES = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "ZStandardCodec": "zstd",
}

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:/")
_FILE_SCHEME = re.compile(r"^file:(?://)?(?=/)")
_BRACES = re.compile(r"\{([^{}]*)\}")


def to_hadoop(location: str) -> str:
    """A URI in which nothing is escaped."""
    return f"file:{os.path.abspath(location)}" if is_local(location) else str(location)


def from_hadoop(path: PathLike, file_system: str = "") -> str:
    """As the engine names it. On a remote file system, a relative path starts at one's home.

    >>> from_hadoop("file:/data/100%25"), from_hadoop("/data", "hdfs://namenode/")
    ('/data/100%25', 'hdfs://namenode/data')
    """
    path = os.fspath(path)
    if _SCHEME.match(path) or is_local(file_system):
        return _FILE_SCHEME.sub("", path)
    root, mark, options = file_system.partition("?")
    home = "" if path.startswith("/") else f"/user/{getpass.getuser()}/"
    return re.sub("(?<!:/)/$", "", root) + home + path + mark + options


def input_names(paths: PathLike, file_system: str = "") -> list[str]:
    """The names and globs in a comma list. Of the choices in braces, only one has to exist."""
    if is_local(whole := from_hadoop(paths, file_system)) and os.path.exists(whole):
        return [whole]
    names = []
    for listed in _comma_list(os.fspath(paths)):
        pattern = from_hadoop(listed, file_system)
        choices = map(locate, _alternatives(pattern)) if _BRACES.search(pattern) else ()
        names += list(filter(_exists, choices)) or [locate(pattern)]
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
