"""Translates Hadoop's and Spark's paths, globs and codec names."""

import getpass
import glob
import os
import re
from collections.abc import Iterator

from mrfast.io.filesystems.locations import PathLike, is_local, locate
from mrfast.io.reading.listing import MissingInputError, matches

CODEC_CLASSES = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "ZStandardCodec": "zstd",
    "SnappyCodec": "snappy",
    "Lz4Codec": "lz4",
}

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:/")
_FILE_SCHEME = re.compile(r"^file:(?://)?(?=/)")
_NO_HOST = re.compile(r"(?P<scheme>hdfs|viewfs):(?://)?(?=/(?!/))")
_BRACES = re.compile(r"(?<!\\)\{((?:[^{}\\]|\\.)*)\}")
_GLOB_TOKEN = re.compile(r"\\(?P<escaped>.)|\[(?P<not>[!^]?)(?P<members>(?:[^]\\]|\\.)+)\]|\*\*+")


def to_hadoop(location: str) -> str:
    """Returns a location as Hadoop shows it: a URI with no percent-encoding."""
    return f"file:{os.path.abspath(location)}" if is_local(location) else str(location)


def user_name() -> str:
    """Returns the user as whom Hadoop's client would act."""
    try:
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return str(os.getuid())


def file_system_uri(name: str) -> str:
    """Completes the older spellings of a default file system.

    >>> [file_system_uri(name) for name in ("namenode:8020", "local", "s3a://bucket")]
    ['hdfs://namenode:8020', '', 's3a://bucket']
    """
    return "" if name in ("", "local") else name if "/" in name else f"hdfs://{name}"


def from_hadoop(path: PathLike, file_system: str = "") -> str:
    """Translates a Hadoop path, given the default file system, into one for the engine.

    On a remote file system, a relative path starts at the user's home folder.

    >>> from_hadoop("file:/data/100%25"), from_hadoop("/data", "hdfs://namenode/")
    ('/data/100%25', 'hdfs://namenode/data')
    """
    path = os.fspath(path)
    if (uri := _NO_HOST.match(path)) and file_system.startswith(f"{uri['scheme']}://"):
        path = path[uri.end() :]
    if _SCHEME.match(path) or is_local(file_system):
        return _FILE_SCHEME.sub("", path)
    root, mark, options = file_system.partition("?")
    home = "" if path.startswith("/") else f"/user/{user_name()}/"
    return re.sub("(?<!:/)/$", "", root) + home + path + mark + options


def input_names(paths: PathLike, file_system: str = "") -> list[str]:
    """Translates a comma-separated list of Hadoop globs into the engine's names and globs."""
    if is_local(whole := from_hadoop(paths, file_system)) and os.path.exists(whole):
        return [whole]
    patterns = (from_hadoop(listed, file_system) for listed in _comma_list(os.fspath(paths)))
    return [name for pattern in patterns for name in _glob_names(pattern)]


def _glob_names(pattern: str) -> list[str]:
    """Expands a glob's braces. Only one choice has to exist, and no file is listed twice."""
    choices = [locate(_as_python_glob(choice)) for choice in _alternatives(pattern)]
    if not _BRACES.search(pattern):
        return choices
    found = {choice: paths for choice in choices if (paths := _matches_if_any(choice))}
    paths = [path for some in found.values() for path in some]
    if len(set(paths)) < len(paths):
        return sorted(set(paths))
    return list(found) or [locate(pattern)]


def _comma_list(text: str) -> Iterator[str]:
    """Splits at the commas that are neither escaped nor in braces."""
    start = depth = 0
    for token in re.finditer(r"\\.|[{},]", text):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0] == "," and depth <= 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]


def _alternatives(pattern: str) -> list[str]:
    """Expands `a{b,c}` to `ab` and `ac`."""
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    expanded = (_alternatives(before + choice + after) for choice in _comma_list(braces[1]))
    return list(dict.fromkeys(name for names in expanded for name in names))


def _as_python_glob(pattern: str) -> str:
    r"""Translates a Hadoop glob that has no braces into a Python glob.

    Hadoop escapes with a backslash, also negates a set with ^, and reads ** as *.

    >>> _as_python_glob(r"**/[^a]\*")
    '*/[!a][*]'
    """

    def translated(token: re.Match[str]) -> str:
        if token["escaped"]:
            return glob.escape(token["escaped"])
        return _character_set(token["members"], bool(token["not"])) if token["members"] else "*"

    return _GLOB_TOKEN.sub(translated, pattern)


def _character_set(members: str, negated: bool) -> str:
    """Builds a `[...]` set. Python has no escapes there, so `]` goes first and `-` last."""
    escaped = set(re.findall(r"\\(.)", members))
    text = re.sub(r"\\.", "", members) + "".join(sorted(escaped - {"]", "-"}, reverse=True))
    text = "]" * ("]" in escaped) + text + "-" * ("-" in escaped)
    if text.startswith("!") and not negated:
        return f"[{text[1:]}!]" if text[1:] else "!"
    return f"[{'!' * negated}{text}]"


def _matches_if_any(name: str) -> list[str]:
    try:
        return matches(name)
    except MissingInputError:
        return []
