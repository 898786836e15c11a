from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, final

import pyarrow as pa

from mrfast.compiler.machine.sinks import Sink

_Piece: TypeAlias = tuple[dict[str, GatheredColumn], int]

@final
class GatheredColumn:
    def objects(self) -> list[Any]: ...
    def array(self) -> pa.Array | None: ...

@final
class ColumnSink(Sink):
    @property
    def column(self) -> GatheredColumn: ...
    def put_objects(self, records: Iterable[Any]) -> list[Any]: ...

@final
class TableSink(Sink):
    def __init__(
        self, nbytes: int, width: int, fields_of: Callable[[Any], Mapping[str, Any]]
    ) -> None: ...
    def put_objects(self, records: Iterable[Any]) -> Iterator[_Piece]: ...
    def take(self) -> list[_Piece]: ...
    def finish(self) -> list[_Piece]: ...
