"""Sweeps over the primitives' arguments, where a table or a rule could have one wrong entry."""

import itertools
import math
import random
import re
import struct
from datetime import date, datetime, timedelta
from urllib.parse import urlparse, urlsplit

import pytest

from tests.compiler.fuzz_parsers import checker

PIECES = ["", "a", "aa", "ab", "é", "日a", " ", "aéa a", " a\u2003b  ", "ab" * 40 + "é", "a,b" * 30]
BOUNDS = [None, 0, 1, 2, -1, -2, 5, 70, -70, True, 2**63 - 1, -(2**63)]
NUMBERS = [
    0,
    7,
    -7,
    True,
    12345678,
    -(2**63),
    0.0,
    -0.0,
    0.5,
    1.5,
    -2.675,
    0.05,
    1e15,
    1e22,
    5e-324,
]
NUMBERS += [999999.9999, math.inf, math.nan, "é", "abc", None]


def agree(functions, records):
    check = checker(*functions)
    assert sum(map(check, records)) > len(functions) * len(records) / 3


def method(name):
    return [eval(f"lambda r: r[0].{name}({arguments})") for arguments in ("r[1]", "r[1], r[2]")]


@pytest.mark.parametrize(
    "name",
    """count endswith find index lstrip partition removeprefix removesuffix rfind rpartition rsplit
    rstrip split startswith strip""".split(),
)
def test_string_methods(name):
    texts = list(itertools.product(PIECES, [*PIECES[:7], None], BOUNDS))
    as_bytes = [(text.encode(), part and part.encode(), n) for text, part, n in texts[::5]]
    agree(method(name), texts + as_bytes)


def test_slices_and_replacements():
    sequences = [*PIECES, b"abc", (1, 2, 3), [1, 2, 3]]
    agree([lambda r: r[0][r[1] : r[2]]], list(itertools.product(sequences, BOUNDS, BOUNDS)))
    agree([lambda r: r[0][r[1]]], list(itertools.product(sequences, BOUNDS)))
    agree([lambda r: r[0].replace(r[1], r[2])], list(itertools.product(PIECES, repeat=3)))


def test_characters():
    rng = random.Random(1)
    codes = [*range(0x600), *range(0x1E00, 0x2200), *rng.sample(range(0x20000), 1500)]
    functions = [
        lambda s: (s.lower(), s.upper(), s.title(), s.capitalize(), s.casefold()),
        lambda s: (s.isalpha(), s.isalnum(), s.isdigit(), s.isdecimal(), s.isnumeric()),
        lambda s: (s.isspace(), s.islower(), s.isupper(), s.split(), s.strip(), repr(s)),
        lambda s: re.findall(r"(?i)[a-z\u03c3]|\d|\s|\b", s),
    ]
    agree(functions, [text for c in map(chr, codes) for text in (c, f"a{c}B{c}")])


def test_format_specifications():
    rng = random.Random(2)
    parts = [["", "", "*<", "é^", ">", "0=", "0<"], ["", "", "+", " "], ["", "", "0", "#"]]
    parts += [["", "1", "9"], ["", "", ",", "_"], ["", ".0", ".2", ".17"], [*"dfffsegx%", "", ""]]
    specs = {"".join(map(rng.choice, parts)) for _ in range(700)}
    agree([lambda r: format(r[0], r[1])], list(itertools.product(NUMBERS, sorted(specs))))
    flags = ["", "-", "0", "+", "-0"], ["", "1", "9"], ["", ".", ".0", ".2"], "dfsrixg%"
    layouts = ["<%" + "".join(each) + ">" for each in itertools.product(*flags)]
    agree([lambda r: r[1] % r[0]], list(itertools.product(NUMBERS, layouts)))


def test_rounding_and_printing_floats():
    rng = random.Random(3)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(500)]
    floats += [rng.randint(-(10 ** rng.randint(1, 17)), 10**6) / 10**n for n in [*range(9)] * 900]
    functions = [
        lambda r: (str(r[0]), float(str(r[0])), round(r[0], r[1]), f"{r[0]:.{r[1]}f}"),
        lambda r: (r[0] // (r[1] - 2.5), r[0] % (r[1] - 2.5), int(r[0] % 1e18) / (r[1] + 1)),
    ]
    agree(functions, [(each, rng.randint(0, 9)) for each in floats])


def test_calendar():
    def fields(days):
        day = date(1, 1, 1) + timedelta(days)
        moment = datetime(day.year, day.month, day.day) + timedelta(seconds=days * 7)
        return day, day.weekday(), day.strftime("%j %a %y %b"), str(moment), str(day - date.min)

    agree([fields], [*range(-1, 3_652_061, 997), *range(693_500, 694_500), 3_652_058, 3_652_059])


def test_urls():
    draw = random.Random(5)
    starts = ["http://", "https://", "http:", "ftp://", "/", "//", ""]
    pieces = [*"ab1/////??##=&.%", *":@;[] \\\té", "//", ":80"]
    urls = [
        draw.choice(starts) + "".join(draw.choices(pieces, k=draw.randrange(7)))
        for _ in range(3000)
    ]
    agree([lambda s: urlsplit(s), lambda s: urlparse(s), lambda s: urlsplit(s).hostname], urls)
