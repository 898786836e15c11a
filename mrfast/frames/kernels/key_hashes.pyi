import pyarrow as pa

from mrfast.kernels.memory.column import Indices

def key_buckets(
    keys: list[pa.Array], count: int, buckets: int, hash_mask: int = ...
) -> Indices: ...
