from collections.abc import Callable, Mapping

from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

def join_rows(rows: Column) -> Buffer: ...
def split_rows(joined: Buffer) -> Column: ...
def relinked(
    values: Column, references: Mapping[bytes, bytes], repickle: Callable[[bytes], bytes]
) -> Column: ...
