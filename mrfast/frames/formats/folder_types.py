"""Infers the type of a column that is in the names of another writer's key=value folders."""

from collections.abc import Collection

import pyarrow as pa

from mrfast.frames.formats.cells import INFERRED_TYPES, Spelling, strings, to_text

IN_FOLDERS = Spelling(missing=())
"""Folders have a name of their own for null, so `NA` is text."""


def key_type(values: Collection[str]) -> pa.DataType:
    """A type other than string only if every value would be written back as it stands.

    So two folders never become one value.

    >>> print(key_type(["3.1", "3.11"]), key_type(["3.1", "3.10"]))
    double string
    """
    text = strings(values)
    kinds = IN_FOLDERS.types_holding(text, INFERRED_TYPES)[0] if values else []
    kind = next(iter(kinds), pa.string())
    typed = IN_FOLDERS.convert(text, kind, guessed=True)
    written, given = to_text(typed).to_pylist(), list(values)
    if pa.types.is_timestamp(kind):  # Writers differ in the zeros that end a fraction.
        written, given = list(map(_trimmed, written)), list(map(_trimmed, given))
    return kind if written == given and len(set(given)) == len(set(values)) else pa.string()


def _trimmed(time: str) -> str:
    whole, _, fraction = time.removesuffix("Z").partition(".")
    return f"{whole}.{fraction.rstrip('0')}"
