import pyarrow as pa

ACCOUNTING: str

def standard_numbers(
    texts: pa.Array,
    decimal: str,
    thousands: tuple[str, ...],
    units: tuple[str, ...],
    accounting: bool,
) -> tuple[pa.Array, set[str]]: ...
def iso_dates(texts: pa.Array, format: bytes) -> pa.Array: ...
