from enum import IntEnum

from mrfast.kernels.buffer import Buffer

class Watch(IntEnum):
    ANYTHING = 0
    INTEGER = 1
    FLOAT = 2
    NOTHING = 3

def survey(
    text: Buffer, delimiter: int, quote: int, watches: bytes = b""
) -> tuple[int, bool, list[int], list[tuple[int, int, int]]]: ...
def row_start(text: Buffer, delimiter: int, quote: int, final: bool) -> int | None: ...
