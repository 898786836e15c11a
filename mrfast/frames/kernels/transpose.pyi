from collections.abc import Callable, Iterator, Mapping
from typing import Any

def gather(
    records: Iterator[Any], nbytes: int, width: int, fields_of: Callable[[Any], Mapping[str, Any]]
) -> tuple[dict[str, list[Any]], int]: ...
def classes_in(values: list[Any]) -> set[type]: ...
