"""Reads the edge lists that the graph programs take."""

import csv
from collections.abc import Iterator
from functools import partial

import mrfast

Link = tuple[str, str]


def links(lines: mrfast.Dataset[str], separator: str | None = None) -> mrfast.Dataset[Link]:
    """Parses each line as (source, target). The default separator is a tab, or else spaces."""
    return lines.flat_map(partial(parse, separator))


def parse(separator: str | None, line: str) -> Iterator[Link]:
    """Yields a line's link. Blank lines and comments have none."""
    if line.lstrip().startswith("#"):
        return
    match fields(line, separator):
        case [source, target, *rest] if source and target and not any(rest):
            yield source, target
        case names if any(names):
            raise mrfast.InputError(f"a link must be a source and a target, not {line[:160]!r}")


def fields(line: str, separator: str | None) -> list[str]:
    """Splits a line at its separator."""
    if not separator and "\t" not in line:
        if "," in line or ";" in line:
            raise mrfast.InputError(f"name the separator of {line[:160]!r} with --separator")
        return line.split()
    (row,) = csv.reader([line.strip()], delimiter=separator or "\t", skipinitialspace=True)
    return [name.strip() for name in row]
