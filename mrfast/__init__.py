"""A fast MapReduce engine for Python."""

from mrfast.accumulators import Accumulator
from mrfast.api.dataset import Dataset
from mrfast.api.job import Job, map_reduce
from mrfast.api.readers import parallelize, read_bytes, read_files, read_text
from mrfast.api.stats import Stats
from mrfast.api.step import Step
from mrfast.context import increment_counter
from mrfast.errors import (
    DiskFullError,
    InputError,
    KeyTypeError,
    MrfastError,
    OutputError,
    RecordTooLargeError,
    ShippingError,
    TaskError,
)
from mrfast.kernels.keys import desc
from mrfast.kernels.values import Values
from mrfast.runtime.engine import Engine, configure, last_report
from mrfast.runtime.report import Report
from mrfast.shipping import Broadcast, broadcast

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "Broadcast",
    "Dataset",
    "DiskFullError",
    "Engine",
    "InputError",
    "Job",
    "KeyTypeError",
    "MrfastError",
    "OutputError",
    "RecordTooLargeError",
    "Report",
    "ShippingError",
    "Stats",
    "Step",
    "TaskError",
    "Values",
    "broadcast",
    "configure",
    "desc",
    "increment_counter",
    "last_report",
    "map_reduce",
    "parallelize",
    "read_bytes",
    "read_files",
    "read_text",
]
