"""What a Frame needs of anything that it scans."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from mrfast.frames.expressions.tree import Expr
from mrfast.frames.operators.lazy import LazyBatch
from mrfast.plan.flow import Runner


class ScanParts(NamedTuple):
    """One scan, shared out among tasks."""

    read: Callable[[Any], Iterable[pa.RecordBatch | LazyBatch]]
    """Called in a task, with one of the parts. Its batches have the columns that were asked for."""
    parts: Sequence[Any]
    """At least one, in input order."""
    nbytes: int
    """An estimate of what the batches will take in memory."""
    is_lazy: bool = False
    """Whether its batches are likely to be lazy."""


class TableSource(Protocol):
    """Anything that a Frame can scan."""

    label: str
    columnar: bool
    """Whether reading a few columns costs far less than reading all."""

    @property
    def schema(self) -> pa.Schema: ...

    def estimated_rows(self) -> float:
        """A rough number, found without running a job."""

    def input_names(self) -> Iterable[str]:
        """The paths and globs that it reads."""

    def scan(self, runner: Runner, columns: Sequence[str], predicates: Sequence[Expr]) -> ScanParts:
        """Plans a read of some columns, perhaps of none: then only the batches' lengths matter.

        It may leave out rows for which any predicate is not true. The Frame filters the rest.
        """
