"""Seeded generators. Each function describes a file at full size and returns an `Input` for it."""

import gzip
import hashlib
import itertools
import random
import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness.case import Input, Unavailable
from benchmarks.harness.store import Store, files_under

Bytes = NDArray[np.uint8]
Rng = np.random.Generator
Rows = NDArray[np.int64]

ROWS_PER_CHUNK = 600_000
RECORD_BYTES = 100
NEEDLE = "needle"
SYMBOLS = np.frombuffer((string.ascii_letters + string.digits + "+/").encode(), np.uint8)
DEBIAN_TEXTS = (
    Path("/usr/share/dictd/gcide.dict.dz"),
    Path("/usr/share/doc/linux-doc-6.1/html/_sources"),
)


def zipf_text(words: int, vocabulary: int) -> Input:
    """Lines of 12 words, where the word of rank r occurs in proportion to 1/r."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        spellings = _spellings(rng, _scaled(vocabulary, scale))
        cumulative = np.cumsum(1 / np.arange(1, len(spellings) + 1))
        for rows in _chunks(words, scale):
            ranks = np.searchsorted(cumulative, rng.uniform(0, cumulative[-1], len(rows)))
            yield _side_by_side(spellings[ranks], _word_separators(len(rows), per_line=12))

    return _generated(f"zipf-{words}-{vocabulary}", generate)


def distinct_words(words: int, distinct: int) -> Input:
    """Lines of 8-byte words that cycle, in scrambled order, through `distinct` different ones."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        # Multiplying by an odd number permutes the 48-bit integers: 8 symbols of 6 bits.
        scrambler = np.uint64(rng.integers(2**47, 2**48) | 1)
        shifts = np.arange(42, -1, -6, dtype=np.uint64)
        for rows in _chunks(words, scale):
            codes = (rows % _scaled(distinct, scale)).astype(np.uint64) * scrambler
            spellings = SYMBOLS[(codes[:, None] >> shifts).astype(np.uint8) & 63]
            yield _side_by_side(spellings, _word_separators(len(rows), per_line=10))

    return _generated(f"distinct-{words}-{distinct}", generate)


def random_lines(count: int) -> Input:
    """Lines of 100 bytes, the newline included. One in 100,000 holds `NEEDLE`."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        needle = np.frombuffer(NEEDLE.encode(), np.uint8)
        for rows in _chunks(count, scale):
            lines = _random_line_ends(rng, len(rows), RECORD_BYTES)
            lines[rows % 100_000 == 0, 40 : 40 + len(needle)] = needle
            yield lines

    return _generated(f"lines-{count}", generate)


def random_records(count: int) -> Input:
    """Records of 100 arbitrary bytes, with nothing between them."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        for rows in _chunks(count, scale):
            yield rng.integers(0, 256, (len(rows), RECORD_BYTES), np.uint8)

    return _generated(f"records-{count}", generate)


def integers(count: int, *bounds: int) -> Input:
    """Lines of tab-separated integers: a column for each bound, uniform below it."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        for rows in _chunks(count, scale):
            yield _tab_separated([rng.integers(0, _scaled(b, scale), len(rows)) for b in bounds])

    return _generated("-".join(map(str, ["integers", count, *bounds])), generate)


def edges(count: int, nodes: int) -> Input:
    """Lines of `source<TAB>target`. As on the web, a few targets draw many of the links."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        names = rng.permutation(_scaled(nodes, scale))
        for rows in _chunks(count, scale):
            popular = (rng.random(len(rows)) ** 2 * len(names)).astype(np.int64)
            yield _tab_separated([rng.integers(0, len(names), len(rows)), names[popular]])

    return _generated(f"edges-{count}-{nodes}", generate)


def facts(count: int, keys: int, payload_bytes: int, hot_share: float = 0) -> Input:
    """Lines of `key<TAB>payload` with uniform keys, except that `hot_share` of them have key 0."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        for rows in _chunks(count, scale):
            column = rng.integers(0, _scaled(keys, scale), len(rows))
            column[rng.random(len(rows)) < hot_share] = 0
            yield _with_payloads(rng, column, payload_bytes)

    return _generated(f"facts-{count}-{keys}-{payload_bytes}-{hot_share}", generate)


def dimension(keys: int, payload_bytes: int) -> Input:
    """Lines of `key<TAB>payload`: one for each key below `keys`, shuffled."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        shuffled = rng.permutation(_scaled(keys, scale))
        for rows in _chunks(keys, scale):
            yield _with_payloads(rng, shuffled[rows], payload_bytes)

    return _generated(f"dimension-{keys}-{payload_bytes}", generate)


def shaped_lines(name: str, count: int, make: Callable[[random.Random, int], list[str]]) -> Input:
    """The lines that `make` gives for a generator and a count."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        lines = make(random.Random(rng.bytes(8)), _scaled(count, scale))
        yield np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)

    return _generated(f"{name}-{count}", generate)


def chunked_lines(
    name: str, count: int, make: Callable[[Rng, Rows, float], Iterable[str]], header: str = ""
) -> Input:
    """The lines that `make` gives for a generator, each chunk of row numbers, and the scale."""

    def generate(rng: Rng, scale: float) -> Iterator[Bytes]:
        if header:
            yield np.frombuffer(f"{header}\n".encode(), np.uint8)
        for rows in _chunks(count, scale):
            yield np.frombuffer("\n".join([*make(rng, rows, scale), ""]).encode(), np.uint8)

    return _generated(f"{name}-{count}", generate)


def gzipped(lines: Input) -> Input:
    def make(store: Store, scale: float) -> Path:
        source = lines(store, scale)
        return store.file(
            f"{source.name}.gz",
            lambda path: path.write_bytes(gzip.compress(source.read_bytes(), 1)),
        )

    return make


def small_files(lines: Input, lines_per_file: int) -> Input:
    """A folder that holds the lines in many files."""

    def write(source: Path, folder: Path) -> None:
        folder.mkdir()
        whole = source.read_bytes().splitlines(keepends=True)
        for start in range(0, len(whole), lines_per_file):
            _write(folder / f"{start:09}.txt", whole[start : start + lines_per_file])

    def make(store: Store, scale: float) -> Path:
        source = lines(store, scale)
        return store.file(f"{source.name}-by-{lines_per_file}", partial(write, source))

    return make


def english_text(size: int) -> Input:
    """Real text, cut or repeated to `size` bytes."""

    def make(store: Store, scale: float) -> Path:
        sources = store.texts or [path for path in DEBIAN_TEXTS if path.exists()]
        files = [file for source in sources for file in files_under(source)]
        if not any(file.stat().st_size for file in files):
            raise Unavailable("no text: pass --text, or install dict-gcide or linux-doc-6.1")
        listing = str([(file.name, file.stat().st_size) for file in files])
        name = f"english-{hashlib.sha256(listing.encode()).hexdigest()[:8]}-{size}-x{scale:g}"
        texts = itertools.cycle(map(_plainly_spaced, files))
        return store.file(name, lambda path: _write(path, _cut(texts, _scaled(size, scale))))

    return make


def _generated(name: str, generate: Callable[[Rng, float], Iterable[Bytes]]) -> Input:
    def make(store: Store, scale: float) -> Path:
        rng = np.random.default_rng(list(name.encode()))
        pieces = (chunk.tobytes() for chunk in generate(rng, scale))
        return store.file(f"{name}-x{scale:g}", lambda path: _write(path, pieces))

    return make


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)


def _scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def _chunks(count: int, scale: float) -> Iterator[NDArray[np.int64]]:
    """The row numbers of a file, a chunk at a time."""
    total = _scaled(count, scale)
    for start in range(0, total, ROWS_PER_CHUNK):
        yield np.arange(start, min(start + ROWS_PER_CHUNK, total))


def _side_by_side(*columns: Bytes) -> Bytes:
    """Join the columns row by row. Zero bytes are padding, which lets fields vary in width."""
    rows = np.column_stack(columns)
    text: Bytes = rows[rows != 0]
    return text


def _spellings(rng: Rng, count: int) -> Bytes:
    """Different zero-padded words by rank. As in a real language, common ones tend to be short."""
    longest = 20
    letters = rng.integers(ord("a"), ord("z") + 1, (count, longest), np.uint8)
    lengths = 2 + rng.poisson(0.39 * np.log(np.arange(1, count + 1)))
    taken: dict[bytes, None] = {}
    for row, length in zip(map(bytes, letters), lengths.tolist(), strict=True):
        while row[:length] in taken:
            length += 1
        taken[row[:length]] = None
    return np.array(list(taken), f"S{longest}").view(np.uint8).reshape(count, longest)


def _word_separators(count: int, per_line: int) -> Bytes:
    separators = np.full(count, ord(" "), np.uint8)
    separators[per_line - 1 :: per_line] = separators[-1] = ord("\n")
    return separators


def _random_line_ends(rng: Rng, count: int, width: int) -> Bytes:
    lines = SYMBOLS[rng.integers(0, len(SYMBOLS), (count, width), np.uint8)]
    lines[:, -1] = ord("\n")
    return lines


def _decimal(numbers: NDArray[np.int64], terminator: str) -> Bytes:
    powers = 10 ** np.arange(len(str(numbers.max())))[::-1]
    leading = numbers[:, None] // powers
    digits = np.where((leading > 0) | (powers == 1), leading % 10 + ord("0"), 0)
    return np.column_stack([digits, np.full(len(numbers), ord(terminator))]).astype(np.uint8)


def _tab_separated(columns: Sequence[NDArray[np.int64]]) -> Bytes:
    terminators = "\t" * (len(columns) - 1) + "\n"
    return _side_by_side(*map(_decimal, columns, terminators))


def _with_payloads(rng: Rng, keys: NDArray[np.int64], payload_bytes: int) -> Bytes:
    return _side_by_side(_decimal(keys, "\t"), _random_line_ends(rng, len(keys), payload_bytes + 1))


def _plainly_spaced(file: Path) -> bytes:
    """The file as UTF-8 in which only spaces and newlines separate words.

    The tools disagree on which other characters do, and this lets each use its fastest split.
    """
    content = file.read_bytes()
    if file.suffix in (".gz", ".dz"):
        content = gzip.decompress(content)
    text = re.sub(r"[^\S\n ]|[\0-\t\x0b-\x1f\ufeff]", " ", content.decode(errors="replace"))
    return text.encode() + b"\n"


def _cut(texts: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The texts, up to the end of the line in which they reach `size` bytes."""
    for text in texts:
        if len(text) >= size:
            yield text[: text.index(b"\n", size - 1) + 1]
            return
        yield text
        size -= len(text)
