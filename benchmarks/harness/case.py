"""What a suite is made of: cases, their inputs, and the contenders that run them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness.store import Store
from benchmarks.harness.targets import Target

WARM_UP_SCALE = 0.01


class Unavailable(Exception):
    """A tool or an input is not on this machine, so whatever needs it is skipped."""


@dataclass(frozen=True)
class Resources:
    """What every contender of a case may use."""

    cores: int
    memory_mb: int | None
    temp: Path


@dataclass(frozen=True)
class Tool:
    """An engine or a command that contenders are written for."""

    name: str
    version: Callable[[], str]
    """Raises `Unavailable` if the tool is not installed."""
    start: Callable[[Resources], AbstractContextManager[Any]]
    """Entered before the clock starts. What it yields becomes `Run.engine`."""
    whole_process: bool = False
    """The program launches the tool, so its start-up is timed and there is nothing to warm."""
    report: Callable[[], dict[str, Any] | None] = lambda: None
    """The engine's own account of the job that it has just run."""


@dataclass(frozen=True)
class Run:
    """The argument of a contender's program."""

    engine: Any
    resources: Resources
    inputs: Sequence[str]
    output: str
    """A folder that does not exist yet. The result is the visible files that it ends up with."""

    @property
    def input(self) -> str:
        (only,) = self.inputs
        return only

    def single_part(self) -> str:
        """Make the output folder and name a file in it, for tools that write just one."""
        Path(self.output).mkdir()
        return f"{self.output}/part-00000"


Program = Callable[[Run], object]
Input = Callable[[Store, float], Path]
"""Gives the file or folder for a scale, generating it unless the store has it."""


@dataclass(frozen=True)
class Contender:
    """One way to do a case's job. All of its program is timed."""

    tool: Tool
    program: Program
    variant: str = ""
    loses_worker_halfway: bool = False
    """A worker is killed after half of the time that the tool's plain contender has just taken."""
    is_floor: bool = False
    """It does only a part of the job, to show a limit, and has no result to check."""

    @property
    def name(self) -> str:
        return f"{self.tool.name}-{self.variant}" if self.variant else self.tool.name


def _no_service(inputs: Sequence[Path], scratch: Path) -> AbstractContextManager[Any]:
    return nullcontext()


@dataclass(frozen=True)
class Case:
    """One job, the contenders that do it and the targets that mrfast is held to."""

    name: str
    title: str
    inputs: Sequence[Input]
    contenders: Sequence[Contender]
    targets: Sequence[Target]
    answer: Callable[[Sequence[Path]], object]
    """Reduces output files to a small value that is equal for all right results."""
    oracle: Callable[..., object] | None = None
    """Computes that value from the input paths. Without one, contenders check each other."""
    memory_mb: int | None = None
    """The budget. A case that has one also has its peak memory measured."""
    keeps_engines: bool = False
    """Engines outlive a round, and the case. For jobs much shorter than an engine's start."""
    repeats: int = 1
    """Multiplies the rounds, for jobs so short that a few timings would be noise."""
    scale: float = 1
    """Multiplies the size of the inputs."""
    first_warm_up_scale: float = WARM_UP_SCALE
    """For a contender's first run on an engine, which has to be large enough to start workers."""
    service: Callable[[Sequence[Path], Path], AbstractContextManager[Any]] = _no_service
    """Runs a server for all the rounds, given the inputs and a scratch folder."""
