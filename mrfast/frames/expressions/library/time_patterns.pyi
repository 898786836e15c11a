import pyarrow as pa

def format_times(
    parts: list[bytes | tuple[int, int]], fields: dict[int, pa.Array], clocks: pa.Array
) -> pa.Array: ...
def parse_times(
    texts: pa.Array, parts: list[bytes | tuple[int, int]], kind: pa.DataType
) -> pa.Array: ...
