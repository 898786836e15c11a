"""Prints pip constraints that pin each dependency to its lower bound, for `make test-oldest`."""

import re
import tomllib
from pathlib import Path


def lowest_versions(pyproject):
    project = pyproject["project"]
    groups = [
        pyproject["build-system"]["requires"],
        project["dependencies"],
        *project["optional-dependencies"].values(),
    ]
    pattern = re.compile(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)[^;]*(;.*)?")
    bounds = (pattern.fullmatch(requirement) for group in groups for requirement in group)
    return sorted({bound.expand(r"\1==\2\3") for bound in bounds if bound})


if __name__ == "__main__":
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text()
    print(*lowest_versions(tomllib.loads(text)), sep="\n")
