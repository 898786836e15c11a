"""`mrfast sql`."""

import ast
import sys
from typing import Any

import click

import mrfast
from mrfast.cli.options import Assignments, Destination, assignments, engine_options, output_options


@click.command("sql")
@click.argument("query")
@assignments(
    "-t",
    "--table",
    "tables",
    metavar="NAME=PATH",
    help="Files to read. Put a format, such as csv: or orc:, first if their names do not say.",
)
@assignments(
    "-r",
    "--read-option",
    "read_options",
    metavar="TABLE.OPTION=VALUE",
    help="An option of a table's reader, such as sales.skip_rows=2.",
)
@assignments("-p", "--param", "params", help="The text that :NAME stands for.")
@click.option("--dialect", default="hive", show_default=True, help="Or spark, duckdb, ...")
@click.option(
    "--format",
    type=click.Choice(["csv", "json", "orc", "parquet"]),
    help="[default: a table when printing, else parquet]",
)
@output_options
@click.option("--append", is_flag=True, help="Add the rows to the table in the output folder.")
@click.option("--partition-by", metavar="COLUMN", multiple=True, help="Write key=value folders.")
@engine_options
def command(
    query: str,
    tables: Assignments,
    read_options: Assignments,
    params: Assignments,
    dialect: str,
    format: str | None,
    append: bool,
    partition_by: tuple[str, ...],
    output: Destination,
) -> None:
    """Run a SELECT on files. If QUERY is -, it is read from standard input."""
    if (append or partition_by) and output.path == "-":
        raise click.UsageError("--append and --partition-by need a folder; name one with -o")
    if append and output.overwrite:
        raise click.UsageError("give --append or --overwrite, not both")
    text = sys.stdin.read() if query == "-" else query
    opened = _with_options(_each_once(tables), _each_once(read_options))
    frame = mrfast.sql(text, opened, dialect=dialect, params=_each_once(params))
    if format is None and output.path == "-":
        from mrfast.cli.table import print_table

        print_table(frame)
        return
    options: dict[str, Any] = {"compression": output.compression} if output.compression else {}
    write = getattr(frame, f"write_{format or 'parquet'}")
    write(
        output.path, overwrite=output.overwrite, append=append, partition_by=partition_by, **options
    )


def _with_options(paths: dict[str, str], read_options: dict[str, str]) -> dict[str, Any]:
    """The tables, of which those that have options are opened with them."""
    from mrfast.sql.tables import as_frame

    options: dict[str, dict[str, object]] = {}
    for key, text in read_options.items():
        table, _, option = key.rpartition(".")
        if table not in paths:
            raise click.UsageError(f"{key!r} must start with the name of a --table and a dot")
        options.setdefault(table, {})[option] = _literal(text)
    try:
        return paths | {table: as_frame(paths[table], **options[table]) for table in options}
    except (TypeError, ValueError) as error:
        raise click.UsageError(str(error)) from None


def _literal(text: str) -> object:
    """The value of a Python literal, such as 2 or ['%'], or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text


def _each_once(given: Assignments) -> dict[str, str]:
    """Returns the assignments as a dict. A name that is given twice is an error."""
    names = [name for name, _ in given]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise click.UsageError(f"{repeated!r} is given twice")
    return dict(given)
