from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, final

import pyarrow as pa

from mrfast.compiler.machine.rows import Rows

def is_readable(kind: pa.DataType) -> bool: ...
def tuple_reader(arrays: Iterable[pa.Array]) -> ColumnReader: ...
def dict_reader(names: Sequence[str], arrays: Iterable[pa.Array]) -> ColumnReader: ...

@final
class ColumnReader:
    def __init__(self, array: pa.Array) -> None: ...

@final
class ArrowRows(Rows):
    def __init__(
        self,
        batch: pa.RecordBatch,
        as_objects: Callable[[pa.RecordBatch], Iterable[Any]],
        first: ColumnReader,
        second: ColumnReader | None = None,
    ) -> None: ...
    def rest(self) -> Iterator[Any]: ...
