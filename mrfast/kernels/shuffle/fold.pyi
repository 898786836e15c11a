from collections.abc import Callable
from enum import IntEnum
from typing import Any, final

from mrfast.kernels.memory.column import Column, Indices

class Operation(IntEnum):
    CALL = 0
    ADD = 1
    TOTAL = 2
    MIN = 3
    MAX = 4
    FIRST = 5

class FoldStep:
    def take_steps(self) -> int: ...

@final
class States:
    def __init__(
        self,
        operation: Operation,
        create: Callable[[Any], Any] | None,
        add: Callable[[Any, Any], Any],
        compile: Callable[[], FoldStep | None] | None = None,
        count_ones: bool = True,
    ) -> None: ...
    @property
    def footprint(self) -> int: ...
    def measure(self) -> None: ...
    def update(self, groups: Indices, group_count: int, values: Column) -> None: ...
    def encoded(self) -> Column: ...
