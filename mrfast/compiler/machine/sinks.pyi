from collections.abc import Callable, Iterable
from typing import Any, Self, final

class Sink:
    def take(self) -> list[Any]: ...
    def absorb(self, pieces: Iterable[Any]) -> Iterable[Any]: ...

class BatchSink(Sink):
    def __new__(cls, nbytes: int, *options: object) -> Self: ...

@final
class PairSink(BatchSink): ...

@final
class ValueSink(BatchSink): ...

@final
class RankedSink(BatchSink):
    def __init__(self, nbytes: int, descending: bool) -> None: ...

@final
class CompoundSink(BatchSink):
    def __init__(self, nbytes: int, grouping_parts: int) -> None: ...

class BufferSink(Sink):
    def __new__(cls, nbytes: int, *options: object) -> Self: ...

@final
class TextSink(BufferSink): ...

@final
class BytesSink(BufferSink):
    def __init__(self, nbytes: int, terminator: bytes) -> None: ...

@final
class CountSink(Sink): ...

@final
class ObjectSink(Sink):
    def __init__(self, most: int) -> None: ...

@final
class PickSink(Sink):
    def __init__(
        self,
        pick: Callable[[Iterable[Any]], list[Any]],
        key: Callable[[Any], Any] | None,
        limit: int,
        greatest: bool,
    ) -> None: ...
    def pick_from(self, records: Iterable[Any]) -> list[Any]: ...
    def result(self) -> list[Any]: ...
