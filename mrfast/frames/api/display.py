"""Shows a Frame to a person: its first rows as text or HTML, and a summary of its columns."""

import html
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.errors import printable
from mrfast.frames.expressions.aggregates import Request
from mrfast.frames.expressions.tree import Col, Expr
from mrfast.frames.kernels.arrow_codec import can_be_key
from mrfast.frames.kernels.type_tests import is_number

_SUMMARY = pa.schema(
    {
        **dict.fromkeys(("column", "type"), pa.string()),
        **dict.fromkeys(("count", "nulls"), pa.int64()),
        **dict.fromkeys(("mean", "stddev"), pa.float64()),
        **dict.fromkeys(("min", "max"), pa.string()),
    }
)


class Preview:
    """Some rows, which print as a table and which a notebook shows as HTML.

    Control characters are escaped, and each cell is cut to `width` characters.
    """

    def __init__(self, table: pa.Table, width: int | None, note: str = "") -> None:
        self._note = note
        self._columns = [
            [_cell(text, width) for text in (field.name, str(field.type), *texts(column))]
            for field, column in zip(table.schema, table.columns, strict=True)
        ]
        self._are_numbers = list(map(is_number, table.schema.types))

    def __repr__(self) -> str:
        aligned = map(_aligned, self._columns, self._are_numbers)
        lines = ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]
        return "\n".join([*lines, *filter(None, [self._note])])

    def _repr_html_(self) -> str:
        rows = list(zip(*self._columns, strict=True))
        head, body = _html_rows("th", rows[:2]), _html_rows("td", rows[2:])
        note = self._note and f"<p>{html.escape(self._note)}</p>"
        # These classes keep Jupyter from typesetting what stands between two dollar signs.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<thead>{head}</thead><tbody>{body}</tbody></table>{note}"


def texts(column: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """Each value as text, or None for a null."""
    if types.is_temporal(column.type) and not types.is_interval(column.type):
        column = column.cast(pa.string())  # Python's own times lack nanoseconds and far years.
    return [None if value is None else str(value) for value in column.to_pylist()]


def summary_requests(schema: pa.Schema) -> dict[str, Request]:
    """The aggregates that `summary` needs."""
    requests = {"rows": Request(None, "count")}
    for field in schema:
        value = Col(field.name)
        wanted: dict[str, Expr] = {"count": value}
        if can_be_key(field.type):
            wanted |= {"min": value, "max": value}
        if is_number(field.type):
            wanted |= dict.fromkeys(("mean", "stddev"), value.cast(pa.float64(), safe=False))
        requests |= {f"{how} {field.name}": Request(read, how) for how, read in wanted.items()}
    return requests


def summary(schema: pa.Schema, totals: pa.Table) -> pa.Table:
    """A row for each column of the schema, from the results of its `summary_requests`."""

    def row(field: pa.Field) -> Iterator[tuple[str, Any]]:
        yield from (("column", field.name), ("type", str(field.type)))
        yield "nulls", totals["rows"][0].as_py() - totals[f"count {field.name}"][0].as_py()
        for how in ("count", "mean", "stddev", "min", "max"):
            if totals.schema.get_field_index(name := f"{how} {field.name}") >= 0:
                total = totals[name]
                yield how, texts(total)[0] if how in ("min", "max") else total[0].as_py()

    return pa.Table.from_pylist([dict(row(field)) for field in schema], _SUMMARY)


def _cell(text: str | None, width: int | None) -> str:
    if text is None:
        return "null"
    text = printable(text if width is None else text[: width + 1])
    return text if width is None or len(text) <= width else f"{text[: width - 3]}..."


def _aligned(cells: Sequence[str], to_the_right: bool) -> list[str]:
    """Pads a column's cells to one width, and rules a line under its name and type."""
    widths = list(map(_terminal_width, cells))
    widest = max(widths)
    gaps = (" " * (widest - width) for width in widths)
    padded = [g + c if to_the_right else c + g for c, g in zip(cells, gaps, strict=True)]
    return [*padded[:2], "-" * widest, *padded[2:]]


def _terminal_width(text: str) -> int:
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)


def _html_rows(tag: str, rows: Sequence[Sequence[str]]) -> str:
    cells = ("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) for row in rows)
    return "".join(f"<tr>{row}</tr>" for row in cells)
