from collections.abc import Iterable
from typing import final

import pyarrow as pa

from mrfast.kernels.memory.column import Column

@final
class Words:
    def __init__(self, words: Iterable[str]) -> None: ...

def cell_texts(cells: Column, quote: int, nulls: Words) -> pa.Array: ...
def trimmed_texts(texts: pa.Array, missing: Words) -> pa.Array: ...
def cell_numbers(
    cells: Column, kind: pa.DataType, decimal: str, strict: bool, missing: Words
) -> pa.Array | None: ...
