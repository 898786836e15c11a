"""The entry point, which turns every failure into a message and an exit status."""

import os
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

import mrfast
from mrfast.errors import printable_lines

_COMMANDS = {
    **{name: f"{name}:command" for name in ("example", "hive", "run", "sql", "streaming")},
    **{name: f"example:run_{name}" for name in ("grep", "sort", "wordcount")},
}


class LazyGroup(click.Group):
    """A click group that imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        place = _COMMANDS.get(cmd_name)
        return pkgutil.resolve_name(f"mrfast.cli.commands.{place}") if place else None


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(mrfast.__version__, prog_name="mrfast")
def group() -> None:
    """A fast MapReduce engine.

    An INPUT is a file, a folder, a glob, or - for standard input.
    """


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Turns SIGTERM into an exception, so that the output's staging folder is removed.

    Code that a signal interrupts, such as an import, may raise another error in its place. The
    command then still ends as the signal asked.
    """
    is_terminated = False

    def terminate(number: int, _: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except Exception as error:
        if is_terminated:
            sys.exit(128 + signal.SIGTERM)
        if _follows_ctrl_c(error):
            raise click.Abort from None
        raise


def _follows_ctrl_c(error: BaseException | None) -> bool:
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def main() -> None:
    """Runs the command line, and exits with a message if it fails."""
    try:
        with _stopping_on_signals():
            group.main(prog_name="mrfast", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except (mrfast.MrfastError, ValueError, TypeError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"mrfast: {printable_lines(message)}", err=True)
    # Output that could not be written would fail again, noisily, when Python exits.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)
