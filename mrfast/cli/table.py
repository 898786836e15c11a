"""Prints a Frame as a table for people to read."""

from collections.abc import Sequence
from decimal import Decimal

import click
import pyarrow as pa
from rich.cells import cell_len

from mrfast import Frame
from mrfast.errors import printable
from mrfast.frames.kernels.type_tests import is_number

_ROWS_MEASURED = 1000


def print_table(frame: Frame) -> None:
    """Prints rows as they arrive. The first thousand or so set the columns' widths."""
    batches = map(_rows, pa.RecordBatchReader.from_stream(frame))
    header, first_rows = list(map(_cell, frame.columns)), list[Sequence[str]]()
    for rows in batches:
        first_rows += rows
        if len(first_rows) >= _ROWS_MEASURED:
            break
    widths = [max(map(cell_len, column)) for column in zip(header, *first_rows, strict=True)]
    to_the_right = list(map(is_number, frame.schema.types))

    def show(rows: Sequence[Sequence[str]]) -> None:
        lines = ("  ".join(map(_padded, row, widths, to_the_right)).rstrip() for row in rows)
        click.echo("\n".join(lines))

    show([header, ["-" * width for width in widths], *first_rows])
    for rows in filter(None, batches):
        show(rows)


def _rows(batch: pa.RecordBatch) -> list[Sequence[str]]:
    return list(zip(*(map(_cell, column.to_pylist()) for column in batch.columns), strict=True))


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    return printable(f"{value:f}" if isinstance(value, Decimal) else str(value))


def _padded(cell: str, width: int, to_the_right: bool) -> str:
    gap = " " * (width - cell_len(cell))
    return gap + cell if to_the_right else cell + gap
