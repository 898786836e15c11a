from collections.abc import Iterator

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column

def common_value(values: Column) -> bytes | None: ...
def expanded(batch: Batch, most_rows: int) -> Iterator[Batch]: ...
