"""The helpers of mrjob that jobs use."""

import shlex
from collections.abc import Iterable, Iterator


def cmd_line(args: Iterable[object]) -> str:
    """Quotes a command's words for a shell.

    >>> cmd_line(["grep", "a b"])
    "grep 'a b'"
    """
    return shlex.join(map(str, args))


def file_ext(filename: str) -> str:
    """Returns all of a file's extensions.

    >>> file_ext(".logs.tar.gz")
    '.tar.gz'
    """
    return "".join(filename.lstrip(".").partition(".")[1:])


def to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    r"""Yields the lines in some chunks of bytes, with their ends. An empty chunk ends a file.

    >>> list(to_lines([b"a\nb", b"c", b"", b"d\n"]))
    [b'a\n', b'bc', b'd\n']
    """
    unended = bytearray()
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            yield bytes(unended) + line + b"\n"
            unended.clear()
        unended += rest
        if unended and not chunk:
            yield bytes(unended)
            unended.clear()
    if unended:
        yield bytes(unended)
