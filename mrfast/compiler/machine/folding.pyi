from collections.abc import Callable, Iterable
from typing import Any, final

from mrfast.compiler.machine.machine import Machine
from mrfast.compiler.machine.rows import Rows
from mrfast.compiler.machine.sinks import Sink
from mrfast.kernels.shuffle.fold import FoldStep

@final
class OneRow(Rows): ...

@final
class StateSink(Sink): ...

@final
class CompiledFold(FoldStep):
    def __init__(
        self,
        create: Machine,
        add: Machine,
        sink: StateSink,
        fields: bytes,
        is_current: Callable[[], bool] | None,
    ) -> None: ...

@final
class FoldSink(Sink):
    def __init__(
        self, compiled: FoldStep | None, create: Callable[..., Any], add: Callable[..., Any]
    ) -> None: ...
    def result(self) -> list[Any]: ...
    def fold_objects(self, records: Iterable[Any]) -> list[Any]: ...
