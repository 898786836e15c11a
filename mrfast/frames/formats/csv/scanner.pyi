from enum import IntEnum
from typing import NamedTuple

from mrfast.kernels.memory.buffer import Buffer

class Watch(IntEnum):
    ANYTHING = 0
    INTEGER = 1
    FLOAT = 2
    NOTHING = 3
    BASE_TEN = 4
    NANOSECONDS = 5

class Oddity(IntEnum):
    BLANK = 0
    COMMENT = -1
    HEADER = -2

class Survey(NamedTuple):
    used: int
    stray_quote: bool
    doubted: list[int]
    odd: list[tuple[int, int, int]]
    empty_lines: int

def survey(
    text: Buffer,
    marks: tuple[int, int, int, int],
    watches: bytes = b"",
    header: bytes | None = None,
) -> Survey: ...
def unescaped(text: Buffer, marks: tuple[int, int, int, int]) -> Buffer: ...
def row_start(text: Buffer, marks: tuple[int, int, int, int], final: bool) -> int | None: ...
