"""Hadoop's input formats: which map task reads what, and as which keys and values.

The engine's reader reads the records. Only the choice of splits differs from `io.reading.splits`,
because scripts can observe it: Hadoop gives each map task a range of one file, names that range in
the task's environment, and sets its size by rules that users configure.
"""

import codecs
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.io.hadoop import to_hadoop
from mrfast.io.reading.framing import Delimited, Lines
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.records import Format, Split, read_split
from mrfast.io.reading.synced import ANY_OFFSET
from mrfast.io.sequence_files.header import MARK_BYTES
from mrfast.io.sequence_files.reader import data_files
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.plan.flow import Runner
from mrfast.plan.sources import read_columns, task_count
from mrfast.streaming.kernels.fields import line_offsets, split_pairs
from mrfast.streaming.lines import KEY_ONLY, LineFormat
from mrfast.streaming.properties import Properties
from mrfast.streaming.sequence_input import read_rows

_TEXT_FORMATS = ("TextInputFormat", "CombineTextInputFormat")
_SEQUENCE_FORMATS = ("SequenceFileAsTextInputFormat", "SequenceFileInputFormat")
_BLOCK_BYTES = 128 * MB
_LAST_SPLIT_SLACK = 1.1
# Splits are at least this many times the engine's smallest task. Starting a script costs more than
# starting a task, and scripts often expect to get a small file whole.
_SMALLEST_SPLIT_IN_TASKS = 32


class MapSplit(NamedTuple):
    """The records that a map task reads, and the byte range that Hadoop would report for them."""

    records: Split
    start: int
    length: int

    def settings(self) -> dict[str, object]:
        """Returns the settings that tell a mapper which range it reads."""
        return {
            "mapreduce.map.input.file": to_hadoop(self.records.file.location),
            "mapreduce.map.input.start": self.start,
            "mapreduce.map.input.length": self.length,
        }


@dataclass(frozen=True)
class InputFormat:
    """The settings of `-inputformat`: how files are split, and how lines become rows."""

    name: str
    format: Format
    key_separator: bytes | None
    """None where a record's key is its offset in the file."""
    ignores_key: bool
    lines_per_map: int | None
    combines_files: bool
    maps: int
    smallest_split: int
    largest_split: int

    @classmethod
    def of(cls, properties: Properties) -> "InputFormat":
        """Reads and validates the input settings."""
        known = [*_TEXT_FORMATS, "KeyValueTextInputFormat", "NLineInputFormat", *_SEQUENCE_FORMATS]
        name = properties.java_class("mapred.input.format.class", known)
        key_separator = lines_per_map = None
        if name == "KeyValueTextInputFormat":
            setting = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
            key_separator = properties.separator(setting)[:1]
        elif name == "NLineInputFormat":
            lines_per_map = properties.number("mapreduce.input.lineinputformat.linespermap", 1, 1)
        delimiter = os.fsencode(properties.text("textinputformat.record.delimiter"))
        # An offset alone would be of no use to a mapper.
        has_keys = key_separator is not None or name in _SEQUENCE_FORMATS
        only_line = not has_keys and LineFormat.of(properties, "map.input") == KEY_ONLY
        lines = Format(Delimited(delimiter) if delimiter and name in _TEXT_FORMATS else Lines())
        return cls(
            name,
            ANY_OFFSET if name in _SEQUENCE_FORMATS else lines,
            key_separator,
            only_line or properties.flag("stream.map.input.ignoreKey", name == "TextInputFormat"),
            lines_per_map,
            name == "CombineTextInputFormat",
            properties.number("mapreduce.job.maps", 0),
            properties.number("mapreduce.input.fileinputformat.split.minsize", 0),
            properties.number("mapreduce.input.fileinputformat.split.maxsize", _BLOCK_BYTES, 1),
        )

    def splits(self, files: Sequence[InputFile], runner: Runner) -> list[list[MapSplit]]:
        """Returns the splits of each map task."""
        if stream := next((file for file in files if file.size is None), None):
            raise InputError(f"the input {stream.name!r} is a stream; save it to a file first")
        if self.lines_per_map:
            return [[split] for file in files for split in self._by_lines(file, self.lines_per_map)]
        files = data_files(files) if self.name in _SEQUENCE_FORMATS else files
        total = sum(file.size or 0 for file in files)
        if self.maps:
            goal = total // self.maps
        else:
            least = _SMALLEST_SPLIT_IN_TASKS * runner.tuning.smallest_task_bytes
            goal = max(least, total // task_count(runner, total))
        splits = [part for file in files for part in self._by_size(file, self._size(goal, file))]
        size = max(1, self.smallest_split, min(goal, self.largest_split))
        return _packed(splits, size) if self.combines_files else [[split] for split in splits]

    def records(self, split: Split) -> Iterator[Batch]:
        """Yields a split's rows. Where keys are ignored, the value takes the key's place."""
        if self.name in _SEQUENCE_FORMATS:
            batches = read_rows(split, self.name == "SequenceFileAsTextInputFormat")
        else:
            batches = self._lines(split)
        return (Batch(b.values, b.values) for b in batches) if self.ignores_key else batches

    def _lines(self, split: Split) -> Iterator[Batch]:
        offset = 0 if self.ignores_key or self.key_separator else self._first_record(split)
        for whole in read_columns(self.format, split):
            lines = whole
            at_start = not (offset or split.start)
            if at_start and bytes(memoryview(whole.buffer)[:3]) == codecs.BOM_UTF8:
                first, *rest = whole.to_list()
                lines = Column([first.removeprefix(codecs.BOM_UTF8), *rest])
            if self.key_separator is not None:
                yield split_pairs(lines, self.key_separator, 1)
            else:
                yield Batch(lines if self.ignores_key else line_offsets(whole, offset), lines)
            offset += len(whole.buffer)

    def _size(self, goal: int, file: InputFile) -> int:
        """Returns the size of a file's splits. On HDFS, that is at most a block."""
        size = min(goal, self.largest_split, file.block_size or goal)
        if goal == size < file.block_size and not self.maps:
            size = file.block_size // round(file.block_size / size)  # No split crosses an edge.
        return max(1, self.smallest_split, size)

    def _by_size(self, file: InputFile, size: int) -> Iterator[MapSplit]:
        """Splits a file as FileInputFormat does."""
        total = file.size or 0
        if not self.format.can_split(file):
            yield MapSplit(Split(file), 0, total)
            return
        starts = [0]
        while (total - starts[-1]) / size > _LAST_SPLIT_SLACK:
            starts.append(starts[-1] + size)
        # Hadoop gives records to the split in which the line end or sync mark before them starts.
        lag = MARK_BYTES if self.name in _SEQUENCE_FORMATS else 1
        for start, stop in pairwise([*starts, total]):
            records = Split(file, start and min(start + lag, total), min(stop + lag, total))
            yield MapSplit(records, start, stop - start)

    def _by_lines(self, file: InputFile, count: int) -> Iterator[MapSplit]:
        """Splits a file every `count` lines, as NLineInputFormat does."""
        if not self.format.can_split(file):
            raise InputError(f"NLineInputFormat cannot split the compressed file {file.name!r}")
        starts: list[int] = []
        offset = due = 0
        for lines in read_split(Split(file), self.format, MB):
            offsets = line_offsets(lines, offset)
            starts += (int(offsets[row]) for row in range(due, len(lines), count))
            offset, due = offset + len(lines.buffer), (due - len(lines)) % count
        for start, stop in pairwise([*starts, offset]):
            yield MapSplit(Split(file, start, stop), start, stop - start)

    def _first_record(self, split: Split) -> int:
        """Returns the file offset of a split's first record."""
        if not split.start or split.stop is None:
            return 0
        with open_input(split.file) as file:
            return self.format.framing.align(file, split.start, split.stop)


def _packed(splits: Sequence[MapSplit], size: int) -> list[list[MapSplit]]:
    """Groups consecutive splits into tasks of at least `size` bytes."""
    tasks: list[list[MapSplit]] = []
    room = 0
    for split in splits:
        if room <= 0:
            tasks.append([])
            room = size
        tasks[-1].append(split)
        room -= split.length
    return tasks
