"""Brings text in any encoding to the UTF-8 that kernels work on."""

import codecs
from dataclasses import dataclass
from typing import Any

from mrfast.io.reading.framing import ReadInto
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.text import scan


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    errors: str = "strict"

    @classmethod
    def checked(cls, name: str, errors: str) -> "Encoding":
        try:
            "".encode(name)
            codecs.lookup_error(errors)
        except LookupError as error:
            raise ValueError(str(error)) from None
        return cls(codecs.lookup(name).name, errors)

    @property
    def is_native(self) -> bool:
        return self.name == "utf-8" and self.errors == "strict"

    @property
    def splittable(self) -> bool:
        """Whether the bytes of LF and CR always stand for them, and decoding keeps no state."""
        return self.name in ("utf-8", "ascii") or self.name.startswith(("iso8859-", "cp125"))


def check_utf8(text: Buffer) -> None:
    if not scan.is_ascii(text):
        str(text, "utf-8")


class Transcoder:
    """Reads UTF-8 from a stream in another encoding.

    On undecodable bytes the stream ends just before them, and `error` is set.
    """

    def __init__(self, read_into: ReadInto, encoding: Encoding) -> None:
        self._read_into = read_into
        self._decoder = codecs.getincrementaldecoder(encoding.name)(encoding.errors)
        self._ready = memoryview(b"")
        self._ended = False
        self.error: UnicodeError | None = None

    def readinto(self, target: Any) -> int:
        while not self._ready and not self._ended:
            raw = Buffer()
            self._ended = not raw.fill(self._read_into, 1 << 16)
            self._ready = memoryview(self._decode(bytes(raw)).encode("utf-8", "surrogatepass"))
        size = min(len(target), len(self._ready))
        target[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def _decode(self, raw: bytes) -> str:
        state = self._decoder.getstate()
        try:
            return self._decoder.decode(raw, self._ended)
        except UnicodeError as error:
            self.error, self._ended = error, True
        self._decoder.setstate(state)
        readable = []
        try:
            for at in range(len(raw)):
                readable.append(self._decoder.decode(raw[at : at + 1]))
        except UnicodeError:
            pass
        return "".join(readable)
