from collections.abc import Sequence
from enum import IntEnum
from typing import Any, final

from mrfast.compiler.machine.heap import Heap
from mrfast.compiler.machine.rows import Rows
from mrfast.compiler.machine.sinks import Sink

class Stop(IntEnum):
    EXHAUSTED = 0
    FULL = 1
    LEFT = 2
    BROKEN = 3

class Opcode(IntEnum):
    RECORD = 0
    MOVE = 1
    CALL1 = 2
    CALL2 = 3
    CALL3 = 4
    ADD = 5
    ITEM = 6
    APPEND = 7
    TEST = 8
    COMPARE = 9
    TUPLE = 10
    LIST = 11
    JUMP = 12
    BRANCH = 13
    NEXT = 14
    COUNT = 15
    DEFER = 16
    EMIT = 17

class Loading(IntEnum):
    COPIED = 0
    BY_REFERENCE = 1
    AS_EXCEPTION = 2
    AS_MISSING = 3

@final
class Machine:
    def __init__(
        self,
        program: Any,
        constants: Sequence[tuple[int, Loading, object]],
        heap: Heap,
        sink: Sink,
        forced_exits: int = 0,
    ) -> None: ...
    @property
    def outputs(self) -> int: ...
    def run(self, rows: Rows) -> int: ...
    def take_counts(self) -> list[tuple[int, int]]: ...
    def take_outputs(self) -> int: ...
    def take_python_calls(self) -> int: ...
