"""Each module here is a suite: it lists its `CASES`, or its `GRIDS`, and needs no registering."""

import importlib
import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from benchmarks.harness.case import Case, Contender
from benchmarks.harness.grid import Grid
from benchmarks.harness.summary import Summary
from benchmarks.harness.tables import table


class Suite(NamedTuple):
    single_cases: Sequence[Case]
    grids: Sequence[Grid]
    summary: Summary | None

    @property
    def cases(self) -> list[Case]:
        """Each once, though several grids may show it."""
        gridded = {case.name: case for grid in self.grids for case in grid.cases}
        return [*self.single_cases, *gridded.values()]


def discover() -> dict[str, Suite]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    modules = {name: vars(importlib.import_module(f"{__name__}.{name}")) for name in names}
    return {
        name: Suite(module.get("CASES", ()), module.get("GRIDS", ()), module.get("SUMMARY"))
        for name, module in modules.items()
    }


def select(names: Sequence[str], only: Collection[str]) -> list[Case]:
    """Return the named cases and suites (or all), cut down to the contenders in `only` (or all).

    A name may be a pattern of cases, such as `frame-*-small`.
    """
    suites = {name: suite.cases for name, suite in discover().items()}
    every = [case for cases in suites.values() for case in cases]
    known = {name: [case for case in every if fnmatchcase(case.name, name)] for name in names}
    known |= suites
    if unknown := [name for name in names if not known[name]]:
        raise ValueError(f"no case or suite is called {', '.join(unknown)}")
    cases = list({case.name: case for name in names or suites for case in known[name]}.values())
    if not only:
        return cases

    entered = {name for case in cases for each in case.contenders for name in _names(each)}
    if unknown := [name for name in only if name not in entered]:
        raise ValueError(f"these cases have no contender called {', '.join(unknown)}")
    narrowed = [
        replace(case, contenders=[each for each in case.contenders if _names(each) & set(only)])
        for case in cases
    ]
    return [case for case in narrowed if case.contenders]


def catalogue(cases: Sequence[Case]) -> str:
    suite_of = {case.name: suite for suite, its in discover().items() for case in its.cases}
    rows = [
        [suite_of[case.name], case.name, case.title, ", ".join(c.name for c in case.contenders)]
        for case in cases
    ]
    return table(["suite", "case", "job", "contenders"], rows)


def _names(contender: Contender) -> set[str]:
    return {contender.name, contender.tool.name}
