from collections.abc import Iterator
from typing import Any, final

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.pairs import GroupBatch

class Rows:
    @property
    def are_pairs(self) -> bool: ...
    @property
    def taken(self) -> int: ...
    def current(self) -> Any: ...
    def rest(self) -> Iterator[Any]: ...

@final
class StringRows(Rows):
    def __init__(self, column: Column, is_text: bool, path: str | None = None) -> None: ...

@final
class EncodedRows(Rows):
    def __init__(self, batch: Batch, keys: bool, values: bool) -> None: ...

@final
class GroupRows(Rows):
    def __init__(self, groups: GroupBatch) -> None: ...

@final
class RangeRows(Rows):
    def __init__(self, numbers: range) -> None: ...

@final
class ObjectRows(Rows):
    def __init__(self, records: Iterator[Any], most: int, are_pairs: bool = False) -> None: ...
    @property
    def is_exhausted(self) -> bool: ...
