from typing import Self

class TextBuilder:
    def __new__(cls, count: int) -> Self: ...
