"""Run mrfast and its peers in turn on the same files, check their results and print tables."""

import argparse
import math
import os
import platform
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import tables
from benchmarks.harness.case import Case
from benchmarks.harness.results import CaseResult
from benchmarks.harness.runner import Options, Runner
from benchmarks.harness.saved import Measurements
from benchmarks.harness.store import Store


def positive_int(text: str) -> int:
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def positive_float(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE or SUITE", help="patterns too (default: everything)")
    add("--list", action="store_true", help="show the cases and their contenders, and run nothing")
    add("--rounds", type=positive_int, default=3, metavar="N", help="turns each (default: 3)")
    add("--scale", type=positive_float, default=1, metavar="F", help="multiplies input sizes")
    add(
        "--data",
        type=Path,
        default=Path(__file__).parent / "data",
        metavar="DIR",
        help="where inputs are kept, and outputs and spills written (default: benchmarks/data)",
    )
    add(
        "--only",
        type=lambda names: names.split(","),
        default=[],
        metavar="CONTENDER,...",
        help="a tool's name, such as mrfast, selects all of its variants",
    )
    add(
        "--slow",
        type=positive_float,
        default=math.inf,
        metavar="SECONDS",
        help="a contender that takes longer than this gets only --slow-rounds turns",
    )
    add("--slow-rounds", type=positive_int, default=1, metavar="N", help="(default: 1)")
    add(
        "--text",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder of English text (default: Debian's dict-gcide and linux-doc-6.1)",
    )
    add(
        "--json",
        type=Path,
        metavar="FILE",
        help="add the measurements to this file, and compare them with those that it already has",
    )
    return parser


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def measure(cases: list[Case], arguments: argparse.Namespace) -> dict[str, CaseResult]:
    """Run the cases. Results are printed and saved as they come, since a full run is long."""
    options = Options(
        cores=usable_cores(),
        scale=arguments.scale,
        rounds=arguments.rounds,
        slow_seconds=arguments.slow,
        slow_rounds=min(arguments.slow_rounds, arguments.rounds),
    )
    store = Store(arguments.data.resolve(), arguments.text)
    store.folder.mkdir(parents=True, exist_ok=True)
    setting = {
        "machine": platform.machine(),
        "cores": options.cores,
        "python": platform.python_version(),
    }
    saved = Measurements.load(filter(Path.exists, [arguments.json] if arguments.json else []))
    results: dict[str, CaseResult] = {}
    with (
        tempfile.TemporaryDirectory(prefix="scratch-", dir=store.folder) as scratch,
        closing(Runner(options, store, Path(scratch))) as runner,
    ):
        for case in cases:
            results[case.name] = runner.run(case)
            setting |= runner.versions
            saved.setting |= setting
            saved.add(case.name, results[case.name])
            if case.targets:
                print(tables.case_section(case, saved.cases[case.name]), flush=True)
            if arguments.json:
                saved.save(arguments.json)
    for suite in suites.discover().values():
        views = [*suite.grids, *filter(None, [suite.summary])]
        if any(case.name in results for case in suite.cases):
            for shown in filter(None, (view.render(saved.cases) for view in views)):
                print(shown, end="\n\n")
    if any(case.targets for case in cases):
        print(tables.targets_section(cases, saved.cases))
    setting["scale"] = options.scale
    print("Setting:", ", ".join(f"{name} {value}" for name, value in setting.items()))
    return results


def main() -> int:
    parser = argument_parser()
    arguments = parser.parse_args()
    try:
        cases = suites.select(arguments.names, arguments.only)
    except ValueError as error:
        parser.error(f"{error} (see --list)")
    if arguments.list:
        print(suites.catalogue(cases))
        return 0
    results = measure(cases, arguments).values()
    return any(outcome.failed for result in results for outcome in result.outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
