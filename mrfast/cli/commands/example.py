"""`mrfast example`: the classic programs.

`grep`, `sort` and `wordcount` are also commands of `mrfast` itself.
"""

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

import click

import mrfast
from mrfast.cli.options import (
    CommandFunction,
    Destination,
    engine_options,
    inputs,
    output_options,
    text_program,
)
from mrfast.examples.grep import grep
from mrfast.examples.index import Index
from mrfast.examples.links import Link, links
from mrfast.examples.pagerank import pagerank
from mrfast.examples.reverse_links import reverse_links
from mrfast.examples.sort import sort
from mrfast.examples.term_vectors import TermVectors
from mrfast.examples.weblog import weblog
from mrfast.examples.wordcount import wordcount


@click.group("example")
def command() -> None:
    """Run one of the classic MapReduce programs."""


def graph_program(program: CommandFunction) -> CommandFunction:
    """Adds the arguments of a command that reads an edge list, which it receives as `graph`."""

    @click.option("--separator", metavar="CHAR", help="As in a CSV file. [default: tab or space]")
    @click.option("--header", is_flag=True, help="Skip the first link, in every file.")
    @text_program
    @functools.wraps(program)
    def on_links(
        inputs: tuple[str, ...],
        encoding: str,
        errors: str,
        separator: str | None,
        header: bool,
        **rest: Any,
    ) -> None:
        if separator is not None and len(separator) != 1:
            raise click.UsageError(f"--separator must be one character, not {separator!r}")
        graph = links(mrfast.read_text(inputs, encoding=encoding, errors=errors), separator)
        if header:
            titles = graph.take(1)
            graph = graph.filter(lambda link: link not in titles)
        program(graph=graph, **rest)

    return on_links


@command.command("grep")
@click.argument("pattern")
@inputs
@output_options
@engine_options
def run_grep(pattern: str, inputs: tuple[str, ...], output: Destination) -> None:
    """Keep the lines that match a Python regular expression, byte by byte."""
    try:
        found = grep(mrfast.read_bytes(inputs), os.fsencode(pattern))
    except re.error as error:
        raise click.ClickException(f"{pattern!r} is not a regular expression: {error}") from None
    output.bytes(found)


@command.command("sort")
@inputs
@output_options
@engine_options
def run_sort(inputs: tuple[str, ...], output: Destination) -> None:
    """Sort lines by their bytes, as `LC_ALL=C sort` does."""
    output.bytes(sort(mrfast.read_bytes(inputs)))


@command.command("wordcount")
@click.option("--top", type=click.IntRange(0), metavar="N", help="Only the N commonest, in order.")
@text_program
def run_wordcount(
    inputs: tuple[str, ...], top: int | None, output: Destination, **decoding: Any
) -> None:
    """Count each word. Words are separated by white space."""
    counts = wordcount(mrfast.read_text(inputs, **decoding))
    if top is not None:
        commonest = counts.top(top, key=lambda pair: (pair[1], mrfast.desc(pair[0])))
        counts = mrfast.parallelize(commonest, partitions=1)
    output.text(counts)


@command.command("weblog")
@text_program
def run_weblog(inputs: tuple[str, ...], output: Destination, **decoding: Any) -> None:
    """Hits and bytes for each URL of a Common or Combined log."""
    traffic = weblog(mrfast.read_text(inputs, **decoding))
    output.text(traffic.sort_by_key().map_values(_fields))


@command.command("index")
@text_program
def run_index(inputs: tuple[str, ...], output: Destination, **decoding: Any) -> None:
    """For each word, the files that hold it."""
    output.text(Index().apply(inputs, **decoding).map_values(_fields))


@command.command("term-vectors")
@click.option("--terms", type=click.IntRange(1), default=TermVectors.terms, show_default=True)
@text_program
def run_term_vectors(
    inputs: tuple[str, ...], terms: int, output: Destination, **decoding: Any
) -> None:
    """Each host's commonest words. A line is a URL, then its text."""
    vectors = TermVectors(terms=terms).apply(inputs, **decoding)
    output.text(vectors.map_values(lambda vector: _fields(f"{word}:{n}" for word, n in vector)))


@command.command("reverse-links")
@graph_program
def run_reverse_links(graph: mrfast.Dataset[Link], output: Destination) -> None:
    """For each page, those that link to it. A line is a source and a target."""
    output.text(reverse_links(graph).map_values(_fields).sort_by_key())


@command.command("pagerank")
@click.option("--rounds", type=click.IntRange(1), default=20, show_default=True)
@click.option("--damping", default=0.85, show_default=True, help="From 0 to 1.")
@graph_program
def run_pagerank(
    graph: mrfast.Dataset[Link], rounds: int, damping: float, output: Destination
) -> None:
    """Each page's rank, highest first. A line is a source and a target."""
    output.text(pagerank(graph, rounds, damping).sort(lambda page: (-page[1], page[0])))


def _fields(values: Iterable[object]) -> str:
    return "\t".join(map(str, values))
