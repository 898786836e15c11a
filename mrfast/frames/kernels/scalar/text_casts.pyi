from collections.abc import Callable
from enum import IntEnum

import pyarrow as pa

from mrfast.frames.kernels.scalar.calendars import Timeline

class Fraction(IntEnum):
    REFUSE = 0
    TRUNCATE = 1
    ROUND = 2

def parse_numbers(
    texts: pa.Array, kind: pa.DataType, fraction: Fraction, exponents: bool
) -> pa.Array: ...
def parse_dates(texts: pa.Array, like_hive: bool) -> pa.Array: ...
def parse_timestamps(
    texts: pa.Array,
    kind: pa.DataType,
    offsets: Timeline,
    find_zone: Callable[[str], Timeline | None],
    like_hive: bool,
) -> pa.Array: ...
