"""How often each word occurs."""

import mrfast


def wordcount(lines: mrfast.Dataset[str]) -> mrfast.Dataset[tuple[str, int]]:
    return lines.flat_map(str.split).frequencies()
