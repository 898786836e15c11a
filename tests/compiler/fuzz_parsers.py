"""Targets for atheris: the pattern matcher and the parsers, each against CPython.

    make fuzz TARGET=json SECONDS=600

builds the kernels with clang's coverage and ASan, and runs one of patterns, json, csv, numbers
and dates. On any build, `python -m tests.compiler.fuzz_parsers json -max_total_time=60` runs a
target without coverage. A target takes bytes, so the tests can also run it without atheris.
"""

import csv
import json
import random
import re
import sys
import tempfile
import warnings
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path

from mrfast.compiler.errors import NotCompilable
from tests.compiler.support import Native, catching, compare


def checker(*functions):
    """A function that compares these on one record, and counts those that stayed in the machine."""
    pairs = [(caught, Native(caught)) for caught in map(catching, functions)]
    return lambda record: sum(compare(caught, native, record) for caught, native in pairs)


def text_of(data):
    return data.decode("utf-8", "ignore")


# Patterns

_ATOMS = [
    *"aabbcé日Kß ,1.",
    r"\n",
    r"\w",
    r"\W",
    r"\d",
    r"\s",
    r"\S",
    "[ab]",
    "[^a]",
    "[a-cé]",
    "ab",
]
_ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", r"(?<!\w)", "(?<=é.)", ""]
_GROUPS = ["(", "(", "(", "(?:", "(?:", "(?=", "(?!", "(?i:", "(?s:"]
_REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{,2}?", "{2,}", "*+", "{0}"]
_FLAGS = [0, 0, 0, re.I, re.M, re.S, re.A, re.I | re.A | re.M]
_LETTERS = "aaabbbc é日1\n,AÉkK\u212aß_٣😀"


def random_pattern(rng, depth=2):
    def part():
        if rng.random() < 0.15:
            return rng.choice(_ANCHORS)
        atom = rng.choice(_ATOMS)
        if depth and rng.random() < 0.4:
            atom = f"{rng.choice(_GROUPS)}{random_pattern(rng, depth - 1)})"
        return atom + (rng.choice(_REPEATS) if rng.random() < 0.45 else "")

    branches = range(rng.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(part() for _ in range(rng.randint(1, 3))) for _ in branches)


def shown(match):
    return match and (match.span(), match.groups())


@lru_cache(maxsize=64)
def _pattern_checker(seed):
    rng = random.Random(seed)
    pattern = re.compile(random_pattern(rng), rng.choice(_FLAGS))
    source = repr(pattern)
    template = r"<\1\g<0>>" if pattern.groups else "é-"
    try:
        return checker(
            lambda s: (
                source,
                (shown(pattern.search(s)), shown(pattern.match(s)), shown(pattern.fullmatch(s))),
                (pattern.findall(s), pattern.split(s), pattern.sub(template, s)),
                [shown(match) for match in pattern.finditer(s)],
            )
        )
    except NotCompilable:
        return lambda _: 0


def fuzz_patterns(data):
    """Four bytes seed the pattern. The rest spell texts, kept short since `re` backtracks."""
    letters = "".join(_LETTERS[byte % len(_LETTERS)] for byte in data[4:100])
    texts = [letters[start : start + 3 + start % 9] for start in range(0, len(letters) + 1, 4)]
    return sum(map(_pattern_checker(data[:4]), texts))


# Parsers


def _by_layout(layout):
    return lambda s: datetime.strptime(s, layout)


def _from_json(text):
    document = json.loads(text)
    return json.dumps(document), json.dumps(document, ensure_ascii=False), str(document)


def _from_float(text):
    n = float(text)
    return n, str(n), f"{n:.2f} {n:9.0f} {n:.7f}", "%.3f" % n, round(n, 2), round(n, 5), round(n)


def _from_moment(text):
    t = datetime.fromisoformat(text)
    return t, str(t), t.strftime("%Y %y %m %d %j %a %b %H %M %S %f %z"), t + timedelta(hours=999)


_LAYOUTS = ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%d/%b/%Y:%H:%M:%S %z", "%y%m%d%H%M", "%a %b %d"]
_LAYOUTS += ["%Y-%m-%dT%H:%M:%S.%f%z", "%m/%d/%y %H", "%S%f", "%H %z:%M"]

_PARSERS = {
    "json": [
        json.loads,
        _from_json,
        lambda s: json.loads(s)["a"],
        lambda s: json.loads(s).get("é", 0),
        lambda s: "a" in json.loads(s),
    ],
    "csv": [
        lambda s: list(csv.reader([s])),
        lambda s: list(csv.reader([s], skipinitialspace=True)),
        lambda s: list(csv.reader([s], delimiter="\t", quotechar="'", strict=True)),
        lambda s: list(csv.reader([s], delimiter=" ", quoting=csv.QUOTE_ALL)),
    ],
    "numbers": [
        int,
        float,
        _from_float,
        lambda s: (int(s, 16), int(s.encode())),
        lambda s: (n := int(s), f"{n}|{n:05d}|{n:>7}", n / 7, n // -7, n % -7, n == float(n)),
        lambda s: datetime.fromtimestamp(float(s), UTC),
    ],
    "dates": [date.fromisoformat, datetime.fromisoformat, _from_moment, *map(_by_layout, _LAYOUTS)],
}

EXAMPLES = {
    "patterns": ["seed and some letters to match against", "0123456789abcdefghijklmnopqrstuvwxyz"],
    "json": [
        '{"a": [1, -2.5e3, null, true, false], "é": {"a": "\\u00e9\\n\\ud83d\\ude00"}, "a": 0}',
        '["a", NaN, -Infinity, 9223372036854775807, 0.1E-2, {}, "\\"\\\\\\/"]',
    ],
    "csv": ['a,"b ""c"", d", e,,"f"g\r\n', "'é'\t'a''b'\tc d"],
    "numbers": ["-12", " +1_000 ", "2.675", "1.5e-7", "9223372036854775807", "nan", "0x1f", "-inf"],
    "dates": [
        "2020-02-29",
        "2020-01-05 23:59:58",
        "1999-12-31T10:11:12.123456+05:30",
        "10/Oct/2000:13:55:36 -0700",
        "6912310159",
        "Mon Feb 28",
        "1/5/68 7",
        "12 +0100:30",
    ],
}


@cache
def target(name):
    """A function of bytes that raises if the machine and CPython differ."""
    if name == "patterns":
        return fuzz_patterns
    check = checker(*_PARSERS[name])
    return lambda data: check(text_of(data))


def main(name, *options):
    import atheris

    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus:
        for number, example in enumerate(EXAMPLES[name]):
            Path(corpus, str(number)).write_bytes(example.encode())
        atheris.Setup([sys.argv[0], corpus, "-max_len=200", *options], target(name))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
