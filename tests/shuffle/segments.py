"""Segments that lie in memory, for tests that read them outside a task."""

from types import SimpleNamespace

from mrfast.context import Segment


def in_memory(content):
    store = SimpleNamespace(read=lambda _, start, stop, into: into.extend(content[start:stop]))
    content = bytes(content)
    return Segment(store, SimpleNamespace(size=len(content)), (0, 0))
