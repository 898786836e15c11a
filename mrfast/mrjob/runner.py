"""Runs the steps of an MRJob, one engine job for each, and gives its output and counters."""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from copy import deepcopy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from mrfast.api.dataset import Dataset
from mrfast.context import MB
from mrfast.errors import TaskError, printable
from mrfast.io.cleanup import TemporaryFolder
from mrfast.io.filesystems.locations import STANDARD_STREAM
from mrfast.io.hadoop import from_hadoop
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.opening import open_input
from mrfast.io.writing.commit import open_output
from mrfast.mrjob.options import arguments_given, spelt_out
from mrfast.mrjob.planning import StepPlanner
from mrfast.mrjob.step import PHASES, MRStep, StepFailedException
from mrfast.runtime.engine import Engine, current_engine
from mrfast.runtime.reporting.latest import last_report
from mrfast.streaming.side_files import SideFile, without_clashes

if TYPE_CHECKING:
    from mrfast.mrjob.job import MRJob

log = logging.getLogger("mrfast.mrjob")

Counters = dict[str, dict[str, int]]

_NEED_JAVA = ("HADOOP_INPUT_FORMAT", "HADOOP_OUTPUT_FORMAT", "PARTITIONER", "LIBJARS")
_REPLACED_BY_ENGINE = (*(f"run_{p}" for p in PHASES), "map_pairs", "combine_pairs", "reduce_pairs")


class MRJobRunner:
    """Runs a job once. Leaving its `with` block removes the output, unless that has a folder."""

    def __init__(self, job: MRJob) -> None:
        self._job, self._options = job, job.options
        self._counters: list[Counters] = []
        self._output: str | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cleanup()

    def run(self) -> None:
        """Runs all the steps. Raises StepFailedException if a task fails."""
        if self._output:
            raise ValueError("the job has already run")
        steps, workers = self._checked_steps(), self._options.num_cores
        temp_dir = self._options.local_tmp_dir
        has_own_engine = workers is not None or temp_dir
        with Engine(workers, temp_dir=temp_dir) if has_own_engine else nullcontext():
            output = self._options.output_dir or os.path.join(self._temporary_folder, "output")
            if len(steps) > 1:
                with open_output(from_hadoop(output), overwrite=True, portable=False):
                    pass  # An output that cannot be written is refused before any work is done.
            planner = StepPlanner(self._job, *self._task_arguments(), self._inputs())
            self._run_steps(planner, len(steps), from_hadoop(output))
        self._output = os.path.abspath(output) if "://" not in output else output
        if self._options.output_dir:
            log.info("job output is in %s", printable(output))

    def cat_output(self) -> Iterator[bytes]:
        """Yields the output in chunks, which need not end where lines do."""
        if not self._output:
            raise ValueError("run the job before reading its output")
        for file in list_files([from_hadoop(self._output)]):
            with open_input(file) as content:
                yield from iter(partial(content.read, MB), b"")

    def counters(self) -> list[Counters]:
        """Returns the counters of each step that has run, by group and then by name."""
        return deepcopy(self._counters)

    def get_output_dir(self) -> str | None:
        """Returns the output's folder, or None until the job has run."""
        return self._output

    def cleanup(self) -> None:
        """Removes the temporary files."""
        self._cleanup.close()

    def _run_steps(self, planner: StepPlanner, count: int, output: str) -> None:
        earlier: Dataset[bytes] | None = None
        for number in range(count):
            log.info("Running step %d of %d...", number + 1, count)
            lines = planner.plan(number, earlier)
            try:
                if number + 1 < count:
                    lines.cache().count()
                else:
                    lines.write_bytes(output, overwrite=True)
            except TaskError as error:
                raise StepFailedException(str(error), number, count) from error
            finally:
                if earlier:
                    earlier.uncache()
            earlier = lines
            self._end_step()

    def _end_step(self) -> None:
        report = last_report()
        assert report
        log.debug("%s", report)
        # Hadoop's protocol for counters has no way to write a comma.
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for group, amounts in report.counters.items():
            for name, amount in amounts.items():
                groups[group.replace(",", ";")][name.replace(",", ";")] += amount
        self._counters.append({group: dict(amounts) for group, amounts in groups.items()})
        if groups:
            log.info("Counters: %d", sum(map(len, groups.values())))
        for group, amounts in sorted(groups.items()):
            log.info("\t%s", printable(group))
            for name, amount in sorted(amounts.items()):
                log.info("\t\t%s=%d", printable(name), amount)

    def _checked_steps(self) -> list[MRStep]:
        """Returns the job's steps. Raises if it has something that would have no effect here."""
        job, name = self._job, type(self._job).__name__
        for method in _REPLACED_BY_ENGINE:
            if getattr(type(job), method).__module__ != "mrfast.mrjob.job":
                raise TypeError(f"{name} overrides {method}, which the engine does not call")
        steps = list(job.steps())
        if not steps or not all(isinstance(step, MRStep) for step in steps):
            raise ValueError(f"{name} needs a mapper or a reducer, or steps() that are MRSteps")
        if any(step["mapper_raw"] for step in steps[1:]):
            raise ValueError("only the first step may have a mapper_raw")
        for setting in _NEED_JAVA:
            if getattr(job, setting, None) or hasattr(job, setting.lower()):
                log.warning("ignoring %s, which needs Hadoop", setting)
        return steps

    def _inputs(self) -> list[str]:
        names = map(from_hadoop, self._options.args or [STANDARD_STREAM])
        return [self._saved_stdin if name == STANDARD_STREAM else name for name in names]

    def _task_arguments(self) -> tuple[list[str], list[SideFile]]:
        """Returns the arguments with which tasks make the job, and the files that they need."""
        job, options = self._job, self._options
        plain = [*job.files(), *job.dirs(), *(options.upload_files or ())]
        sides = [_side_file(path) for path in [*plain, *(options.upload_dirs or ())]]
        sides += [_side_file(p, True) for p in [*job.archives(), *(options.upload_archives or ())]]
        arguments: list[str] = []
        wanted = job._passed_options | job._file_options
        for option, flag, values in arguments_given(job.arg_parser, job._given_args, wanted):
            if option in job._file_options:
                values = [_add_under_free_name(_side_file(path), sides) for path in values]
            arguments += spelt_out(flag, values)
        return arguments, without_clashes(sides)

    @cached_property
    def _saved_stdin(self) -> str:
        log.info("reading from STDIN")
        with open(path := os.path.join(self._temporary_folder, "STDIN"), "wb") as file:
            file.writelines(self._job.stdin)
        return path

    @cached_property
    def _temporary_folder(self) -> str:
        folder = TemporaryFolder("mrjob", current_engine().temp_dir)
        self._cleanup.callback(lambda: folder.remove())
        return folder.path


def _side_file(argument: str, is_archive: bool = False) -> SideFile:
    """Parses `path` or `path#name`."""
    path, _, name = argument.partition("#")
    path = from_hadoop(os.path.expanduser(path))
    path = path if "://" in path else os.path.abspath(path)
    if "/" in name or name in (".", ".."):
        raise ValueError(f"the name after # must be a plain file name: {argument!r}")
    return SideFile(path, name or os.path.basename(path), is_archive)


def _add_under_free_name(side: SideFile, sides: list[SideFile]) -> str:
    """Adds an option's file, renamed if another has its name. Returns the name that it gets."""
    taken = {other.name for other in sides if other.path != side.path}
    stem, dot, extension = side.name.partition(".")
    names = (f"{stem}-{number}{dot}{extension}" for number in range(1, len(taken) + 1))
    sides.append(side._replace(name=next(n for n in [side.name, *names] if n not in taken)))
    return sides[-1].name
