"""`mrfast sort`."""

import click

import mrfast
from mrfast.cli.options import Destination, engine_options, inputs, output_options
from mrfast.examples.sort import sort


@click.command("sort")
@inputs
@output_options
@engine_options
def command(inputs: tuple[str, ...], output: Destination) -> None:
    """Sort lines by their bytes, as `LC_ALL=C sort` does."""
    output.bytes(sort(mrfast.read_bytes(inputs)))
