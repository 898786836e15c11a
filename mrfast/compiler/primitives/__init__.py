"""The operations that programs call, with a module for each Python type.

A primitive is a native function of up to three values. It covers the common cases, and returns
UNUSUAL for all others, errors included. The machine then calls the primitive's reference: the
Python function that it stands for. So a primitive never has to guess what Python would do.

A primitive that changes a list, dict or set has no reference, and UNUSUAL sends its record to the
interpreter.
"""

from mrfast.compiler.machine.heap import PRIMITIVES
from mrfast.compiler.primitives import (  # type: ignore[attr-defined]  # noqa: F401
    casing,
    control,
    csv_rows,
    dates,
    decimals,
    formatting,
    instances,
    json_text,
    lists,
    mappings,
    numbers,
    operators,
    patterns,
    strings,
)

__all__ = ["PRIMITIVES"]
