"""Explains what is wrong with a row of CSV, and names only the options that would fix it."""

from mrfast.errors import abbreviate
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.csv.scanner import survey
from mrfast.frames.formats.lines import count_lines
from mrfast.kernels.memory.buffer import Buffer

_ESCAPE_ADVICE = "if a backslash escapes quotes here, as Spark writes them, pass escape='\\\\'"


def quote_problem(text: bytes, start: int, stray: bool, layout: CsvLayout) -> str:
    """Describes the row at `start` of the text, whose quotes do not pair up."""
    problem = "text follows a closing quote" if stray else "a quote is never closed"
    if _escape_fixes(text[start:], layout):
        return f"{problem}; {_ESCAPE_ADVICE}"
    # With quote=None, the quotes of cells that are properly quoted would become part of them.
    quote, above = str(layout.quote).encode(), text[:start]
    quotes_are_usual = quote in layout.header or above.count(quote) > count_lines(above)
    if not quotes_are_usual and _fits(text, layout._replace(quote=None)):
        return f"{problem}; if quotes are only text in this file, pass quote=None"
    return f"{problem}; the file may be cut short, or a quote inside a cell is not doubled"


def width_problem(row: bytes, cells: int, layout: CsvLayout) -> str:
    """Describes a row that has more or fewer cells than the header."""
    width, shown = len(layout.names), abbreviate(row.decode().rstrip("\r\n"))
    problem = f"it has {count_cells(cells)} separated by {layout.delimiter!r}, not {width}: {shown}"
    # A table that was copied from Markdown ends with a line of backticks.
    if row.startswith((b"#", b"```")) and not layout.comment and layout.header[:1] != row[:1]:
        sign = chr(row[0])
        return (
            f"{problem}; if every line that starts with {sign} is a comment, pass comment={sign!r}"
        )
    if _escape_fixes(row, layout):
        return f"{problem}; {_ESCAPE_ADVICE}"
    if cells < width:
        fix = "if its last cells are left off, pass pad_rows=True"
    else:
        header = ", header=True" if layout.header else ""
        fix = f"if it has more columns, pass pad_rows=True{header} and names= for them all"
    return f"{problem}; {fix}; to leave such rows out, pass skip_bad_rows=True"


def count_cells(count: int) -> str:
    """A count in words, such as "1 cell" or "3 cells"."""
    return f"{count} cell{'s' * (count != 1)}"


def _escape_fixes(text: bytes, layout: CsvLayout) -> bool:
    """Whether the first row of the text is well-formed if a backslash escapes quotes."""
    if layout.escape or not layout.quote:
        return False
    rows = survey(Buffer(text), layout._replace(escape="\\").marks).odd
    if not rows:
        return False
    _, stop, cells = rows[0]
    return f"\\{layout.quote}".encode() in text[:stop] and len(layout.names) in (0, cells)


def _fits(text: bytes, layout: CsvLayout) -> bool:
    widths = {cells for _, _, cells in survey(Buffer(text), layout.marks).odd if cells > 0}
    return widths == {len(layout.names)} if layout.names else len(widths) == 1
