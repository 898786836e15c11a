from typing import final

PRIMITIVES: dict[str, tuple[int, int]]

@final
class Heap:
    def __init__(self, size: int, allow_simd: bool) -> None: ...
