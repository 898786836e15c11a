"""What the formats that are lines of text have in common."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mrfast.frames.formats.format import Prune, TableFormat, Wanted, sample_share
from mrfast.io.compression import compression_of
from mrfast.io.reading import splits
from mrfast.io.reading.decoding import Encoding
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Format, Split

_USUAL_LINE_BYTES = 100


@dataclass(frozen=True, kw_only=True)
class TextTableFormat(TableFormat):
    """The base of CSV and JSON, whose files are split at line ends."""

    encoding: Encoding

    sampled_files = 32

    def __post_init__(self) -> None:
        if self.encoding.errors.startswith("surrogate"):
            raise ValueError(
                f"errors={self.encoding.errors!r} makes strings that a table cannot hold; "
                "use 'replace' or 'backslashreplace'"
            )

    @property
    def lines(self) -> Format:
        return Format(Lines(), self.encoding)

    def sample_is_whole(self, files: Sequence[InputFile]) -> bool:
        # Text in another encoding takes up to three times its size in UTF-8.
        limit = sample_share(files) // (1 if self.encoding.is_native else 3) if files else 0
        return all(
            file.size is not None and file.size < limit and not compression_of(file.name)
            for file in files
        )

    def estimated_rows(self, files: Sequence[InputFile]) -> float:
        return sum(map(splits.weight, files)) / _USUAL_LINE_BYTES

    def decoded_size(self, files: Sequence[InputFile], wanted: Wanted) -> int:
        return sum(map(splits.weight, files)) * len(wanted.schema) // max(1, len(wanted.whole))

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> Sequence[Sequence[Any]]:
        shares = splits.share_out(files, list(map(splits.weight, files)), self.lines, tasks)
        return [list(share.pieces()) for share in shares]


def uncut(shares: Iterable[Sequence[Split]]) -> list[list[Split]]:
    """Gives each file whole to the share that has its start."""
    whole = ([Split(piece.file) for piece in share if not piece.start] for share in shares)
    return [share for share in whole if share]


def count_lines(text: bytes | memoryview) -> int:
    """Counts line ends: LF, CR or CRLF."""
    text = bytes(text)
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def first_bytes(chunks: Iterable[Any], limit: int | None) -> Iterator[Any]:
    """Yields chunks until their `nbytes` add up to the limit, or all of them if it is None."""
    seen = 0
    for chunk in chunks:
        yield chunk
        if limit is not None and (seen := seen + chunk.nbytes) >= limit:
            return
