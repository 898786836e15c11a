"""How a CSV file is written: what the user has said of it, and what its first lines show."""

import re
from dataclasses import dataclass
from typing import NamedTuple

CsvMarks = tuple[int, int, int, int]
"""The delimiter, quote, escape character and comment sign, as the kernels take them."""


@dataclass(frozen=True)
class Dialect:
    """The user's options. `delimiter` and `header` are None if they are detected for each file."""

    delimiter: str | None = None
    quote: str | None = '"'
    header: bool | None = None
    names: tuple[str, ...] | None = None
    skip_rows: int = 0
    escape: str | None = None
    comment: str | None = None
    pad_rows: bool = False
    skip_rows_after_header: int = 0

    def __post_init__(self) -> None:
        options: dict[str, str] = {}
        for option in ("delimiter", "quote", "escape", "comment"):
            if (mark := getattr(self, option)) is None:
                continue
            if not re.fullmatch(r"[\x01-\x09\x0b\x0c\x0e-\x7f]", mark):
                raise ValueError(f"{option} must be one ASCII character, not {mark!r}")
            if options.setdefault(mark, option) != option:
                raise ValueError(f"{options[mark]} and {option} must differ")
        if self.escape and not self.quote:
            raise ValueError("escape applies inside quotes, so it cannot go with quote=None")


class CsvLayout(NamedTuple):
    """One file's special characters and columns, and where its rows start."""

    delimiter: str
    quote: str | None
    names: tuple[str, ...]
    offset: int
    """Where the first row starts, in the decoded text."""
    padded: bool = False
    """Whether a space follows each delimiter."""
    escape: str | None = None
    comment: str | None = None
    unnamed: frozenset[str] = frozenset()
    """The names made for blank header cells. Such a column exists only if it has a value."""
    header: bytes = b""
    """The header as it is written, without its line end."""

    @property
    def named(self) -> list[str]:
        return [name for name in self.names if name not in self.unnamed]

    @property
    def marks(self) -> CsvMarks:
        return ord(self.delimiter), _byte(self.quote), _byte(self.escape), _byte(self.comment)


def _byte(mark: str | None) -> int:
    return ord(mark) if mark else -1
