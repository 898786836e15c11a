from typing import final

HUGE_PAGE: int

def add_huge_page(fd: int, offset: int) -> bool: ...

@final
class Mapping:
    def __init__(self, fd: int, size: int) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
