"""`mrfast hive`."""

import functools
import importlib
import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import mrfast
from mrfast.cli.options import Assignments, CommandFunction, assignments, engine_options
from mrfast.errors import printable_lines

if TYPE_CHECKING:
    from mrfast.hive import Session


class _Messages(logging.Handler):
    """Writes messages to standard error, in a form that is safe for a terminal."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "mrfast: warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + printable_lines(record.getMessage()), err=True)


def _silent_option(command: CommandFunction) -> CommandFunction:
    """Adds -S, which leaves only warnings and errors on standard error."""

    @click.option("-S", "--silent", is_flag=True, help="Print only rows, warnings and errors.")
    @functools.wraps(command)
    def with_messages(silent: bool, quiet: bool, **rest: Any) -> None:
        log = logging.getLogger("mrfast.hive")
        log.handlers, log.propagate = [_Messages()], False
        log.setLevel(logging.WARNING if silent else logging.INFO)
        command(quiet=quiet or silent, **rest)

    return with_messages


@click.command("hive")
@click.option("-f", "path", metavar="SCRIPT", help="Run the statements in a file.")
@click.option("-e", "text", metavar="TEXT", help="Run these statements.")
@click.option("-i", "first", metavar="SCRIPT", multiple=True, help="Run this file first.")
@assignments("--hivevar", "-hivevar", "-d", "--define", "variables", help="The text for ${NAME}.")
@assignments("--hiveconf", "-hiveconf", "settings", help="The text for ${hiveconf:NAME}.")
@click.option("--database", "-database", metavar="NAME", default="default", help="To start in.")
@click.option(
    "--warehouse",
    metavar="DIR",
    default="warehouse",
    help="The folder or URI that holds the tables. [default: ./warehouse]",
)
@_silent_option
@engine_options
def command(
    path: str | None,
    text: str | None,
    first: Sequence[str],
    variables: Assignments,
    settings: Assignments,
    database: str,
    warehouse: str,
) -> None:
    """Run a Hive script. Without -f or -e, read statements from standard input."""
    from mrfast.hive import Session
    from mrfast.hive.script.parser import read_script

    if path is not None and text is not None:
        raise click.UsageError("give -f or -e, not both")
    scripts = [(name, read_script(name)) for name in first]
    is_interactive = path is None and text is None and sys.stdin.isatty()
    if not is_interactive:
        scripts.append((path or "", read_script(path or "-") if text is None else text))
    with Session(
        warehouse, database=database, variables=dict(variables), settings=dict(settings)
    ) as session:
        session.run_all(scripts, print_rows=True)
        if is_interactive:
            _prompt(session)


def _prompt(session: "Session") -> None:
    """Runs statements as they are typed, until QUIT or the end of the input."""
    from mrfast.hive.script.splitting import pieces

    importlib.import_module("readline")  # With it, `input` has line editing and a history.
    typed = ""
    while not session.has_quit:
        prompt = f"hive ({session.database})> "
        try:
            typed += _read_line("> ".rjust(len(prompt)) if typed else prompt) + "\n"
            if all(piece.is_ended for piece in pieces(typed)):
                script, typed = typed, ""
                session.run(script, print_rows=True)
        except EOFError:
            return
        except KeyboardInterrupt:
            click.echo(err=True)
            typed = ""
        except (mrfast.MrfastError, ValueError, TypeError) as error:
            click.echo(f"mrfast: {printable_lines(str(error))}", err=True)


def _read_line(prompt: str) -> str:
    """Reads a line. The prompt is kept out of standard output, unless that is the terminal."""
    if sys.stdout.isatty():
        return input(prompt)
    click.echo(prompt, err=True, nl=False)
    return input()
