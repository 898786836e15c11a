"""Runs a mapper, a combiner or a reducer as Hadoop would."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from mrfast.context import task
from mrfast.errors import TaskError
from mrfast.io.child import Child, CommandError
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.records import Format
from mrfast.kernels.memory.batch import Batch
from mrfast.streaming.lines import LineFormat
from mrfast.streaming.properties import Properties
from mrfast.streaming.reporter import Reporter
from mrfast.streaming.workspace import Workspace

_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_SHELL_OPERATORS = frozenset(["|", "||", "&&", "<", ">"])


def split_command(command: str) -> list[str]:
    """Splits a command into words as Hadoop does, which is not as a shell does.

    A quote always ends a word, nothing is escaped, and empty words are dropped.

    >>> split_command('''sh -c "tr ' ' x" -F'a b' '' ''')
    ['sh', '-c', "tr ' ' x", '-F', 'a b']
    """
    return list(filter(None, map("".join, _WORD.findall(command))))


class CommandEnvironment(NamedTuple):
    """The folder in which a task's commands run, and the settings that they are given."""

    workspace: Workspace
    properties: Properties

    def for_task(self, is_map: bool, number: int) -> "CommandEnvironment":
        """Returns a copy with the settings that identify one task and attempt."""
        stem = f"{self.workspace.job_id.removeprefix('job')}_{'m' if is_map else 'r'}_{number:06}"
        own = {
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": number,
            "mapreduce.task.id": f"task{stem}",
            "mapreduce.task.attempt.id": f"attempt{stem}_{task().attempt}",
        }
        return self._replace(properties=self.properties | own)


@dataclass(frozen=True)
class Command:
    """An external mapper, combiner or reducer, and the line formats on its pipes."""

    role: str
    words: list[str]
    input_format: LineFormat
    output_format: LineFormat
    environment: Mapping[str, str]
    attempts: int
    timeout: float
    checks_exit: bool
    verbose: bool
    unshipped_files: Collection[str]
    """Arguments that name a file where the job was started, but not in the task's folder."""

    def run(self, context: CommandEnvironment, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Pipes the rows through the command, and yields the rows that it prints."""
        environment = {**context.properties.environment(), **self.environment}
        prefix = context.properties.text("stream.stderr.reporter.prefix", "reporter:")
        try:
            with (
                closing(self.input_format.render(batches)) as feed,
                context.workspace.task_folders() as (folder, temporary),
                Child(
                    self.words,
                    feed,
                    {"PWD": folder, "TMPDIR": temporary, **environment},
                    folder=folder,
                    program=self._program(folder),
                    log=Reporter(os.fsencode(prefix), self.verbose),
                    timeout=self.timeout or None,
                ) as child,
            ):
                lines = child.records(Format(Lines()), self.checks_exit)
                yield from map(self.output_format.parse, lines)
        except CommandError as error:
            raise self._failure(error, context) from None

    def _program(self, folder: str) -> str:
        """Finds the executable in the task's folder, or else along the command's or our PATH.

        Unlike a shell, Hadoop also searches for a relative path such as `./python3`.
        """
        name = self.words[0]
        if os.path.isfile(own := os.path.join(folder, name)):
            return own
        paths = self.environment.get("PATH", ""), os.environ.get("PATH", os.defpath)
        for entry in os.pathsep.join(paths).split(os.pathsep):
            if found := shutil.which(os.path.join(folder, entry, name)):
                return found
        place = "neither in the task's folder nor on PATH"
        raise TaskError(f"cannot run the {self.role} {name!r}: it is {place}{self._advice()}")

    def _failure(self, error: CommandError, context: CommandEnvironment) -> CommandError:
        headline, newline, tail = str(error).partition("\n")
        if file := context.properties.text("mapreduce.map.input.file"):
            headline += f" on {file}"
        failure = CommandError(f"in the {self.role}, {headline}{self._advice()}{newline}{tail}")
        failure.attempts = self.attempts
        return failure

    def _advice(self) -> str:
        """Returns a hint at the likely cause of a failure, to append to its message."""
        if files := ",".join(self.unshipped_files):
            return f"; to have {files} in the task's folder, add -files {files}"
        if "|" in self.words[0] or _SHELL_OPERATORS.intersection(self.words):
            return f"; no shell reads it, unless you write -{self.role} \"sh -c '...'\""
        return ""
