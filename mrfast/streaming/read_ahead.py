"""Lets a second core sort a reducer's input while the first serves its pipes and its file."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from mrfast.kernels.memory.buffer import Buffer

_DEPTH = 4


def ahead(buffers: Iterator[Buffer]) -> Generator[Buffer, None, None]:
    """The same buffers, made a few early by another thread. Closing it stops that thread."""
    context, thread = copy_context(), ThreadPoolExecutor(1)

    def following() -> Buffer | None:
        return context.run(next, buffers, None)

    try:
        ordered = deque(thread.submit(following) for _ in range(_DEPTH))
        while (buffer := ordered.popleft().result()) is not None:
            ordered.append(thread.submit(following))
            yield buffer
    finally:
        thread.shutdown(cancel_futures=True)
