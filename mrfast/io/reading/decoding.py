"""Converts text in any encoding to the UTF-8 that kernels work on."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from mrfast.io.compressed_streams import PieceReader
from mrfast.io.reading.framing import ReadInto
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.text import scan


@dataclass(frozen=True)
class Encoding:
    """A text encoding and its error handler, as for `open`."""

    name: str = "utf-8"
    errors: str = "strict"

    @classmethod
    def checked(cls, name: str, errors: str) -> "Encoding":
        """Validates the user's arguments, and normalizes the encoding's name."""
        try:
            "".encode(name)
            codecs.lookup_error(errors)
        except LookupError as error:
            raise ValueError(str(error)) from None
        return cls(codecs.lookup(name).name, errors)

    @property
    def is_native(self) -> bool:
        """Whether the text only needs validating, and no conversion."""
        return self.name == "utf-8" and self.errors == "strict"

    @property
    def splittable(self) -> bool:
        """Whether decoding can start at any line: it is stateless, and LF and CR are ASCII."""
        return self.name in ("utf-8", "ascii") or self.name.startswith(("iso8859-", "cp125"))


def check_utf8(text: Buffer) -> None:
    """Raises UnicodeDecodeError unless the text is valid UTF-8."""
    if not scan.is_utf8(text):
        str(text, "utf-8")


class Transcoder(PieceReader):
    """Reads UTF-8 from a stream in another encoding.

    On undecodable bytes the stream ends just before them, and `error` is set.
    """

    def __init__(self, read_into: ReadInto, encoding: Encoding) -> None:
        super().__init__(text.encode("utf-8", "surrogatepass") for text in self._texts(read_into))
        self._decoder = codecs.getincrementaldecoder(encoding.name)(encoding.errors)
        self.error: UnicodeError | None = None

    def _texts(self, read_into: ReadInto) -> Iterator[str]:
        ended = False
        while not (ended or self.error):
            raw = Buffer()
            ended = not raw.fill(read_into, 1 << 16)
            yield self._decode(bytes(raw), ended)

    def _decode(self, raw: bytes, final: bool) -> str:
        state = self._decoder.getstate()
        try:
            return self._decoder.decode(raw, final)
        except UnicodeError as error:
            self.error = error
        # Decode again byte by byte, to keep the text before the error for its line number.
        self._decoder.setstate(state)
        readable = []
        with suppress(UnicodeError):
            for at in range(len(raw)):
                readable.append(self._decoder.decode(raw[at : at + 1]))
        return "".join(readable)
