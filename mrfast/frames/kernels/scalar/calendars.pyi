from collections.abc import Callable
from enum import IntEnum
from typing import final

import pyarrow as pa

TICKS_PER_SECOND: dict[str, int]

class Choice(IntEnum):
    EARLIEST = 0
    LATEST = 1
    SHIFT = 2
    RAISE = 3

@final
class Timeline:
    def __init__(self, value_at: int | Callable[[int], int]) -> None: ...

def values_at(instants: pa.Array, timeline: Timeline) -> pa.Array: ...
def to_wall_clock(instants: pa.Array, offsets: Timeline, in_seconds: bool) -> pa.Array: ...
def to_instants(
    wall_clock: pa.Array,
    offsets: Timeline,
    kind: pa.DataType,
    ambiguous: Choice,
    nonexistent: Choice,
    origins: pa.Array | None = None,
) -> pa.Array: ...
def add_months(wall_clock: pa.Array, months: pa.Array, keep_month_end: bool) -> pa.Array: ...
