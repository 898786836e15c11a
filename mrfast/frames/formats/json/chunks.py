"""Cuts JSON Lines, and JSON documents, into chunks that have one row on each line."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from mrfast.errors import InputError, abbreviate
from mrfast.frames.formats.json.documents import (
    ArrayFinder,
    MalformedDocument,
    MissingArray,
    RowFinder,
)
from mrfast.frames.formats.json.limits import RowLimit
from mrfast.frames.formats.json.values import decoder_for, mend_surrogates
from mrfast.io.reading.decoding import Encoding
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Format, Split, Undecodable, lines_before, read_split
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.text import scan

_TWO_LINES_OF_OBJECTS = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_LINE_OF_AN_OBJECT = re.compile(r"[\r\n]\{[^\r\n]*\}[ \t]*(?![^\r\n])")
_ARRAY_OF_OBJECTS = re.compile(r"\[\s*[{\]]")
_NEXT_OBJECT = re.compile(r"[ \t]*[,{]")
_DECODER = json.JSONDecoder()
_BOTH = (False, True)


@dataclass
class JsonChunk:
    """Some rows of a file, one on each line."""

    piece: Split
    lines: Column
    starts: range | list[int]
    """The line, from 0 at the start of the piece, on which each row starts in the file."""
    is_document: bool
    bad_rows: int = 0
    """How many rows `objects` has left out."""

    @property
    def nbytes(self) -> int:
        return len(self.lines.buffer)

    def objects(self, errors: str, skip_bad_rows: bool) -> Iterator[tuple[int, dict[str, Any]]]:
        """Parses the rows with Python's parser, and gives each with its index."""
        parse = decoder_for(self.lines.buffer).decode
        for index, line in enumerate(self.lines.to_list()):
            if not (text := line.decode().lstrip("\ufeff")).strip():
                continue
            try:
                row = parse(text if errors == "strict" else mend_surrogates(text, errors))
            except (ValueError, RecursionError) as error:
                row = error
            if isinstance(row, dict):
                yield index, row
            elif skip_bad_rows:
                self.bad_rows += 1
            else:
                raise self._refusal(index, text, row if isinstance(row, Exception) else None)

    def place(self, index: int, lines_into_row: int = 0) -> str:
        """The file and line of a row, for a message."""
        file = self.piece.file
        line = lines_before(file, self.piece.start) + self.starts[index] + lines_into_row + 1
        return f"{file.name}, line {line}"

    def part(self, start: int, stop: int) -> "JsonChunk":
        """The rows from `start` to `stop`, as a chunk of their own."""
        lines, _ = scan.split_lines(self.lines.slice(start, stop).joined(b"\n"), True)
        return JsonChunk(self.piece, lines, self.starts[start:stop], self.is_document)

    def _refusal(self, index: int, text: str, error: Exception | None) -> InputError:
        if "\0" in text[:4]:
            advice = "if it is UTF-16, pass encoding='utf-16-le'"
            return InputError(f"{self.place(index)}: it has NUL bytes; {advice}")
        lines_into_row = 0
        problem = f"it is not JSON ({error})" if error else "it is not an object"
        if isinstance(error, json.JSONDecodeError):
            problem = f"it is not JSON ({error.msg})"
            lines_into_row = text.count("\t", 0, error.pos) if self.is_document else 0
        expected = "an array of objects" if self.is_document else "an object a line"
        if error and not self.is_document and self._spans_lines(index, text):
            advice = f"expected {expected}; if objects span or share lines, pass multiline=True"
        elif self._has_sound_rows():
            advice = f"expected {expected}; to leave such rows out, pass skip_bad_rows=True"
        else:
            problem += f": {abbreviate(text)}" if error else ""
            advice = f"expected {expected}, and no other text"
        return InputError(f"{self.place(index, lines_into_row)}: {problem}; {advice}")

    def _has_sound_rows(self) -> bool:
        """Whether leaving out the bad lines would leave rows, and not pieces of a document."""
        lines = [line.rstrip() for line in self.lines.to_list()]
        if not self.is_document and not {b"[", b"]", b"{"}.isdisjoint(lines):
            return False
        return any(line.startswith(b"{") and line.endswith(b"}") for line in lines)

    def _spans_lines(self, index: int, text: str) -> bool:
        """Whether a line that is not JSON is part of a sound document, which must not be cut up."""
        if text.strip() in ("{", "[") or re.match(r'\s+["}\]]|[}\]],?\s*$', text):
            return True
        below = self.lines.slice(index, len(self.lines)).joined(b"\n")
        return _starts_as_document(str(below, "utf-8").lstrip()) is True


def is_document(head: str) -> bool:
    """Tells a document from JSON Lines by the first text of the file.

    >>> [is_document(text) for text in ('[{"a": 1}]', '{\\n"a": 1}', '{"a": 1}\\n{"a": 2}')]
    [True, True, False]
    """
    head = head.lstrip("\ufeff \t\r\n")
    if not head.startswith(("{", "[")) or "\0" in head[:4] or _TWO_LINES_OF_OBJECTS.match(head):
        return False
    if _ARRAY_OF_OBJECTS.match(head):
        return True
    if (answer := _starts_as_document(head)) is not None and head.startswith("{"):
        return answer
    # Its start is broken. JSON Lines has whole objects on the lines that follow.
    return not _LINE_OF_AN_OBJECT.search(head) and (head.startswith("[") or head[1:2] in "\r\n")


def _starts_as_document(text: str) -> bool | None:
    """Whether the first value spans lines, or shares its line with the next. None if broken."""
    try:
        _, end = _DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        # The text may stop amid its last line. A value that is sound up to there spans lines.
        first_line, last_line = re.search("[\r\n]|$", text), max(map(text.rfind, "\r\n"))
        below = text[first_line.end() : error.pos] if first_line else ""
        return True if error.pos > last_line and below.strip() else None
    except (ValueError, RecursionError):
        return None
    return bool(re.search("[\r\n]", text[:end]) or _NEXT_OBJECT.match(text, end))


def line_chunks(piece: Split, columns: Iterable[Column]) -> Iterator[JsonChunk]:
    """Wraps the lines of a JSON Lines file in chunks that know their line numbers."""
    above = 0
    for lines in columns:
        yield JsonChunk(piece, lines, range(above, above + len(lines)), is_document=False)
        above += len(lines)


def document_chunks(
    file: InputFile, blocks: Iterable[str], path: Sequence[str], limit: RowLimit
) -> Iterator[JsonChunk]:
    """Yields a document's rows, holding a block of text at a time, or one row if that is more.

    If there is a `path` of keys, the rows are the elements of the array that it leads to.
    """
    spellings = [[json.dumps(key, ensure_ascii=a)[1:-1].encode() for a in _BOTH] for key in path]
    finder, array = RowFinder(), ArrayFinder(spellings)
    try:
        for text in map(str.encode, blocks):
            rows, starts = finder.feed(array.feed(text) if path else text)
            limit.check_size(file.name, finder.unfinished_bytes)
            if starts:
                lines, _ = scan.split_lines(rows, True)
                yield JsonChunk(Split(file), lines, starts, is_document=True)
        finder.finish()
        array.finish()
    except MalformedDocument as error:
        line, problem = error.args
        raise InputError(f"{file.name}, line {line + 1}: it is not JSON: {problem}") from None
    except MissingArray as error:
        raise InputError(
            f"{file.name}, line {error.args[0] + 1}: the JSON that ends here is not an object "
            f"with an array under {'.'.join(path)!r}; check record_path="
        ) from None


def text_blocks(file: InputFile, encoding: Encoding, nbytes: int, read_ahead: int) -> Iterator[str]:
    """The text of a file, cut anywhere, since a whole document may stand on one line."""
    decoder = codecs.getincrementaldecoder(encoding.name)(encoding.errors)
    lines, at_start = 0, True
    try:
        for block in read_split(Split(file), Format(_Blocks()), nbytes, read_ahead):
            text = decoder.decode(bytes(block.buffer))
            lines += text.count("\n")
            yield text.removeprefix("\ufeff") if at_start else text
            at_start = at_start and not text
        yield decoder.decode(b"", True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            lines += error.object.count(b"\n", 0, error.start)
        raise InputError(Undecodable(lines + 1, error).describe(file.name)) from None


class _Blocks:
    """A framing that makes each block of bytes one record, wherever it ends."""

    splittable = False

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        return scan.split_fixed(data, max(1, len(data)))

    def align(self, file: BinaryIO, offset: int, limit: int) -> int:
        return limit
