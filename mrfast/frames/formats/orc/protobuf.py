"""As much of Protocol Buffers' wire format as ORC's footers need."""

from collections import defaultdict
from collections.abc import Mapping

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10


class Message:
    """The fields of an encoded message, by number. Raises ValueError if it is malformed.

    >>> message = Message(encode_field(1, 300) + encode_field(2, encode_field(1, 3)))
    >>> message.number(1), message.child(2).signed(1), message.number(3)
    (300, -2, None)
    """

    def __init__(self, encoded: bytes) -> None:
        self._numbers: dict[int, int] = {}
        self._strings: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(encoded):
            key, at = _take_varint(encoded, at)
            field, kind = divmod(key, 8)
            if kind == _VARINT:
                self._numbers[field], at = _take_varint(encoded, at)
            elif kind == _DELIMITED:
                size, at = _take_varint(encoded, at)
                self._strings[field].append(encoded[at : (at := at + size)])
            elif kind in _FIXED_SIZES:
                at += _FIXED_SIZES[kind]
            else:
                raise ValueError("its metadata is malformed")
        if at > len(encoded):
            raise ValueError("its metadata is cut short")

    def number(self, field: int) -> int | None:
        return self._numbers.get(field)

    def signed(self, field: int) -> int | None:
        """A number in zigzag encoding."""
        number = self.number(field)
        return None if number is None else (number >> 1) ^ -(number & 1)

    def repeated(self, field: int) -> list[bytes]:
        """The values of a repeated field of bytes or messages."""
        return self._strings.get(field, [])

    def string(self, field: int) -> bytes | None:
        return values[-1] if (values := self.repeated(field)) else None

    def child(self, field: int) -> "Message":
        """A nested message, which is empty if it is absent."""
        return Message(self.string(field) or b"")


def encode_field(field: int, value: int | bytes) -> bytes:
    """Encodes one field. Appended to a message, it adds to the message."""
    if isinstance(value, int):
        return _varint(8 * field + _VARINT) + _varint(value)
    return _varint(8 * field + _DELIMITED) + _varint(len(value)) + value


def encode_message(fields: Mapping[int, int | bytes | list[bytes]]) -> bytes:
    """Encodes fields by their numbers. A list is a repeated field."""
    return b"".join(
        encode_field(field, value)
        for field, given in fields.items()
        for value in (given if isinstance(given, list) else [given])
    )


def _varint(number: int) -> bytes:
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7) if number >> 7 else bytes([number])


def _take_varint(encoded: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(encoded[at : at + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number & 2**64 - 1, at + index + 1
    raise ValueError("its metadata is cut short")
