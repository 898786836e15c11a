from typing import final

import pyarrow as pa

from mrfast.kernels.memory.column import Column, Indices

EXACT: pa.DataType

def one_group(rows: int) -> Indices: ...
def hashes(keys: Column) -> pa.Array: ...

class Totals:
    @property
    def footprint(self) -> int: ...
    def update(self, groups: Indices, count: int, /, *arrays: pa.Array) -> None: ...
    def finish(self) -> list[pa.Array]: ...

@final
class ExactSums(Totals): ...

@final
class FloatSums(Totals): ...

@final
class Extremes(Totals):
    def __init__(self, kind: pa.DataType, greatest: bool) -> None: ...

@final
class Moments(Totals):
    def __init__(self, paired: bool = False) -> None: ...

@final
class Choices(Totals):
    def __init__(
        self, later_wins: bool, greatest: bool = False, has_rows: bool = False
    ) -> None: ...
