from collections.abc import Iterator

from mrfast.kernels.memory.batch import Batch

def expanded(batch: Batch, most_rows: int) -> Iterator[Batch]: ...
