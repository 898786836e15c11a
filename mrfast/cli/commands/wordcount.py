"""`mrfast wordcount`."""

import click

import mrfast
from mrfast.cli.options import Destination, text_program
from mrfast.examples.wordcount import wordcount


@click.command("wordcount")
@click.option("--top", type=click.IntRange(0), metavar="N", help="Only the N commonest, in order.")
@text_program
def command(
    inputs: tuple[str, ...], top: int | None, encoding: str, errors: str, output: Destination
) -> None:
    """Count each word. Words are separated by white space."""
    counts = wordcount(mrfast.read_text(inputs, encoding=encoding, errors=errors))
    if top is not None:
        commonest = counts.top(top, key=lambda pair: (pair[1], mrfast.desc(pair[0])))
        counts = mrfast.parallelize(commonest, partitions=1)
    output.text(counts)
