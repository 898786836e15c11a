"""The header of a SequenceFile: its classes, its compression and its sync mark."""

from typing import NamedTuple

from mrfast.io.hadoop import CODEC_CLASSES
from mrfast.io.sequence_files.layout import decode_vlong, encode_vlong
from mrfast.kernels.memory.buffer import Buffer

SYNC_BYTES = 16
MARK_BYTES = 4 + SYNC_BYTES

_MAGIC = b"SEQ"
_OLDEST, _WITH_CODEC, _WITH_METADATA = 4, 5, 6
_CODEC_PACKAGE = "org.apache.hadoop.io.compress."


class Header(NamedTuple):
    """What a SequenceFile says about its records."""

    key_class: str
    value_class: str
    compression: str | None
    by_block: bool
    """Whether keys and values are compressed in blocks. If not, each value is on its own."""
    sync: bytes

    @property
    def mark(self) -> bytes:
        """What stands between runs of records, and before each block."""
        return b"\xff\xff\xff\xff" + self.sync

    def encoded(self) -> bytes:
        names = _text(self.key_class) + _text(self.value_class)
        flags, codec = bytes([self.compression is not None, self.by_block]), b""
        if self.compression:
            name = next(name for name, ours in CODEC_CLASSES.items() if ours == self.compression)
            codec = _text(_CODEC_PACKAGE + name)
        no_metadata = bytes(4)
        return _MAGIC + bytes([_WITH_METADATA]) + names + flags + codec + no_metadata + self.sync


def parse_header(head: bytes) -> tuple[Header, int]:
    """Returns the header that a file starts with, and its size.

    Raises EOFError if `head` ends too soon, and ValueError if the file cannot be read.
    """
    fields = _Fields(head)
    if not _MAGIC.startswith(head[:3]):
        raise ValueError("it is not a SequenceFile")
    if not _OLDEST <= (version := fields.take(4)[3]) <= _WITH_METADATA:
        raise ValueError(f"it is not a SequenceFile of version {_OLDEST} to {_WITH_METADATA}")
    key_class, value_class = fields.text(), fields.text()
    is_compressed, by_block = map(bool, fields.take(2))
    compression = None
    if is_compressed:
        codec = fields.text() if version >= _WITH_CODEC else "DefaultCodec"
        if not (compression := CODEC_CLASSES.get(codec.removeprefix(_CODEC_PACKAGE))):
            raise ValueError(f"its codec is {codec}, and mrfast has {', '.join(CODEC_CLASSES)}")
    elif by_block:
        raise ValueError("its header is damaged")
    for _ in range(2 * int.from_bytes(fields.take(4)) if version >= _WITH_METADATA else 0):
        fields.text()
    sync = fields.take(SYNC_BYTES)
    return Header(key_class, value_class, compression, by_block, sync), fields.position


class _Fields:
    def __init__(self, head: bytes) -> None:
        self._head, self._buffer, self.position = head, Buffer(head), 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._head) - self.position:
            raise EOFError("its header is cut short")
        self.position += size
        return self._head[self.position - size : self.position]

    def text(self) -> str:
        size, self.position = decode_vlong(self._buffer, self.position)
        return self.take(size).decode(errors="replace")


def _text(text: str) -> bytes:
    return encode_vlong(len(encoded := text.encode())) + encoded
