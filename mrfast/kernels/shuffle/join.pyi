from collections.abc import Iterable, Iterator
from typing import Any

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.objects.values import Values
from mrfast.kernels.shuffle.table import KeyTable

def join_groups(
    group_batches: Iterable[Iterable[tuple[Any, Any]]],
    keep_left: bool,
    keep_right: bool,
    nbytes: int,
) -> Iterator[Batch]: ...
def probe_batches(
    batches: Iterable[Batch],
    table: KeyTable,
    held: Column,
    bounds: Indices,
    held_left: bool,
    keep: bool,
    nbytes: int,
) -> Iterator[Batch]: ...
def with_own_keys(key: object, values: Values[Any]) -> Iterator[tuple[Any, Any]]: ...
