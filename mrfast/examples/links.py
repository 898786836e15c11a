"""Reads the edge lists that the graph programs take."""

import csv
from functools import partial

import mrfast

Link = tuple[str, str]


def links(lines: mrfast.Dataset[str], separator: str | None = None) -> mrfast.Dataset[Link]:
    """A (source, target) for each line. Without a separator, tabs or else spaces part the two."""
    return lines.filter(holds_data).map(partial(parse, separator))


def holds_data(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def parse(separator: str | None, line: str) -> Link:
    if separator:
        names = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
    elif "\t" in line:
        names = line.strip().split("\t")
    elif "," in line or ";" in line:
        raise mrfast.InputError(f"name the separator of {line[:160]!r}, as in --separator ,")
    else:
        names = line.split()
    if len(names) != 2 or not (source := names[0].strip()) or not (target := names[1].strip()):
        raise mrfast.InputError(f"a link must be a source and a target, not {line[:160]!r}")
    return source, target
