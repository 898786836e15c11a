from collections.abc import Iterable, Iterator
from typing import Any

from mrfast.kernels.memory.buffer import Buffer

def render_text(records: Iterable[Any], nbytes: int) -> Iterator[Buffer]: ...
def render_bytes(records: Iterable[Any], terminator: bytes, nbytes: int) -> Iterator[Buffer]: ...
