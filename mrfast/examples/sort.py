"""Lines in the order of their bytes, as `LC_ALL=C sort` gives them."""

import mrfast


def sort(lines: mrfast.Dataset[bytes]) -> mrfast.Dataset[bytes]:
    """Sorts lines by their bytes."""
    return lines.sort()
