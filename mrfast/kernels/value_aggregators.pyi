from typing import final

from mrfast.kernels.batch import Batch
from mrfast.kernels.column import Column

def counted_items(batch: Batch) -> Column: ...

@final
class Aggregator:
    def add(self, batch: Batch) -> Batch: ...
    def finish(self) -> Batch: ...
