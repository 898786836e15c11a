from typing import Self, final

PRIMITIVES: dict[str, tuple[int, int]]

@final
class Heap:
    def __new__(cls, size: int, allow_simd: bool) -> Self: ...
