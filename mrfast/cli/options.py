"""The options that commands share."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

import mrfast
from mrfast.cli.summary import summary_options
from mrfast.io.filesystems.locations import STANDARD_STREAM

CommandFunction = Callable[..., None]
Assignments = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Destination:
    """Where a command's result goes: a folder of parts, or standard output."""

    path: str
    overwrite: bool
    compression: str | None

    def text(self, records: mrfast.Dataset[Any]) -> None:
        """Writes the records as lines of text."""
        records.write_text(self.path, overwrite=self.overwrite, compression=self.compression)

    def bytes(self, records: mrfast.Dataset[Any]) -> None:
        """Writes records of bytes, one to a line."""
        records.write_bytes(self.path, overwrite=self.overwrite, compression=self.compression)


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)


def assignments(
    *names: str, metavar: str = "NAME=VALUE", help: str
) -> Callable[[CommandFunction], CommandFunction]:
    """Makes a repeatable NAME=VALUE option, which the command receives as a list of pairs."""

    def parse(_: click.Context, option: click.Parameter, given: Sequence[str]) -> Assignments:
        pairs = []
        for text in given:
            name, equals, value = text.partition("=")
            if not name or not equals:
                raise click.BadParameter(f"write {metavar}, not {text!r}")
            pairs.append((name, value))
        return pairs

    return click.option(*names, metavar=metavar, multiple=True, callback=parse, help=help)


def engine_options(command: CommandFunction) -> CommandFunction:
    """Adds the engine's options. The command runs on that engine, and ends with a summary."""

    @click.option("--workers", type=int, help="Processes. [default: one for each core]")
    @click.option("--memory", metavar="SIZE", help="Such as 4GB. [default: half of all]")
    @click.option("--temp-dir", metavar="DIR", help="For data that does not fit in memory.")
    @click.option("--cluster", metavar="ADDRESS", help="Run on Ray: auto, or HOST:PORT.")
    @summary_options
    @functools.wraps(command)
    def on_engine(**rest: Any) -> None:
        settings = {name: rest.pop(name) for name in ("workers", "memory", "temp_dir", "cluster")}
        with mrfast.Engine(**settings):
            command(**rest)

    return on_engine


def output_options(command: CommandFunction) -> CommandFunction:
    """Adds the output options, which the command receives as a Destination named `output`."""

    @click.option("-o", "--output", metavar="DIR", default="-", help="[default: print it]")
    @click.option("--overwrite", is_flag=True, help="Replace an earlier job's output.")
    @click.option("--compression", type=click.Choice(["gzip", "bzip2", "zstd", "snappy", "lz4"]))
    @functools.wraps(command)
    def to_destination(output: str, overwrite: bool, compression: str | None, **rest: Any) -> None:
        if compression and output == STANDARD_STREAM:
            raise click.UsageError("--compression needs a folder to write; name one with -o")
        command(output=Destination(output, overwrite, compression), **rest)

    return to_destination


def text_program(command: CommandFunction) -> CommandFunction:
    """Adds the arguments of a command that reads text: inputs, encoding, output and engine."""
    encoding = click.option("--encoding", default="utf-8", help="Of the input. [default: utf-8]")
    errors = click.option("--errors", default="strict", help="For bad bytes: strict, replace, ...")
    return inputs(encoding(errors(output_options(engine_options(command)))))
