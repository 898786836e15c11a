"""Passes results that the caller keeps from a task to the driver, without a copy.

A task writes them to a memory file of its own, outside the budget. The driver receives the
descriptor and maps the file, whose memory then lasts exactly as long as some view of it does.
"""

import os
from typing import NamedTuple

from mrfast.context import MB
from mrfast.kernels.memory.mmap import Mapping
from mrfast.runtime.tasks import Outcome, Success

ALIGNMENT = 64
# A process may have only so many mappings, so small files are read instead.
_WORTH_MAPPING = 1 * MB


class Handed(NamedTuple):
    """The extent of a result that is handed over. `content` is set once it reaches the driver."""

    offset: int
    size: int
    content: memoryview | None = None


def take_over(outcome: Outcome | None, fd: int) -> None:
    """Gives a successful attempt's handed extents their content, and closes the descriptor."""
    try:
        if not isinstance(outcome, Success):
            return
        size = os.fstat(fd).st_size
        whole = memoryview(Mapping(fd, size) if size >= _WORTH_MAPPING else os.pread(fd, size, 0))
    finally:
        os.close(fd)
    block = outcome.block
    for position, extent in enumerate(block):
        if isinstance(extent, Handed):
            block[position] = extent._replace(content=whole[extent.offset :][: extent.size])
