"""Prints a Frame as a table for people to read."""

from decimal import Decimal
from itertools import islice

import click
import pyarrow as pa

from mrfast import Frame
from mrfast.errors import printable
from mrfast.frames.api.display import table_lines

_ROWS_AT_A_TIME = 1000


def print_table(frame: Frame) -> None:
    """Prints rows as they arrive. The first thousand set the columns' widths."""
    reader = pa.RecordBatchReader.from_stream(frame)
    batches = ([map(_cell, column.to_pylist()) for column in batch.columns] for batch in reader)
    rows = (row for columns in batches for row in zip(*columns, strict=True))
    header, first_rows = list(map(_cell, frame.columns)), list(islice(rows, _ROWS_AT_A_TIME))
    lines = table_lines(frame.schema, [header], first_rows, rows)
    while some := list(islice(lines, _ROWS_AT_A_TIME)):
        click.echo("\n".join(some))


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    return printable(f"{value:f}" if isinstance(value, Decimal) else str(value))
