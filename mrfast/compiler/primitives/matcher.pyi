from collections.abc import Callable
from enum import IntEnum
from re import Pattern
from typing import Any, final

class Anchoring(IntEnum):
    SEARCH = 0
    MATCH = 1
    FULLMATCH = 2

class Action(IntEnum):
    LITERAL = 0
    GREEDY = 1
    LAZY = 2
    POSSESSIVE = 3
    FORK = 4
    JUMP = 5
    SAVE = 6
    TEXT_START = 7
    LINE_START = 8
    TEXT_END = 9
    LAST_LINE_END = 10
    LINE_END = 11
    BOUNDARY = 12
    LOOK = 13
    LOOK_NOT = 14
    ACCEPT = 15

@final
class CharacterSet:
    def __init__(self, members_in: Callable[[int], bytes], is_bytes: bool) -> None: ...
    @property
    def first_bytes(self) -> bytes: ...

@final
class Matcher:
    def __init__(
        self, nodes: list[tuple[Any, ...]], starts: bytes | None, pattern: Pattern[Any]
    ) -> None: ...
    @property
    def pattern(self) -> Pattern[Any]: ...
