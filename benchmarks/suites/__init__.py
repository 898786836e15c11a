"""Each module here is a suite: it lists its cases in `CASES` and needs no registering."""

import importlib
import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import replace

from benchmarks.harness.case import Case, Contender
from benchmarks.harness.tables import table


def discover() -> dict[str, Sequence[Case]]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return {name: importlib.import_module(f"{__name__}.{name}").CASES for name in names}


def select(names: Sequence[str], only: Collection[str]) -> list[Case]:
    """Return the named cases and suites (or all), cut down to the contenders in `only` (or all)."""
    suites = discover()
    known = {case.name: [case] for cases in suites.values() for case in cases} | suites
    if unknown := [name for name in names if name not in known]:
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
    suite_of = {case.name: suite for suite, members in discover().items() for case in members}
    rows = [
        [suite_of[case.name], case.name, case.title, ", ".join(c.name for c in case.contenders)]
        for case in cases
    ]
    return table(["suite", "case", "job", "contenders"], rows)


def _names(contender: Contender) -> set[str]:
    return {contender.name, contender.tool.name}
