import sys
from decimal import Decimal
from typing import Any

import click

import mrfast
from mrfast.cli.options import Destination, engine_options, output_options

_ROWS_MEASURED = 1000


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"write {option.metavar}, not {text!r}")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice")
        pairs[name] = value
    return pairs


@click.command("sql")
@click.argument("query")
@click.option(
    "-t",
    "--table",
    "tables",
    metavar="NAME=PATH",
    multiple=True,
    callback=_pairs,
    help="Files to read. Put csv:, json:, parquet: or text: first if their names do not say.",
)
@click.option(
    "-p",
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_pairs,
    help="The text that :NAME stands for.",
)
@click.option("--dialect", default="hive", show_default=True, help="Or spark, duckdb, ...")
@click.option(
    "--format",
    type=click.Choice(["csv", "json", "parquet"]),
    help="[default: a table when printing, else parquet]",
)
@output_options
@engine_options
def command(
    query: str,
    tables: dict[str, str],
    params: dict[str, str],
    dialect: str,
    format: str | None,
    output: Destination,
) -> None:
    """Run a SELECT on files. If QUERY is -, it is read from standard input."""
    text = sys.stdin.read() if query == "-" else query
    frame = mrfast.sql(text, tables, dialect=dialect, params=params)
    if format is None and output.path == "-":
        _print_table(frame)
        return
    options: dict[str, Any] = {"compression": output.compression} if output.compression else {}
    write = getattr(frame, f"write_{format or 'parquet'}")
    write(output.path, overwrite=output.overwrite, **options)


def _print_table(frame: "mrfast.Frame") -> None:
    """Rows are printed as they come, so the first ones set the columns' widths."""
    import pyarrow as pa
    from rich.cells import cell_len

    from mrfast.sql.values import is_number

    to_the_right = list(map(is_number, frame.schema.types))
    batches = (
        list(zip(*(map(_cell, column.to_pylist()) for column in batch.columns), strict=True))
        for batch in pa.RecordBatchReader.from_stream(frame)
    )
    header, first = list(map(_cell, frame.columns)), list[tuple[str, ...]]()
    for rows in batches:
        if len(first := first + rows) >= _ROWS_MEASURED:
            break
    widths = [max(map(cell_len, column)) for column in zip(header, *first, strict=True)]

    def line(cells: Any) -> str:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        parts = zip(cells, gaps, to_the_right, strict=True)
        return "  ".join(g + cell if right else cell + g for cell, g, right in parts).rstrip()

    click.echo("\n".join(map(line, [header, ["-" * width for width in widths], *first])))
    for rows in filter(None, batches):
        click.echo("\n".join(map(line, rows)))


def _cell(value: object) -> str:
    text = "NULL" if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
