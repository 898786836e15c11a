from typing import final

from mrfast.kernels.memory.column import Column, Indices

@final
class RangeSearch:
    def __init__(self, splitters: Column, position: float = 0) -> None: ...
    def buckets(self, keys: Column) -> Indices: ...

def rows_every(keys: Column, values: Column, stride: int, due: int) -> tuple[Indices, int]: ...
