"""A job's command line, and the part of it that its tasks get."""

import argparse
from collections.abc import Container, Iterator, Sequence
from typing import Any

from mrfast.mrjob.step import PHASES


def add_standard_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that every job has, under mrjob's names."""
    add = parser.add_argument
    add("args", nargs="*", metavar="INPUT", help="files, folders or globs; standard input if none")
    add("-o", "--output-dir", metavar="DIR", help="write the output here, and do not print it")
    add("--cat-output", action=argparse.BooleanOptionalAction, help="whether to print the output")
    add("--no-output", dest="cat_output", action="store_false", help=argparse.SUPPRESS)
    add("-r", "--runner", type=_runner, help="inline or local; both run on all cores")
    add("--num-cores", type=int, metavar="N", help="processes; 0 runs tasks in this one")
    add("--local-tmp-dir", metavar="DIR", help="for temporary files")
    settings: dict[str, Any] = {"type": _assignment, "action": _Assign, "metavar": "NAME=VALUE"}
    add("-D", "--jobconf", help="a Hadoop setting, for jobconf_from_env", **settings)
    add("--cmdenv", help="an environment variable of the tasks", **settings)
    for kind in ("files", "dirs", "archives"):
        paths: dict[str, Any] = {"type": _commas, "action": "extend", "metavar": "PATH[#NAME],..."}
        add(f"--{kind}", dest=f"upload_{kind}", help="to put in each task's folder", **paths)
    add("--no-conf", action="store_true", help="has no effect: mrjob.conf is never read")
    add("-q", "--quiet", action="store_true", help="log nothing")
    add("-v", "--verbose", action="store_true", help="log each step's report")
    for phase in PHASES:
        add(f"--{phase}", dest=f"run_{phase}", action="store_true", help=f"run only a {phase}")
    add("--step-num", type=int, default=0, metavar="N", help="whose, counting from 0")


def arguments_given(
    parser: argparse.ArgumentParser, args: Sequence[str], wanted: Container[str]
) -> Iterator[tuple[str, str | None, list[str]]]:
    """Yields each use of the wanted options: its destination, its flag and its unparsed values."""
    uses: list[tuple[str, str | None, list[str]]] = []

    class Record(argparse.Action):
        def __call__(self, _: Any, __: Any, values: Any, flag: str | None = None) -> None:
            uses.append((self.dest, flag, [values] if isinstance(values, str) else values or []))

    recorder = argparse.ArgumentParser(add_help=False)
    for action in parser._actions:
        named = {"dest": action.dest} if action.option_strings else {}
        flags = action.option_strings or [action.dest]
        recorder.add_argument(*flags, action=Record, nargs=action.nargs, **named)  # type: ignore[arg-type]
    recorder.parse_intermixed_args(args)
    return (use for use in uses if use[0] in wanted)


def spelt_out(flag: str | None, values: list[str]) -> list[str]:
    """Returns the arguments for one use of an option."""
    if flag and len(values) == 1 and values[0].startswith("-"):
        return [f"{flag}={values[0]}"]
    return [flag, *values] if flag else values


class _Assign(argparse.Action):
    def __call__(self, _: Any, options: argparse.Namespace, pair: Any, flag: Any = None) -> None:
        setattr(options, self.dest, (getattr(options, self.dest) or {}) | dict([pair]))


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name, value


def _commas(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _runner(name: str) -> str:
    if name not in ("inline", "local"):
        raise argparse.ArgumentTypeError(
            f"{name!r} is not supported; use inline or local, and MRFAST_CLUSTER for a cluster"
        )
    return name
