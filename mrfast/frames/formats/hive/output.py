"""Writes and prints a Frame in a text format that the caller supplies."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from mrfast.frames.api.frame import Frame
from mrfast.frames.api.runs import run
from mrfast.frames.formats.file_sink import FileEncoder, in_folder_order, print_tables, write_tables
from mrfast.plan.nodes import Node
from mrfast.runtime import jobs


def write_encoded(
    frame: Frame, encode: FileEncoder, path: str, compression: str | None, keys: Sequence[str]
) -> None:
    """Writes a folder of parts, or replaces an earlier job's. `keys` name key=value subfolders."""

    def write(node: Node, schema: pa.Schema) -> None:
        rows = in_folder_order(node, schema, keys) if keys else node
        sink = partial(write_tables, encode, b"", schema, keys)
        jobs.write_with(rows, "write_text", sink, path, True, compression, memory_consumers=1)

    run(frame._recipe, write)


def print_encoded(frame: Frame, encode: FileEncoder, header: bytes) -> None:
    """Prints the header and the rows, once the whole job has succeeded."""

    def print_out(node: Node, schema: pa.Schema) -> None:
        jobs.print_out(node, "print", partial(print_tables, encode, header, schema))

    run(frame._recipe, print_out)
