"""The steps of a job, and the error that says that one has failed."""

from typing import Any

from mrfast.errors import MrfastError

PHASES = ("mapper", "combiner", "reducer")
_PARTS = ("", "_init", "_final", "_cmd", "_pre_filter")
MEMBERS = (*(phase + part for phase in PHASES for part in _PARTS), "mapper_raw")
"""What a step may be made of. A job's methods of these names make up its default step."""


class StepFailedException(MrfastError):
    """A step has failed. Its `__cause__` is the engine's error."""

    def __init__(
        self, reason: str | None = None, step_num: int | None = None, num_steps: int | None = None
    ) -> None:
        super().__init__(reason, step_num, num_steps)
        self.reason, self.step_num, self.num_steps = reason, step_num, num_steps

    def __str__(self) -> str:
        place = "" if self.step_num is None else f" {self.step_num + 1} of {self.num_steps}"
        return f"Step{place} failed: {self.reason}" if self.reason else f"Step{place} failed"


class MRStep:
    """One round of a job. Each keyword means the same as that member of an MRJob."""

    def __init__(self, jobconf: dict[str, Any] | None = None, **members: Any) -> None:
        if unknown := sorted(members.keys() - MEMBERS):
            raise TypeError(f"MRStep() got an unexpected keyword argument {unknown[0]!r}")
        if not members:
            raise ValueError("a step needs a mapper, a combiner or a reducer")
        self._members = {name: member for name, member in members.items() if member}
        self._members |= {"jobconf": jobconf} if jobconf else {}
        exclusive = [("mapper_raw", "mapper"), ("mapper_raw", "mapper_pre_filter")]
        exclusive += [(f"{p}_cmd", name) for p in PHASES for name in MEMBERS if name.startswith(p)]
        for one, other in exclusive:
            if one != other and self[one] and self[other]:
                raise ValueError(f"a step cannot have both {one} and {other}")

    def __getitem__(self, name: str) -> Any:
        """Returns a member, or None if the step does not have it."""
        return self._members.get(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MRStep) and self._members == other._members

    def __repr__(self) -> str:
        return f"MRStep({', '.join(f'{name}={m!r}' for name, m in self._members.items())})"

    def phases(self, step_num: int) -> list[str]:
        """Returns the phases that it runs. The first step and a combiner always have a mapper."""
        named = {name.partition("_")[0] for name in self._members}
        if step_num == 0 or "combiner" in named:
            named.add("mapper")
        return [phase for phase in PHASES if phase in named]
