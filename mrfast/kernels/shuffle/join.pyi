from collections.abc import Iterable, Iterator
from typing import Any

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.objects.values import Values

def join_groups(
    groups: Iterable[tuple[Any, Any]], keep_left: bool, keep_right: bool
) -> Iterator[tuple[Any, tuple[Any, Any]]]: ...
def with_own_keys(key: object, values: Values[Any]) -> Iterator[tuple[Any, Any]]: ...
def probe_groups(
    batch: Batch, matches: Indices, held: Column, bounds: Indices, held_left: bool
) -> Iterator[tuple[Any, Any]]: ...
