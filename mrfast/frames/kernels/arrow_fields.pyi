from typing import final

import pyarrow as pa

from mrfast.kernels.memory.column import Column

@final
class Field:
    def __init__(
        self, type: pa.DataType, ordered: bool, descending: bool, nulls_last: bool
    ) -> None: ...

def encode(
    fields: list[Field], arrays: list[pa.Array], count: int, mark: int | None = None
) -> Column: ...
def decode(fields: list[Field], rows: Column, marked: bool = False) -> list[pa.Array]: ...
def leading(fields: list[Field], rows: Column) -> Column: ...
def split_items(lists: Column) -> tuple[Column, pa.Array]: ...
