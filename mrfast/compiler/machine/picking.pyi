from collections.abc import Callable, Iterable
from typing import Any, final

from mrfast.compiler.machine.sinks import Sink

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
