"""The lines in which a regular expression matches, in input order."""

import re

import mrfast


def grep(lines: mrfast.Dataset[bytes], pattern: bytes) -> mrfast.Dataset[bytes]:
    """Keeps the lines in which `pattern` is found."""
    return lines.filter(re.compile(pattern).search)
