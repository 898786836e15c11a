"""Converts UUIDs between their 16 bytes and their hyphenated text."""

from uuid import UUID

import pyarrow as pa

from mrfast.frames.kernels.scalar.uuids import hyphenated

_TEXT_BYTES = 36


def is_uuid(kind: pa.DataType) -> bool:
    """Whether the type is Arrow's UUID extension type."""
    return getattr(kind, "extension_name", None) == "arrow.uuid"


def uuids_to_text(values: pa.Array) -> pa.Array:
    """Formats UUIDs, or the `binary(16)` values that store them, in lower case."""
    stored = values.storage if is_uuid(values.type) else values
    text = pa.py_buffer(hyphenated(stored.buffers()[1] or b"", stored.offset, len(stored)))
    validity = stored.is_valid().buffers()[1] if stored.null_count else None
    fixed_width = pa.Array.from_buffers(pa.binary(_TEXT_BYTES), len(stored), [validity, text])
    return fixed_width.cast(pa.string())


def uuids_from_text(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parses UUIDs into the extension type `kind`, or raises ArrowInvalid."""

    def parsed(cell: str) -> bytes:
        try:
            return UUID(cell).bytes
        except ValueError:
            raise pa.ArrowInvalid(f"{cell!r} is not a UUID") from None

    stored = [None if cell is None else parsed(cell) for cell in text.to_pylist()]
    return pa.ExtensionArray.from_storage(kind, pa.array(stored, kind.storage_type))
