"""Why a job failed, as its report tells it."""

from collections.abc import Sequence
from typing import NamedTuple

from mrfast.errors import TaskError, message_of
from mrfast.runtime.reporting.stages import StageReport


class FailureReport(NamedTuple):
    """The error that ended a job."""

    type: str
    """The class of the exception that the action raised."""
    message: str
    record: str | None
    """The abbreviated repr of the record on which the user's function failed."""
    file: str | None
    stage: int | None
    """The number of the stage that was running, counting from 1."""
    traceback: str
    """In the user's code, without the engine's frames."""

    @classmethod
    def of(cls, error: BaseException, stages: Sequence[StageReport]) -> "FailureReport":
        message, rest = message_of(error), ""
        record = file = None
        if isinstance(error, TaskError):
            message, _, rest = message.partition("\n")
            record, file = error.record, error.file
        unfinished = [stage.number for stage in stages[-1:] if not stage.is_finished]
        return cls(type(error).__name__, message, record, file, next(iter(unfinished), None), rest)

    @property
    def headline(self) -> str:
        """The error in one line. A TaskError's message already starts with the user's error."""
        if self.type == TaskError.__name__:
            return self.message
        return f"{self.type}: {self.message}" if self.message else self.type
