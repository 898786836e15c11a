import pyarrow as pa

from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.kernels.memory.buffer import Buffer

def sort_words(keys: list[pa.Array], orders: list[SortOrder], count: int) -> Buffer | None: ...
