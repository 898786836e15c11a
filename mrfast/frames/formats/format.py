"""The interface that each table format implements, and the errors that readers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import pyarrow as pa

from mrfast.context import KB, MB, task
from mrfast.errors import InputError
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.operators.lazy import LazyBatch
from mrfast.io.reading.listing import InputFile

SAMPLE_BYTES = 1 * MB
"""The text from which types are inferred, shared among the sampled files."""

LEAST_SAMPLE_BYTES = 64 * KB


class UnforeseenError(InputError):
    """A reader met a value or a column that the inferred schema does not hold.

    The action that gets it infers the schema from the whole input, and runs again. So a user
    sees it only if the files have changed since they were checked.
    """

    source: int | None = None
    """The number of the FileSource that was being read."""

    @property
    def problem(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.problem}; if the input has changed, call its reader again"


class Evidence(Protocol):
    """What some rows or footers say about the columns. It is pickled, and must stay small."""

    def merge(self, later: Self) -> None:
        """Adds other evidence, whose new columns go last. Seeing a row twice changes nothing."""

    def schemas(self) -> Iterable[tuple[InputFile, pa.Schema]]:
        """Schemas that together cover what was seen, each with a file to name in errors."""


class FileSchemas:
    """The evidence of files that state their schemas: each distinct one, with its first file."""

    def __init__(self, found: Iterable[tuple[InputFile, pa.Schema]]) -> None:
        self._files: dict[pa.Schema, InputFile] = {}
        for file, schema in found:
            self._files.setdefault(schema.remove_metadata(), file)

    def merge(self, later: Self) -> None:
        for schema, file in later._files.items():
            self._files.setdefault(schema, file)

    def schemas(self) -> Iterable[tuple[InputFile, pa.Schema]]:
        return [(file, schema) for schema, file in self._files.items()]


class Wanted(NamedTuple):
    """The columns that a scan asks for, and what it knows about their types."""

    schema: pa.Schema
    whole: pa.Schema
    """Every column that the files are thought to have."""
    guessed: frozenset[str]
    """The columns whose types were inferred. A value that would widen one is unforeseen."""
    known: frozenset[str] | None
    """Any other column in a file is unforeseen. None if other columns cannot affect the result."""
    evidence: Any = None
    """The format's own Evidence, from which the guessed types came. None if there is none."""
    is_exact: bool = False
    """Whether that evidence is of the whole input, so that a survey would show nothing new."""

    def check_known(self, file: InputFile, columns: Iterable[str]) -> None:
        """Raises for a column that is unforeseen, or differs only in case from a wanted one."""
        if new := [column for column in columns if self.whole.get_field_index(column) < 0]:
            folded = {name.casefold() for name in self.schema.names}
            for column in new:
                if self.known is not None or column.casefold() in folded:
                    raise unexpected_error(file.name, column)


class Bounds(NamedTuple):
    """One column's statistics, with a row for each row group. Null is for unknown."""

    least: pa.Array
    greatest: pa.Array
    has_nulls: list[bool]
    has_values: list[bool]


Prune = Callable[[Callable[[str], Bounds | None], int], list[bool]]
"""Given a look-up of bounds by column, and the number of row groups: which may pass the filter."""


class TableFormat:
    """A file format that Frames can read.

    Files are divided into pieces for tasks. A piece is a tuple whose `file` is an InputFile.
    """

    name: ClassVar[str]
    sampled_files: ClassVar[int]
    columnar: ClassVar[bool] = False
    is_lazy: ClassVar[bool] = False
    """Whether it can decode just the rows that a filter keeps. See `read_lazily`."""
    lists_columns: ClassVar[bool] = True
    """Whether a file says, ahead of its rows, which columns it has."""
    same_columns: bool = False
    """Whether it is an error for files to differ in their columns."""

    def follows(self, metadata: OutputMetadata) -> bool:
        """Whether a part file should be read with the types and options that its writer stored."""
        return metadata.format == self.name

    def sample(self, files: Sequence[InputFile], declared: pa.Schema) -> Evidence:
        """Infers columns in the driver, from the start or the footer of each of these files."""
        raise NotImplementedError

    def sample_is_whole(self, files: Sequence[InputFile]) -> bool:
        """Whether `sample` is certain to see all that `survey` would, in these files."""
        return self.columnar

    def survey(self, pieces: Sequence[Any], declared: pa.Schema) -> Evidence:
        """Infers columns in a task, from every row of one list of pieces from `share_out`."""
        raise NotImplementedError

    def final_columns(self, evidence: Any) -> list[str]:
        """The columns whose types no further value could widen, since they are already text."""
        return []

    def remarks(self, evidence: Any) -> dict[str, str]:
        """A sentence for each column whose values no longer look as they do in the file."""
        return {}

    def estimated_rows(self, files: Sequence[InputFile]) -> float:
        """Estimates the number of rows in the files, for planning."""
        raise NotImplementedError

    def decoded_size(self, files: Sequence[InputFile], wanted: Wanted) -> int:
        """Estimates the bytes that the wanted columns take in memory, for planning."""
        raise NotImplementedError

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> Sequence[Sequence[Any]]:
        """Divides the files into about `tasks` lists of pieces, in order."""
        raise NotImplementedError

    def read(
        self, piece: Any, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        """Reads a piece, in a task. The batches have those wanted columns that the file has."""
        raise NotImplementedError

    def read_lazily(
        self, piece: Any, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch | LazyBatch]:
        """Like `read`. A format that `is_lazy` may leave its batches undecoded."""
        return self.read(piece, wanted, metadata, prune)


def chunk_bytes() -> int:
    """How much the running task decodes at a time: enough to repay a call into pyarrow."""
    return 4 * task().batch_bytes


def sample_share(files: Sequence[InputFile]) -> int:
    """The bytes to sample from each of these files."""
    return max(LEAST_SAMPLE_BYTES, SAMPLE_BYTES // len(files))


def spread(files: Sequence[InputFile], count: int) -> list[InputFile]:
    """Picks up to `count` files, evenly spaced, including the first and the last."""
    if len(files) <= count:
        return list(files)
    return [files[index * (len(files) - 1) // (count - 1)] for index in range(count)]


def misfit_error(
    place: str, column: str, found: str, kind: pa.DataType, guessed: bool
) -> InputError:
    """The error for a value that its column's type does not hold. `place` is a file and line."""
    problem = f"{place}: column {column!r} holds {found}"
    if guessed:
        return UnforeseenError(f"{problem}, but its first rows were {kind}")
    return InputError(f"{problem}, which is not {kind}; change its type in schema=")


def unexpected_error(place: str, column: str) -> UnforeseenError:
    """The error for a column, or a nested field, that the inferred schema lacks."""
    return UnforeseenError(
        f"{place}: column {column!r} is not in the rows that the schema was inferred from"
    )
