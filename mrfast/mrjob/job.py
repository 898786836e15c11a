"""MRJob: the base class of a job, and its command line."""

from __future__ import annotations

import argparse
import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import groupby
from operator import itemgetter
from typing import IO, Any, ClassVar, NoReturn, Self

from mrfast.context import increment_counter, running_task, set_status
from mrfast.errors import MrfastError
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.records import Split, read_split
from mrfast.mrjob.options import add_standard_options
from mrfast.mrjob.protocol import JSONProtocol, Pair, RawValueProtocol
from mrfast.mrjob.runner import MRJobRunner, log
from mrfast.mrjob.step import MEMBERS, PHASES, MRStep
from mrfast.mrjob.tasks import LINES, function_of
from mrfast.mrjob.util import to_lines

_READ_BYTES = 1 << 16


class MRJob:
    """A job in mrjob's style. Subclass it, and define `mapper`, `reducer` and the like.

    >>> class Lengths(MRJob):
    ...     def mapper(self, _, line):
    ...         yield len(line), 1
    ...     def reducer(self, length, ones):
    ...         yield length, sum(ones)
    >>> job = Lengths([]).sandbox(stdin=BytesIO(b"to\\nbe\\nnot\\n"))
    >>> with job.make_runner() as runner:
    ...     runner.run()
    ...     list(job.parse_output(runner.cat_output()))
    [(2, 2), (3, 1)]
    """

    INPUT_PROTOCOL: ClassVar[Any] = RawValueProtocol
    INTERNAL_PROTOCOL: ClassVar[Any] = JSONProtocol
    OUTPUT_PROTOCOL: ClassVar[Any] = JSONProtocol
    SORT_VALUES: ClassVar[bool | None] = None
    JOBCONF: ClassVar[dict[str, Any]] = {}
    FILES: ClassVar[Sequence[str]] = []
    DIRS: ClassVar[Sequence[str]] = []
    ARCHIVES: ClassVar[Sequence[str]] = []

    def __init__(self, args: Sequence[str] | None = None) -> None:
        """Parses `args`, or else the command line. A mistake in `args` raises ValueError."""
        self._stdin: IO[bytes] | None = None
        self._stdout: IO[bytes] | None = None
        self._stderr: IO[bytes] | None = None
        self._is_in_engine = running_task() is not None
        self._passed_options: set[str] = set()
        self._file_options: set[str] = set()
        self._given_args = sys.argv[1:] if args is None else list(map(os.fspath, args))
        self.arg_parser = (argparse.ArgumentParser if args is None else _RaisingParser)(
            usage="%(prog)s [options] [INPUT ...]"
        )
        self.configure_args()
        self.load_args(self._given_args)

    # What a job overrides

    def steps(self) -> Sequence[MRStep]:
        """Lists the rounds. By default there is one, of the methods that the job defines."""
        members = {name: getattr(self, name) for name in MEMBERS if hasattr(self, name)}
        for name in members:
            if name.endswith(("_cmd", "_pre_filter")):
                members[name] = members[name]()
        return [MRStep(**members)] if members else []

    def configure_args(self) -> None:
        """Defines the options. Call this one first, and then `add_passthru_arg` for your own."""
        add_standard_options(self.arg_parser)

    def load_args(self, args: Sequence[str]) -> None:
        """Parses the arguments into `self.options`."""
        self.options = self.arg_parser.parse_intermixed_args(args)

    def input_protocol(self) -> Any:
        return self.INPUT_PROTOCOL()

    def internal_protocol(self) -> Any:
        return self.INTERNAL_PROTOCOL()

    def output_protocol(self) -> Any:
        return self.OUTPUT_PROTOCOL()

    def pick_protocols(self, step_num: int, step_type: str) -> tuple[Any, Any]:
        """Returns the functions with which a step's mapper, combiner or reducer reads and writes.

        Of the job's mappers and reducers that are not commands, the first reads the input protocol
        and the last writes the output protocol. A combiner reads and writes what its mapper writes.
        """
        scripts = [
            (number, phase)
            for number, step in enumerate(self.steps())
            for phase in step.phases(number)
            if phase != "combiner" and not step[f"{phase}_cmd"]
        ]
        place = step_num, "mapper" if step_type == "combiner" else step_type
        if place not in scripts and step_type != "combiner":
            raise ValueError(f"step {step_num} has no {step_type} that is written in Python")
        if place not in scripts:
            written = RawValueProtocol()
        else:
            written = self.output_protocol() if place == scripts[-1] else self.internal_protocol()
        if step_type == "combiner":
            return written.read, written.write
        read = self.input_protocol() if place == scripts[0] else self.internal_protocol()
        return read.read, written.write

    def sort_values(self) -> bool | None:
        """Whether a key's values arrive in the order of their encoded form."""
        return self.SORT_VALUES

    def jobconf(self) -> dict[str, Any]:
        return dict(self.JOBCONF)

    def files(self) -> list[str]:
        return self._beside_script("FILES")

    def dirs(self) -> list[str]:
        return self._beside_script("DIRS")

    def archives(self) -> list[str]:
        return self._beside_script("ARCHIVES")

    # What a job calls

    def add_passthru_arg(self, *args: Any, **kwargs: Any) -> None:
        """Adds an option that tasks see too. It takes the arguments of argparse's add_argument."""
        self._passed_options.add(self.arg_parser.add_argument(*args, **kwargs).dest)

    def add_file_arg(self, *args: Any, **kwargs: Any) -> None:
        """Adds an option that names a file. Tasks get a copy, and see its name in the option."""
        is_text = kwargs.get("type") in (None, str)
        if not is_text or kwargs.get("action") not in (None, "store", "append"):
            raise argparse.ArgumentTypeError("a file option must store or append a string")
        self._file_options.add(self.arg_parser.add_argument(*args, **kwargs).dest)

    def pass_arg_through(self, opt_str: str) -> None:
        """Lets tasks see an option that is already defined, such as "--runner"."""
        for action in self.arg_parser._actions:
            if opt_str in (action.dest, *action.option_strings):
                self._passed_options.add(action.dest)
                return
        raise ValueError(f"there is no option {opt_str}")

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        """Adds to a counter in `runner.counters()`."""
        if self._is_in_engine:
            increment_counter(str(group), str(counter), amount)
        elif isinstance(amount, int):
            names = (str(name).replace(",", ";") for name in (group, counter))
            self._tell_hadoop(f"counter:{','.join(names)},{amount:d}")
        else:
            raise TypeError(f"amount must be an integer, not {amount!r}")

    def set_status(self, msg: Any) -> None:
        """Says what the task is doing. Its last status is shown if it fails."""
        if self._is_in_engine:
            set_status(str(msg))
        else:
            self._tell_hadoop(f"status:{msg}")

    def is_task(self) -> bool:
        """Whether this instance runs a mapper, combiner or reducer, and not the whole job."""
        return any(getattr(self.options, f"run_{phase}") for phase in PHASES)

    @property
    def stdin(self) -> IO[bytes]:
        return self._stdin or sys.stdin.buffer

    @property
    def stdout(self) -> IO[bytes]:
        return self._stdout or sys.stdout.buffer

    @property
    def stderr(self) -> IO[bytes]:
        return self._stderr or sys.stderr.buffer

    def sandbox(
        self,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        stderr: IO[bytes] | None = None,
    ) -> Self:
        """Replaces the standard streams, for a test. Those that are not given are BytesIO."""
        self._stdin, self._stdout, self._stderr = (s or BytesIO() for s in (stdin, stdout, stderr))
        return self

    # Running the whole job

    @classmethod
    def run(cls) -> None:
        """Runs the job as the command line says."""
        # Turn SIGTERM into an exception, so that the output's staging folder is removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            cls().execute()
        except BrokenPipeError:
            # What is still buffered would fail again, noisily, when Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            sys.exit(128 + signal.SIGPIPE)

    def execute(self) -> None:
        """Runs the phase that the options name, or else the whole job."""
        for phase in PHASES:
            if getattr(self.options, f"run_{phase}"):
                getattr(self, f"run_{phase}")(self.options.step_num)
                return
        self.run_job()

    def run_job(self) -> None:
        """Runs all the steps, and prints the output unless it has a folder. A failure exits."""
        self.set_up_logging(self.options.quiet, self.options.verbose, _TextStream(self))
        with self.make_runner() as runner:
            try:
                runner.run()
            except MrfastError as error:
                print(error, file=_TextStream(self))
                sys.exit(1)
            wanted = self.options.cat_output
            if wanted or (wanted is None and not self.options.output_dir):
                self.stdout.writelines(runner.cat_output())
                self.stdout.flush()

    def make_runner(self) -> MRJobRunner:
        """Returns a runner, to use in a `with` statement."""
        return MRJobRunner(self)

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[Pair]:
        """Yields the pairs in what `runner.cat_output()` gives."""
        return map(self.output_protocol().read, to_lines(chunks))

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        """Sends the log of the runner and of `__main__` to a stream, or standard error."""
        for logger in (log, logging.getLogger("__main__")):
            logger.handlers[:] = [logging.NullHandler() if quiet else logging.StreamHandler(stream)]
            logger.setLevel(logging.DEBUG if verbose else logging.INFO)

    @classmethod
    def mr_job_script(cls) -> str | None:
        """Returns the path of the file that defines the job, if there is one."""
        try:
            return inspect.getsourcefile(cls)
        except (TypeError, OSError):
            return None

    # Running one phase in this process, for tests and for Hadoop Streaming

    def run_mapper(self, step_num: int = 0) -> None:
        self._run_phase(step_num, "mapper", self.map_pairs)

    def run_combiner(self, step_num: int = 0) -> None:
        self._run_phase(step_num, "combiner", self.combine_pairs)

    def run_reducer(self, step_num: int = 0) -> None:
        self._run_phase(step_num, "reducer", self.reduce_pairs)

    def map_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        """Yields what a step's mapper, with its init and final methods, makes of the pairs."""
        if self.steps()[step_num]["mapper_raw"]:
            path, uri = self.options.args
            pairs = [(path, uri)]
        return self._outputs(step_num, "mapper", pairs)

    def combine_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        """The same for its combiner, which is called on each run of equal keys."""
        return self._outputs(step_num, "combiner", _runs(pairs))

    def reduce_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        """The same for its reducer."""
        return self._outputs(step_num, "reducer", _runs(pairs))

    def _outputs(self, step_num: int, phase: str, calls: Iterable[Pair]) -> Iterator[Pair]:
        step = self.steps()[step_num]
        init, function, final = (
            step[f"{phase}_init"],
            function_of(step, phase),
            step[f"{phase}_final"],
        )
        yield from (init and init()) or ()
        for key, value in calls:
            yield from function(key, value) or ()
        yield from (final and final()) or ()

    def _run_phase(self, step_num: int, phase: str, run: Callable[..., Iterable[Pair]]) -> None:
        read, write = self.pick_protocols(step_num, phase)
        pairs = (read(line.rstrip(b"\r\n")) for line in self._input_lines())
        for key, value in run(pairs, step_num):
            self.stdout.write(write(key, value) + b"\n")

    def _input_lines(self) -> Iterator[bytes]:
        for file in list_files(self.options.args or ["-"]):
            if file.name == "-":
                yield from self.stdin
            else:
                for column in read_split(Split(file), LINES, _READ_BYTES):
                    yield from column.to_list()

    def _tell_hadoop(self, report: str) -> None:
        print(f"reporter:{report}", file=_TextStream(self), flush=True)

    def _beside_script(self, attribute: str) -> list[str]:
        paths = getattr(self, attribute)
        if isinstance(paths, str):
            raise TypeError(f"{attribute} must be a list of paths")
        folder = os.path.dirname(self.mr_job_script() or "")
        return [path if "://" in path else os.path.join(folder, _expanded(path)) for path in paths]


class _RaisingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


class _TextStream:
    """Writes text to a job's `stderr`."""

    def __init__(self, job: MRJob) -> None:
        self._stream = job.stderr

    def write(self, text: str) -> None:
        self._stream.write(text.encode(errors="backslashreplace"))

    def flush(self) -> None:
        self._stream.flush()


def _runs(pairs: Iterable[Pair]) -> Iterator[Pair]:
    return ((key, (value for _, value in run)) for key, run in groupby(pairs, itemgetter(0)))


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
