import random
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.text import scan

pytestmark = pytest.mark.usefixtures("scanner")

SPACES = "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
NEAR_MISSES = "a\0\x08\x0e\x1b!\x7f\x84\xa1\u167f\u200b\u2060\u3001\u2180\U0001f600"


def drawn_from(*pieces):
    return st.lists(st.sampled_from([*pieces, b"x" * 61]), max_size=60).map(b"".join)


@given(drawn_from(b"a", b"\r", b"\n", b"\r\n", b"\x8a"), st.integers(0, 200))
def test_lines_are_the_same_wherever_the_text_is_cut(text, cut):
    first, used = scan.split_lines(Buffer(text[:cut]), False)
    rest, _ = scan.split_lines(Buffer(text[used:]), True)
    assert first.to_list() + rest.to_list() == text.splitlines()


@given(drawn_from(b"a", b"b", b"\n", b"\0"), st.sampled_from([b"\n", b"\0", b"ab", b"aa", b"aba"]))
def test_records_are_those_of_bytes_split(text, delimiter):
    *whole, rest = text.split(delimiter)
    records, used = scan.split_records(Buffer(text), delimiter, False)
    assert (records.to_list(), text[used:]) == (whole, rest)
    records, _ = scan.split_records(Buffer(text), delimiter, True)
    assert records.to_list() == whole + [rest] * bool(rest)


@given(drawn_from(*(character.encode() for character in SPACES + NEAR_MISSES)))
def test_words_are_those_of_str_split(text):
    words = scan.split_words(Buffer(text)).to_list()
    assert [word.decode() for word in words] == text.decode().split()
    assert scan.is_ascii(Buffer(text)) == text.isascii()


def test_every_character_splits_as_it_does_in_python():
    text = "x".join(map(chr, range(sys.maxunicode + 1)))
    words = scan.split_words(Buffer(text.encode(errors="surrogatepass"))).to_list()
    assert [word.decode(errors="surrogatepass") for word in words] == text.split()


@given(drawn_from(b"a", b"b", b"\n"), drawn_from(b"a", b"b", b"\n"), st.integers(1, 70))
def test_containing_keeps_the_lines_with_the_needle(text, needle, length):
    needle = needle[:length] or b"ab"
    found = scan.rows_containing(scan.split_lines(Buffer(text), True)[0], needle)
    assert list(found) == [row for row, line in enumerate(text.splitlines()) if needle in line]


def test_a_needle_that_almost_matches_everywhere():
    needle = b"a" * 200 + b"b" + b"a" * 700
    lines, _ = scan.split_lines(Buffer(b"a" * 99_999 + b"\n" + b"a" * 50 + needle), True)
    assert list(scan.rows_containing(lines, needle)) == [1]


def test_only_ascii_letters_are_lowered():
    text = bytes(range(256)) * 3
    assert scan.lower_ascii(scan.split_fixed(Buffer(text), 100)[0]).to_list() == re.findall(
        rb"(?s).{100}", text.lower()
    )


def test_utf8_is_checked_as_python_checks_it():
    rng = random.Random(0)
    edges = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf3\xf4\xf5"
    for _ in range(20_000):
        padding = rng.choice([b"", b"x" * rng.randrange(100), "é".encode() * rng.randrange(40)])
        text = padding + bytes(rng.choices(edges, k=rng.randrange(5))) + padding[:70]
        assert scan.is_utf8(Buffer(text)) == (text.decode(errors="ignore").encode() == text), text
