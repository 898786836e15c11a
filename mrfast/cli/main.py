"""The entry point, which turns every failure into a message and an exit status."""

import os
import pkgutil
import signal
import sys
from typing import NoReturn

import click

import mrfast
from mrfast.cli import commands
from mrfast.errors import printable_lines


class LazyGroup(click.Group):
    """A click group that imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = pkgutil.resolve_name(f"{commands.__name__}.{cmd_name}:command")
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(mrfast.__version__, prog_name="mrfast")
def group() -> None:
    """A fast MapReduce engine.

    An INPUT is a file, a folder, a glob, or - for standard input.
    """


def main() -> None:
    """Runs the command line, and exits with a message if it fails."""
    # Turn SIGTERM into an exception, so that the output's staging folder is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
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
