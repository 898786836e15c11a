"""A fast MapReduce engine for Python."""

# ruff: noqa: E402

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mrfast.installation import built_copy

# Set before any other module is imported, so that all of them come from one place.
__path__[0] = built_copy(__path__[0])

from mrfast.accumulators import Accumulator
from mrfast.api.dataset import Dataset
from mrfast.api.job import Job, map_reduce
from mrfast.api.readers import (
    load,
    parallelize,
    read_bytes,
    read_files,
    read_sequence_file,
    read_text,
)
from mrfast.api.stats import Stats
from mrfast.api.step import Step
from mrfast.context import increment_counter
from mrfast.errors import (
    ClusterError,
    DiskFullError,
    InputError,
    KeyTypeError,
    MrfastError,
    OutputError,
    RecordTooLargeError,
    ShippingError,
    TaskError,
)
from mrfast.kernels.objects.keys import desc
from mrfast.kernels.objects.values import Values
from mrfast.runtime.engine import Engine, configure
from mrfast.runtime.reporting.latest import last_report
from mrfast.runtime.reporting.report import Report
from mrfast.shipping import Broadcast, broadcast
from mrfast.sql import expr, sql  # The function `sql` takes the place of its package.
from mrfast.sql.errors import SqlError

if TYPE_CHECKING:
    from mrfast.frames.api.frame import Frame, from_arrow
    from mrfast.frames.api.readers import read_avro, read_csv, read_json, read_orc, read_parquet
    from mrfast.frames.expressions.tree import Expr, col, lit, rand, when
    from mrfast.frames.windows.ranks import (
        cume_dist,
        dense_rank,
        ntile,
        percent_rank,
        rank,
        row_number,
    )

__version__ = "0.2.0"

__all__ = [
    "Accumulator",
    "Broadcast",
    "ClusterError",
    "Dataset",
    "DiskFullError",
    "Engine",
    "Expr",
    "Frame",
    "InputError",
    "Job",
    "KeyTypeError",
    "MrfastError",
    "OutputError",
    "RecordTooLargeError",
    "Report",
    "ShippingError",
    "SqlError",
    "Stats",
    "Step",
    "TaskError",
    "Values",
    "broadcast",
    "col",
    "configure",
    "cume_dist",
    "dense_rank",
    "desc",
    "expr",
    "from_arrow",
    "increment_counter",
    "last_report",
    "lit",
    "load",
    "map_reduce",
    "ntile",
    "parallelize",
    "percent_rank",
    "rand",
    "rank",
    "read_avro",
    "read_bytes",
    "read_csv",
    "read_files",
    "read_json",
    "read_orc",
    "read_parquet",
    "read_sequence_file",
    "read_text",
    "row_number",
    "sql",
    "when",
]

# These import pyarrow, which a job on plain text should not have to wait for.
_ON_FIRST_USE = ("expressions.tree", "windows.ranks", "api.frame", "api.readers")


def __getattr__(name: str) -> Any:
    for module in _ON_FIRST_USE if name in __all__ else ():
        if name in (members := vars(import_module(f"mrfast.frames.{module}"))):
            return globals().setdefault(name, members[name])
    raise AttributeError(f"module 'mrfast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
