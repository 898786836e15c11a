from enum import IntEnum
from typing import final

import pyarrow as pa

from mrfast.kernels.column import Column

class Kind(IntEnum):
    SIGNED = 0
    UNSIGNED = 1
    FLOAT = 2
    BOOLEAN = 3
    BYTES = 4

@final
class Field:
    def __init__(
        self, type: pa.DataType, kind: Kind, ordered: bool, descending: bool, nulls_last: bool
    ) -> None: ...

def encode(
    fields: list[Field], arrays: list[pa.Array], count: int, mark: int | None = None
) -> Column: ...
def decode(fields: list[Field], rows: Column, marked: bool = False) -> list[pa.Array]: ...
def split_items(lists: Column) -> tuple[Column, pa.Array]: ...
