"""Finds the Job in a Python file, and makes one from parameters given as text."""

import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Any

import click

from mrfast import Job

_MODULE = "__mrfast_job__"
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "bool": lambda text: click.BOOL.convert(text, None, None),
}


def load_job(path: str, name: str | None) -> type[Job]:
    """Runs a Python file, and returns the named Job class, or else its only most derived one."""
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    try:
        names = runpy.run_path(path, run_name=_MODULE)
    except SystemExit as error:
        if error.code:
            raise
        raise click.ClickException(f"{path} exited as it was being loaded") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f", line {f.lineno}" for f in reversed(frames) if f.filename == path), "")
        raise click.ClickException(f"{path}{line}: {type(error).__name__}: {error}") from error
    jobs = {n: job for n, job in names.items() if isinstance(job, type) and issubclass(job, Job)}
    own = {job for job in jobs.values() if job.__module__ == _MODULE}
    leaves = [job for job in own if not any(job in other.__mro__[1:] for other in own)]
    if name in jobs:
        return jobs[name]
    if name is None and len(leaves) == 1:
        return leaves[0]
    if not own:
        raise click.ClickException(f"{path} defines no subclass of mrfast.Job")
    choices = ", ".join(sorted(job.__name__ for job in own))
    raise click.ClickException(f"choose one of the jobs in {path} with --job: {choices}")


def make_job(job: type[Job], assignments: Iterable[tuple[str, str]]) -> Job:
    """Creates a job. A parameter whose annotation or default is a number or bool is converted."""
    parameters = {}
    for name, text in assignments:
        if not name.isidentifier():
            raise click.ClickException(f"--param {name!r} cannot be the name of an attribute")
        kind = _type_name(job, name)
        try:
            parameters[name] = _CONVERTERS.get(kind, str)(text)
        except (ValueError, click.BadParameter):
            raise click.ClickException(f"--param {name} must be of type {kind}: {text!r}") from None
    try:
        inspect.signature(job).bind(**parameters)
    except TypeError as error:
        raise click.ClickException(f"{job.__name__}: {error}; see --param") from None
    return job(**parameters)


def _type_name(job: type[Job], name: str) -> str:
    """Returns the name of a parameter's type, from its annotation or else its default."""
    annotations = [inspect.get_annotations(kind).get(name) for kind in job.__mro__]
    default = getattr(job, name, None)
    if parameter := inspect.signature(job).parameters.get(name):
        default = parameter.default
        if parameter.annotation is not parameter.empty:
            annotations.insert(0, parameter.annotation)
    annotation = next(filter(None, annotations), type(default))
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return (
        text.removesuffix(" | None").removeprefix("typing.").removeprefix("Optional[").rstrip("]")
    )
