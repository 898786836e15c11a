"""Shows a Frame to a person: its first rows as text or HTML, and a summary of its columns."""

import html
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.errors import printable
from mrfast.frames.expressions.aggregates import Request
from mrfast.frames.expressions.tree import Col, Expr
from mrfast.frames.kernels.arrow_codec import can_be_key
from mrfast.frames.kernels.type_tests import is_number

Cells = Sequence[Sequence[str]]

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
        self._note, self._schema = note, table.schema
        columns = [
            [_cell(text, width) for text in (field.name, str(field.type), *texts(column))]
            for field, column in zip(table.schema, table.columns, strict=True)
        ]
        self._rows = list(zip(*columns, strict=True))

    def __repr__(self) -> str:
        lines = table_lines(self._schema, self._rows[:2], self._rows[2:]) if self._rows else ()
        return "\n".join([*lines, *filter(None, [self._note])])

    def _repr_html_(self) -> str:
        head, body = _html_rows("th", self._rows[:2]), _html_rows("td", self._rows[2:])
        note = self._note and f"<p>{html.escape(self._note)}</p>"
        # These classes keep Jupyter from typesetting what stands between two dollar signs.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<thead>{head}</thead><tbody>{body}</tbody></table>{note}"


def table_lines(
    schema: pa.Schema, headings: Cells, rows: Cells, later: Iterable[Sequence[str]] = ()
) -> Iterator[str]:
    """Lays out a table, with numbers aligned to the right. `later` rows do not widen a column."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*headings, *rows, strict=True)]
    pads = [str.rjust if is_number(kind) else str.ljust for kind in schema.types]
    for row in chain(headings, [["-" * width for width in widths]], rows, later):
        cells = zip(pads, row, widths, strict=True)
        yield "  ".join(pad(c, width + len(c) - cell_len(c)) for pad, c, width in cells).rstrip()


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
            # The cast says that text is meant as text, even if it looks like dates or numbers.
            wanted |= dict.fromkeys(("min", "max"), value.cast(field.type))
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


def _html_rows(tag: str, rows: Cells) -> str:
    cells = ("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) for row in rows)
    return "".join(f"<tr>{row}</tr>" for row in cells)
