"""How rows of a key and a value become lines, and lines become rows."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.plan.streams import Encoded
from mrfast.streaming.kernels.fields import join_pairs, split_pairs
from mrfast.streaming.properties import Properties


class BytePairs(Encoded):
    """A stream whose rows are a key and a value of raw bytes."""

    @staticmethod
    def decode(batch: Batch) -> Iterable[tuple[bytes, bytes]]:
        return zip(batch.keys.to_list(), batch.values.to_list(), strict=True)


@dataclass(frozen=True)
class LineFormat:
    """How a line on a command's pipe is divided into a key and a value."""

    separator: bytes | None
    """None if a line is only a key."""
    key_fields: int = 1

    @classmethod
    def of(cls, properties: Properties, channel: str) -> "LineFormat":
        """Reads the format of "map.input", "map.output", "reduce.input" or "reduce.output"."""
        kind = properties.text(f"stream.{channel}", "text")
        if kind.lower() == "keyonlytext":
            return KEY_ONLY
        if kind.lower() != "text":
            raise ValueError(f"the format {kind} is not supported; -io can be text or keyonlytext")
        return cls(
            properties.separator(f"stream.{channel}.field.separator"),
            max(1, properties.number(f"stream.num.{channel}.key.fields", 1)),
        )

    def parse(self, lines: Column) -> Batch:
        """Splits lines into keys and values."""
        if self.separator is None:
            return Batch(lines, Column.repeat(b"", len(lines)))
        return split_pairs(lines, self.separator, self.key_fields)

    def render(self, batches: Iterable[Batch]) -> Generator[Buffer, None, None]:
        """Joins keys and values into lines, and yields them in buffers."""
        for batch in batches:
            for piece in batch.pieces(2 * task().batch_bytes):
                if self.separator is None:
                    yield piece.keys.joined(b"\n")
                else:
                    yield join_pairs(piece, self.separator)


KEY_ONLY = LineFormat(None)
