"""How the compiler says that a function must be interpreted."""


class NotCompilable(Exception):
    """`reason` completes a sentence that starts with the line, as in "calls nltk.stem"."""

    def __init__(self, reason: str, line: int | None = None, transform: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line
        self.transform = transform
        """The position, in its chain, of the transform that is at fault."""

    def __str__(self) -> str:
        return f"line {self.line} {self.reason}" if self.line else f"it {self.reason}"
