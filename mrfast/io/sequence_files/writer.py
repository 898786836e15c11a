"""Turns pairs into the content of a SequenceFile."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, islice
from typing import Any

from mrfast.context import KB, MB, task
from mrfast.io.compression import CODECS, check_compression
from mrfast.io.sequence_files import layout, writables
from mrfast.io.sequence_files.header import SYNC_BYTES, Header
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

# These are the sizes that Hadoop uses.
_RUN_BYTES, _BLOCK_BYTES = 100 * KB, 1 * MB


@dataclass(frozen=True)
class SequenceWriter:
    """The options of a SequenceFile. A class that is None is taken from the first record."""

    key_class: str | None
    value_class: str | None
    compression: str | None
    by_block: bool

    @classmethod
    def checked(
        cls, key_class: str | None, value_class: str | None, compression: str | None, unit: str
    ) -> "SequenceWriter":
        """Validates the user's arguments."""
        if unit not in ("block", "record"):
            raise ValueError(f"compress_by must be 'block' or 'record', not {unit!r}")
        by_block = compression is not None and unit == "block"
        classes = _checked_class("key_class", key_class), _checked_class("value_class", value_class)
        return cls(*classes, check_compression(compression), by_block)

    @property
    def names_classes(self) -> bool:
        """Whether it can write a file that has no records."""
        return bool(self.key_class and self.value_class)

    def render(self, records: Iterable[Any]) -> Iterator[bytes | Buffer]:
        """Yields the bytes of one file: none, if its classes are neither given nor seen."""
        rest = iter(records)
        first = list(islice(rest, 1))
        if not (first or self.names_classes):
            return
        key_class = self.key_class or writables.class_for(first[0], 0)
        value_class = self.value_class or writables.class_for(first[0], 1)
        nbytes = min(_BLOCK_BYTES if self.by_block else _RUN_BYTES, 4 * task().batch_bytes)
        batches = writables.serialize(chain(first, rest), key_class, value_class, nbytes)
        runs = (self._run(keys, values) for keys, values in batches)
        run = next(runs, b"")
        # Hadoop's sync is random. A hash is as unlikely to be in the data, and can be repeated.
        sync = blake2b(run, digest_size=SYNC_BYTES).digest()
        classes = writables.PACKAGE + key_class, writables.PACKAGE + value_class
        header = Header(*classes, self.compression, self.by_block, sync)
        yield header.encoded()
        yield from (header.mark, run) if self.by_block and first else (run,)
        for run in runs:
            yield from (header.mark, run)

    def _run(self, keys: Column, values: Column) -> bytes | Buffer:
        """Lays out the records that stand between two sync marks."""
        if self.compression is None:
            return layout.join_records(keys, values)
        compress = CODECS[self.compression].compress
        if not self.by_block:
            return layout.join_records(keys, Column(map(compress, values.to_list())))
        block = Buffer(layout.encode_vlong(len(keys)))
        for section in (layout.sizes_of(keys), keys.buffer, layout.sizes_of(values), values.buffer):
            compressed = compress(bytes(section))
            block.extend(layout.encode_vlong(len(compressed)) + compressed)
        return block


def _checked_class(option: str, name: str | None) -> str | None:
    if name is None:
        return None
    if (simple := str(name).removeprefix(writables.PACKAGE)) not in writables.CLASSES:
        raise ValueError(f"{option} must be one of {', '.join(writables.CLASSES)}, not {name!r}")
    return simple
