from collections.abc import Iterable
from typing import final

from mrfast.kernels.memory.batch import Batch

@final
class Merge:
    def __init__(self, runs: Iterable[Iterable[Batch]], nbytes: int) -> None: ...
    def __iter__(self) -> Merge: ...
    def __next__(self) -> Batch: ...
