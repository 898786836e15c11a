"""How often each word occurs."""

import mrfast


def wordcount(lines: mrfast.Dataset[str]) -> mrfast.Dataset[tuple[str, int]]:
    """Counts each word. Words are separated by white space."""
    return lines.flat_map(str.split).frequencies()
