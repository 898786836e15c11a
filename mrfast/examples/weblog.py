"""Hits and bytes for each URL, from a web server's log in the Common or the Combined format."""

import re
from collections.abc import Iterator

import mrfast

Traffic = tuple[int, int]

ENTRY = re.compile(
    r"""
    \S+ \s \S+ \s [^\[]+ \[ [^\]]+ \] \s                       # host identity user [time]
    (?> " [A-Z-]+ \s+ (?P<url> \S.*? ) (?: \s HTTP/[\d.]+ )? " # "GET /index.html HTTP/1.1"
        \s \d{3} \s )                                          # the first status ends it
    (?P<size> \d+ | - ) (?: \s | $ )                           # size, and whatever follows
    """,
    re.VERBOSE | re.ASCII,
)


def weblog(lines: mrfast.Dataset[str]) -> mrfast.Dataset[tuple[str, Traffic]]:
    """Returns each URL with its number of hits and its total bytes."""
    return lines.flat_map(requests).reduce_by_key(added)


def requests(line: str) -> Iterator[tuple[str, Traffic]]:
    """Parses one log line. A malformed line is counted and skipped."""
    if entry := ENTRY.match(line.strip()):
        url, size = entry.groups()
        yield url, (1, 0 if size == "-" else int(size))
    elif line.strip():
        mrfast.increment_counter("weblog", "malformed lines")


def added(a: Traffic, b: Traffic) -> Traffic:
    """Adds two pairs of hits and bytes."""
    return a[0] + b[0], a[1] + b[1]
