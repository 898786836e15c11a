from enum import IntEnum

import pyarrow as pa

class Operation(IntEnum):
    ADD = 0
    MULTIPLY = 1
    DIVIDE = 2

def rounded(
    operation: Operation, left: pa.Array, right: pa.Array, kind: pa.DataType
) -> pa.Array: ...
def nearest_doubles(decimals: pa.Array) -> pa.Array: ...
