from enum import IntEnum
from typing import NamedTuple

from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

class Oddity(IntEnum):
    BLANK = 0
    COMMENT = -1
    HEADER = -2

class Survey(NamedTuple):
    used: int
    stray_quote: bool
    cells: Column
    odd: list[tuple[int, int, int]]
    empty_lines: int

def survey(
    text: Buffer,
    marks: tuple[int, int, int, int],
    width: int = 0,
    header: bytes | None = None,
    keeps_empty: bool = False,
) -> Survey: ...
def column_cells(cells: Column, width: int, index: int) -> Column: ...
def unescaped(text: Buffer, marks: tuple[int, int, int, int]) -> Buffer: ...
def row_start(text: Buffer, marks: tuple[int, int, int, int], final: bool) -> int | None: ...
