from enum import IntEnum

import pyarrow as pa

class Arithmetic(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    FLOOR_DIVIDE = 4
    MODULO = 5

def calculate(
    operation: Arithmetic, left: pa.Array, right: pa.Array, count: int, kind: pa.DataType
) -> pa.Array: ...
def retyped(array: pa.Array, kind: pa.DataType) -> pa.Array: ...
def nearest_doubles(decimals: pa.Array) -> pa.Array: ...
def float_modulo(left: pa.Array, right: pa.Array, count: int) -> pa.Array: ...
def true_divide(left: pa.Array, right: pa.Array, count: int) -> pa.Array: ...
def compare_with_floats(integers: pa.Array, floats: pa.Array, count: int) -> pa.Array: ...
