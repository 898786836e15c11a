"""`mrfast grep`."""

import os
import re

import click

import mrfast
from mrfast.cli.options import Destination, engine_options, inputs, output_options
from mrfast.examples.grep import grep


@click.command("grep")
@click.argument("pattern")
@inputs
@output_options
@engine_options
def command(pattern: str, inputs: tuple[str, ...], output: Destination) -> None:
    """Keep the lines that match a Python regular expression, byte by byte."""
    try:
        found = grep(mrfast.read_bytes(inputs), os.fsencode(pattern))
    except re.error as error:
        raise click.ClickException(f"{pattern!r} is not a regular expression: {error}") from None
    output.bytes(found)
