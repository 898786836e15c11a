"""Hadoop's spelling of paths."""

import os
import re

Path = str | os.PathLike[str]

_FILE_SCHEME = re.compile(r"^file:(?://)?(?=/)")
_S3_SCHEME = re.compile(r"^s3[an]://")
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


def from_hadoop(path: Path) -> str:
    """
    >>> from_hadoop("file:///data/a.txt"), from_hadoop("s3a://bucket/a.txt")
    ('/data/a.txt', 's3://bucket/a.txt')
    """
    return _S3_SCHEME.sub("s3://", _FILE_SCHEME.sub("", os.fspath(path)))


def to_hadoop(path: str) -> str:
    return path if "://" in path else f"file:{os.path.abspath(path)}"


def input_paths(paths: Path) -> list[str]:
    """
    >>> input_paths("a.txt,logs/{jan,feb}/*")
    ['a.txt', 'logs/jan/*', 'logs/feb/*']
    """
    if os.path.exists(whole := from_hadoop(paths)):
        return [whole]
    listed = _COMMA_OUTSIDE_BRACES.split(os.fspath(paths))
    return [from_hadoop(path) for pattern in listed for path in _without_braces(pattern)]


def _without_braces(pattern: str) -> list[str]:
    if not (braces := _ALTERNATIVES.search(pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [path for one in braces[1].split(",") for path in _without_braces(before + one + after)]
