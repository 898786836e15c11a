from collections.abc import Callable
from typing import Any

KINDS: dict[type, int]
MATCH_KIND: int
SET_KIND: int
COUNTER: int
DEFAULT_OTHER: int

def call_with(
    function: Callable[..., Any] | str, names: tuple[str, ...], values: tuple[Any, ...]
) -> Any: ...
