"""Hadoop's partitioners and comparators: which reducer gets a key, and in what order."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column, Indices
from mrfast.streaming.kernels.fields import concatenated, nest, unnest
from mrfast.streaming.kernels.key_ranges import KeyRanges, hash_partitions, numbered
from mrfast.streaming.kernels.value_aggregators import counted_items
from mrfast.streaming.properties import Properties

_RANGE = re.compile(r"0*([1-9]\d*)(?:\.0*([1-9]\d*))?([nr]*)(?:,(\d+)(?:\.(\d+))?([nr]*))?")


class KeyRange(NamedTuple):
    """One `-k` option. Positions count from 1; a last field or character of 0 means the end."""

    first_field: int = 1
    first_char: int = 1
    last_field: int = 0
    last_char: int = 0
    numeric: bool = False
    reverse: bool = False


def parse_ranges(options: str) -> tuple[KeyRange, ...]:
    """Parses options such as "-k2,2nr -k1". Unknown words are ignored, as in Hadoop."""
    words = re.sub(r"(?<!\S)-k\s+", "-k", options).split()
    common = "".join(word for word in words if word in ("-n", "-r", "-nr"))
    specs = [word[2:] for word in words if word.startswith("-k")] or ["1"] * bool(words)
    return tuple(_parse_range(spec, common) for spec in specs)


def _parse_range(spec: str, common_flags: str) -> KeyRange:
    if not (found := _RANGE.fullmatch(spec)):
        raise ValueError(f"-k{spec} is not of the form -kF[.C][nr][,F[.C][nr]], counting from 1")
    first_field, first_char, flags, last_field, last_char, last_flags = found.groups("")
    flags = flags + last_flags or common_flags
    places = map(int, (first_field, first_char or 1, last_field or 0, last_char or 0))
    return KeyRange._make([*places, "n" in flags, "r" in flags])


def _field_separator(properties: Properties) -> bytes:
    name = "mapreduce.map.output.key.field.separator"
    if not (separator := properties.separator(name)):
        raise ValueError(f"{name} must not be empty")
    return separator


@dataclass(frozen=True)
class HadoopOrder:
    """Converts rows to and from sort keys whose byte order is that of Hadoop's comparator."""

    ranges: tuple[KeyRange, ...]
    separator: bytes
    aggregating: bool = False

    @classmethod
    def of(cls, properties: Properties, aggregating: bool = False) -> "HadoopOrder":
        """Reads and validates the comparator's settings."""
        comparator = properties.java_class(
            "mapreduce.job.output.key.comparator.class",
            ["Text$Comparator", "KeyFieldBasedComparator"],
        )
        ranges: tuple[KeyRange, ...] = ()
        if comparator == "KeyFieldBasedComparator":
            ranges = parse_ranges(properties.text("mapreduce.partition.keycomparator.options"))
        if aggregating:
            ranges += (KeyRange(),)
        return cls(ranges, _field_separator(properties) if ranges else b"\t", aggregating)

    def sortable(self, batch: Batch) -> Batch:
        """Gives each row its sort key. The original key and value become the value."""
        if not self.ranges:
            return batch
        keys = KeyRanges(self.ranges, self.separator).sort_keys(batch.keys)
        if self.aggregating:
            keys = concatenated(keys, counted_items(batch))
        return Batch(keys, nest(batch))

    def original(self, batch: Batch) -> Batch:
        """Reverses `sortable`."""
        return unnest(batch.values) if self.ranges else batch


@dataclass(frozen=True)
class Routing:
    """Prefixes each sort key with its reducer's number, so that one sort also partitions.

    With only one reducer there is no prefix.
    """

    reducers: int
    ranges: tuple[KeyRange, ...] | None
    """None for the default partitioner."""
    separator: bytes
    order: HadoopOrder

    @classmethod
    def of(cls, properties: Properties, reducers: int, order: HadoopOrder) -> "Routing":
        """Reads and validates the partitioner's settings."""
        known = ["HashPartitioner", "KeyFieldBasedPartitioner"]
        if properties.java_class("mapred.partitioner.class", known) == "HashPartitioner":
            return cls(reducers, None, b"", order)
        options = properties.text("mapreduce.partition.keypartitioner.options")
        if "num.key.fields.for.partition" in properties:
            fields = properties.number("num.key.fields.for.partition", 0)
            options = f"-k1,{fields}" if fields else ""
        return cls(reducers, parse_ranges(options), _field_separator(properties), order)

    def partitions(self, keys: Column) -> Indices:
        """Returns the reducer of each key."""
        if self.ranges is None:
            return hash_partitions(keys, self.reducers)
        return KeyRanges(self.ranges, self.separator).partitions(keys, self.reducers)

    def routed(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Converts rows to the form in which they are shuffled."""
        for batch in batches:
            rows = self.order.sortable(batch)
            if self.width:
                rows = Batch(
                    numbered(self.partitions(batch.keys), rows.keys, self.width), rows.values
                )
            yield rows

    def original(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Reverses `routed`."""
        for batch in batches:
            if self.width:
                batch = Batch(batch.keys.substrings(self.width, 1 << 31), batch.values)
            yield self.order.original(batch)

    def reducer_of(self, routed_key: bytes) -> int:
        """Returns the reducer that a routed key goes to."""
        return int.from_bytes(routed_key[: self.width]) // 2

    def fence(self, reducer: int) -> bytes:
        """Returns a key above all of this reducer's keys, and below all of the next one's."""
        return (2 * reducer + 2).to_bytes(self.width) if self.width else b""

    @property
    def width(self) -> int:
        """The size of the prefix, in bytes."""
        return 0 if self.reducers == 1 else -(-(2 * self.reducers).bit_length() // 8)
