"""Each function must give CPython's result, or CPython's exception, on each awkward value."""

import csv
import functools
import hashlib
import heapq
import io
import itertools
import json
import math
import operator
import os
import random
import re
import string
from collections import Counter, defaultdict, namedtuple
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlparse, urlsplit

import pytest

from tests.compiler.support import Native, catching, check_function, compare

NAN, INF = math.nan, math.inf
Point = namedtuple("Point", "x y count", defaults=[0])
Pair = namedtuple("Pair", "left right")
STOP = {"the", "a", "été"}
RATES = {"a": 1.5, "b": 2, 1: "one"}
NESTED = {"a": [1, 2], "b": {"c": [3]}}
LARGE = {str(number): number for number in range(30_000)}
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
LOG = re.compile(r'^(\S+) \[(?P<when>[^\]]+)\] "(\w+)(?: (.*?))?" (\d{3}|-)$')

NUMBERS = [0, 1, -1, 7, -7, 2, True, False, 2**53 + 1, 2**63 - 1, -(2**63), 0.0, -0.0, 0.1, 2.5]
NUMBERS += [-7.5, 2.675, 1e16, 1e-7, 123456.789, 0.5, float(2**53), 1e308, NAN, INF, None, "1"]
TEXTS = [
    "",
    " ",
    "a",
    "the cat",
    " a,b,,c ",
    "A\tb\x1cc\u00a0d\x85e",
    "été Straße İ ΑΣ ǆ",
    "日本語 x",
]
TEXTS += [
    "12",
    " -12 ",
    "+5",
    "1_000",
    "١٢",
    "²",
    "1.0",
    "5.",
    ".5e-3",
    "nan",
    "1e400",
    'it\'s "q"',
]
TEXTS += ["a\0b", "\ud800x", "😀 ok\n", "x" * 63 + " y" * 300, "9" * 19, "axbxx", b"a b,c", None, 5]
LISTS = [[], [1], [3, 1, 2], (2, 1.0, True, 1), ["b", "a", "b"], [(1, "b"), (1, "a"), (0, None)]]
LISTS += [
    [0.1] * 10,
    [1, 0.1, 10**16, 0.3, 2],
    [NAN, 1],
    [1, "a"],
    [[2], [1]],
    "cab",
    {"a": 1, "b": 0},
]
LISTS += [list(range(40, 0, -1)), {3, 11, 19}, Point(1, 2), None]
JSON = [
    '{"a": 1, "b": [1.5, null, true], "a": "\\u00e9\\n\\ud83d\\ude00"}',
    "[1e2, -0, 0.10]",
    "01",
]
JSON += [
    '{"a": NaN}',
    '{"a": 123456789012345678901}',
    '{"a": 1} x',
    '{"b": 01, "a": 2}',
    " {} ",
    "",
]
JSON += ['{"a": {"c": "\\ud83d"}}', '{"a": "é\t"}', '{"a": 1,}', '"x"', '{"b": "\\x", "a": 0}', "-"]
JSON += [json.dumps({f"k{n % 23}": n for n in range(40)} | {"a": [[]]})]
CSV = ['a,b"c', '"a,""b""",c', "", ",", '"a"b,c', '"open', "a, b", 'é,"é"\r\n', '"",""', "a\rb"]
TIMES = ["2020-01-05", "2020-1-5", "2021-02-29", "0001-01-01", "9999-12-31", "2020-01-05 24:00:00"]
TIMES += [
    "2020-02-29 23:59:58",
    "2020-01-05T10:11:12.5+05:30",
    "2020-01-05T10:11Z",
    "20200105",
    "x",
]
TIMES += ["10/Oct/2000:13:55:36 -0700", "10/OCT/69:13:55:36 +0000", "05/Jan/2020:00:00:61 +0000"]
LOGS = ['1.2.3.4 [10/Oct] "GET /é" 200', 'h [x] "PUT" -\n', "nothing", "", 'h [x] "A b" 20']
URLS = ["http://A.b:80/p/q?x=1&y#f#g?", "https://u:p@h", "https://h?q", "https://h#f", "-", "", "/"]
URLS += ["/a?b", "/a:b", "a:b", "//h/p", "HTTP://h/", "http://[::1]/", "http://[/", "/a;b/c;d?e;f"]
URLS += [" http://h/", "http://h/a\tb", "http://é/ü", "http://h\\x/", "http:///p", b"/a", "/a\n", 5]
MOMENTS = [date(2020, 2, 29), date(1, 1, 1), datetime(999, 12, 31, 1, 2, 3, 4), date(9999, 12, 31)]
MOMENTS += [datetime(2024, 3, 1, 23, 0, tzinfo=UTC), datetime(1969, 7, 20), timedelta(-1, 5, 7), 3]


def through_a_heap(items):
    heap, out = [], []
    for item in items:
        heapq.heappush(heap, item)
    for item in items:
        out += [heapq.heappushpop(heap, item), heapq.heapreplace(heap, item), list(heap)]
    return out + [heapq.heappop(heap) for _ in items]


def with_factories(items):
    totals, nested = defaultdict(lambda: [0, len(items)]), defaultdict(Counter)
    for item in items:
        totals[item][0] += 1
        nested[len(totals) % 2][item] += 1
    return dict(totals), list(nested.items()), totals.get("absent")


def reassigned(text):
    a, b, seen = 0, 1, []
    for character in text:
        a, b = b, a + b
        if character == ",":
            continue
        if a > 50:
            break
        seen += [character]
    else:
        seen.append(None)
    return a, b, seen


def maybe_unbound(number):
    if number:
        found = number
    return found


def with_finally(text):
    steps = []
    try:
        try:
            steps.append(int(text))
        finally:
            steps.append("finally")
    except (ValueError, KeyError) as error:
        steps.append(isinstance(text, str))
        if not text:
            raise IndexError("empty") from error
    else:
        steps.append("else")
    return steps


def several_yields(items):
    def each():
        yield "first"
        for item in items:
            if item:
                yield item, 1
            else:
                yield from (None, None)
        yield "last"

    return list(each())


def late_binding(items):
    scale = 1
    lazy = (item * scale for item in items)
    scale = 2

    def bump():
        nonlocal scale
        scale += 1

    bump()
    return list(lazy)


def aliases(items):
    a = list(items)
    b = a
    b += [1]
    c = a + [2]
    a.insert(-1, c.pop(0))
    del b[0]
    a.reverse()
    return a, b, c, [a, a]


def grouped(items):
    groups, counts = defaultdict(list), defaultdict(int)
    for place, item in enumerate(items, 1):
        groups[place % 2].append(item)
        counts[item] += 1
    counts["read"]
    return dict(groups), counts, groups.pop(0, None)


def collatz(number):
    steps = 0
    while number > 1 and steps < 200:
        number = number // 2 if number % 2 == 0 else 3 * number + 1
        steps += 1
    if steps == 1:
        raise AssertionError("one")
    return steps


def long_loop(number):
    longest = ""
    for each in range(60_000 if number == 7 else 3):
        text = str(each * 7919 % 10007) + "x" * 20
        longest = text if text > longest else longest
    return longest


def starred(items):
    first, *middle, last = items
    return first, middle, last


def imports_inside(text):
    import re as regex
    from math import sqrt

    return regex.findall(r"\d", text), sqrt(len(text))


def long_generators(number):
    rounds = range(4000 if number == 7 else 3)
    some = ((str(each),) for each in rounds if each % 999 == 0 or not str(each) * 9)
    last = functools.reduce(operator.add, some)
    pairs = zip({str(each): each for each in rounds}.items(), (str(each) * 9 for each in rounds))
    return last, max(pairs, key=lambda pair: pair[0][1] % 1234)


def duck_typed(value):
    try:
        value.lower  # noqa: B018
    except AttributeError:
        return None
    return "text"


def keywords(a, b=2, *rest, c=3):
    return a, b, rest, c


BINARY = "+ - * / // % ** << >> & | ^ == != < <= > >=".split()
ON_TWO_NUMBERS = [
    eval(f"lambda p: p[0] {sign} p[1]") for sign in BINARY if sign not in ("**", "<<", "*")
]
ON_TWO_NUMBERS += [lambda p: min(p[0], p[1]), lambda p: max(p), lambda p: divmod(p[0], p[1])]

CASES = {
    "numbers": (
        NUMBERS,
        lambda n: (-n, +n, abs(n), not n, n * 3, n * 0.1, 2.0**n if n < 9 else n**2, n << 3),
        lambda n: (n**2, 2 ** -(n % 3), n**0.5),
        lambda n: (int(n), float(n), bool(n)),
        lambda n: (round(n), round(n, 2), round(n, 0), round(n, -1)),
        lambda n: (str(n), repr(n), f"{n}|{n!r:>8}", "%s" % n, str([n, (n,), {"k": n}])),
        lambda n: (f"{n:.2f}|{n:08.1f}|{n:<6}|{n:*^9.0f}", "%5.1f%%|%-4s|%f" % (n, n, n)),
        lambda n: (f"{n:03d}|{n:,}|{n:x}", "%05d" % n, "{:>4}{k}".format(n, k=n)),
        lambda n: (math.floor(n), math.ceil(n), math.sqrt(n), math.log(n), math.exp(-n)),
        lambda n: (math.sin(n), math.atan2(n, 2), math.radians(n), math.isnan(n), math.tanh(n)),
        lambda n: (n in (1, 2.5), n in {0, 7}, RATES.get(n), n is None, 0 < n < 3),
        lambda n: (isinstance(n, int), isinstance(n, (float, str)), n and 1 or 2),
        lambda n: [i * j for i in range(n % 4) for j in range(5, i, -2) if i != j],
        lambda n: (
            Point(n, y=2),
            Point(n, 1).count,
            Pair._make([n, n])._asdict(),
            keywords(n, c=n),
        ),
        lambda n: datetime.fromtimestamp(n, UTC) + timedelta(days=n) - timedelta(hours=1.5),
        maybe_unbound,
        collatz,
        long_loop,
        long_generators,
    ),
    "texts": (
        TEXTS,
        lambda s: (s.split(), s.split(None, 1), s.split(maxsplit=2), len(s)),
        lambda s: (s.split(","), s.split(",", 1), s.split(" y"), s.rsplit(",", 1), s.splitlines()),
        lambda s: (s.strip(), s.lstrip(), s.rstrip(), s[1:], s[:-2], s[::-1], s[::2], s[-9:4]),
        lambda s: (s.strip(" aé日"), s.removeprefix("a"), s.removesuffix("x"), s.zfill(5)),
        lambda s: (s.lower(), s.upper()),
        lambda s: (s.title(), s.capitalize(), s.casefold(), s.swapcase()),
        lambda s: (s.isalpha(), s.isdigit(), s.isalnum(), s.isspace(), s.islower(), s.isupper()),
        lambda s: (
            s.find("x"),
            s.rfind("x"),
            s.find("a", 2),
            s.count("x"),
            s.count("xx"),
            "é" in s,
        ),
        lambda s: (s.startswith(("a", "é")), s.endswith("x"), s.partition(","), s.rpartition(" ")),
        lambda s: (s.replace("x", "éé"), s.replace("", "-"), s.replace("x", "", 1), s * 2, s + "é"),
        lambda s: (s[0], s[-1], s[3], ord(s[1]), chr(ord(s[0]) + 1), s.index("a")),
        lambda s: ("-".join(s), "".join(c for c in s if c.isalpha()), sorted(s), repr(s)),
        lambda s: (s.translate(NO_PUNCTUATION), s.translate({97: "é", 0xE9: None})),
        lambda s: s.encode("utf-8").decode(),
        lambda s: (s.split(b","), s.strip(), s[0], s[1:], s.upper(), s.decode("utf8")),
        lambda s: int(s),
        lambda s: float(s),
        lambda s: list(map(str.strip, filter(None, s.split(",")))),
        lambda s: [word for word in s.split() if word not in STOP],
        lambda s: list(zip(*[s.split()[n:] for n in range(2)])),
        lambda s: (sorted(set(s)), list(set(s.split())), Counter(s).most_common(2)),
        lambda s: (re.findall(r"\w+", s), re.split(r"(\W)\s*", s), re.sub("x*", "-", s)),
        lambda s: (re.findall(r"\b[a-z]\B|(\d)", s, re.I), re.sub(r"(\w)(\w)?", r"\2\1", s)),
        lambda s: re.sub(r"(?<![ax])\S+?(?=\s|$)", lambda m: m[0].upper() + str(m.end()), s),
        lambda s: (re.findall(r"(a){0}\w+", s), re.split(r"(a){0}x+", s)),
        lambda s: (json.dumps(s), json.dumps({"k": [s, 1.5]}, ensure_ascii=False)),
        lambda s: (RATES[s], NESTED[s]),
        lambda s: (LARGE.get(s), s in LARGE, len(LARGE), NESTED.get(s, [])[:1]),
        lambda s: Pair(*s.split()),
        reassigned,
        with_finally,
        duck_typed,
        lambda s: (type(s) is str, type(s) in (int, bytes), type(s) is type(s), type(s).__name__),
        imports_inside,
    ),
    "collections": (
        LISTS,
        lambda v: (len(v), list(v), tuple(v), bool(v), 1 in v),
        lambda v: (v[0], v[-1], v[1:], v[::-1], v + v, v * 2, v.count(1), v.index(1)),
        lambda v: (sum(v), sum(v, 0.5), sum(x for x in v)),
        lambda v: (min(v), max(v), max(x for x in v), min(v, key=str), max(v, default=0)),
        lambda v: (sorted(v), sorted(v, reverse=True), sorted(v, key=lambda x: len(str(x)))),
        lambda v: (sorted(v, key=operator.itemgetter(0), reverse=True), heapq.nlargest(2, v)),
        lambda v: (any(x == 2 for x in v), all(v), next((x for x in v if x), None), next(iter(v))),
        lambda v: (list(enumerate(v)), list(zip(v, "ab", range(9))), list(reversed(v))),
        lambda v: ({x: 1 for x in v}, {x for x in v if x == x}, dict(zip(v, v)), Counter(v)),
        lambda v: (sorted(set(v) & {1, 2}), sorted(set(v) - {1}), len(set(v) | {9}), v == [1]),
        lambda v: functools.reduce(lambda a, b: a + b, v),
        lambda v: (list(itertools.combinations(v, 2)), list(itertools.islice(v, 1, 3))),
        lambda v: (list(itertools.permutations(v, 2)), list(itertools.permutations(v[:3]))),
        lambda v: (dict.fromkeys(v), dict.fromkeys((each for each in v), v[0])),
        lambda v: (Counter(v).most_common(), Counter(v).most_common(len(v) - 1)),
        lambda v: Counter(dict(enumerate(v))).most_common(2),
        lambda v: dict.fromkeys(v, 1).most_common(1),
        lambda v: (list(itertools.chain(v, [0])), list(itertools.product(v, "ab"))[:3]),
        lambda v: (list(v.items()), list(v.values()), {**v, "c": 2}, dict(v, a=5)),
        lambda v: (v.x, v.count, v._replace(x=5), str(v), [*v, 1], (*v,)),
        lambda v: (json.dumps(v, separators=(",", ":")), str(v)),
        lambda v: {**v},
        several_yields,
        late_binding,
        aliases,
        grouped,
        starred,
    ),
    "json": (
        JSON,
        lambda s: json.loads(s),
        lambda s: json.loads(s)["a"],
        lambda s: json.loads(s).get("k3", 0),
    ),
    "csv": (
        CSV,
        lambda s: next(csv.reader([s])),
        lambda s: list(csv.reader(io.StringIO(s), skipinitialspace=True)),
    ),
    "times": (
        TIMES,
        lambda s: datetime.strptime(s, "%Y-%m-%d").strftime("%a %B %d %y %j %Y"),
        lambda s: datetime.strptime(s, "%Y-%m-%d %H:%M:%S") + timedelta(seconds=2),
        lambda s: (t := datetime.strptime(s, "%d/%b/%Y:%H:%M:%S %z"), t.timestamp(), str(t)),
        lambda s: (datetime.fromisoformat(s), datetime.fromisoformat(s).isoformat()),
        lambda s: date.fromisoformat(s) - date(2000, 1, 1),
    ),
    "moments": (
        MOMENTS,
        lambda t: (t.year, t.month, t.day, t.weekday(), t.isoformat(), f"{t:%Y/%m}", str(t)),
        lambda t: (t.hour, t.microsecond, t.date(), t.replace(minute=0), t.strftime("%H%M%S.%f")),
        lambda t: (t + timedelta(days=1), t - timedelta(hours=1), t - t, t == t, {t: 1}),
        lambda t: (t.days, t.seconds, t.total_seconds()),
        lambda t: t < datetime(2000, 1, 1),
        lambda t: (t.replace(day=1, month=2), t.replace(year=2000)),
        lambda t: t.replace(year=2021),
        lambda t: t.replace(year=t.day - 1),
        lambda t: t.replace(microsecond=999_999, hour=t.month * 2, second=True),
        lambda t: t.replace(hour=5, minute=t.day * 2 - 3),
    ),
    "logs": (
        LOGS,
        lambda s: LOG.match(s).groups(),
        lambda s: (m := LOG.search(s)) and (m.group(1, "when"), m.span(4), m.groupdict()),
    ),
    "from the right": (
        TEXTS,
        lambda s: (s.rsplit(","), s.rsplit(",", 2), s.rsplit("xx", 1), s.rsplit(" ", 0)),
        lambda s: (s.rfind(""), s.rfind("a"), s.rindex(" ")),
        lambda s: s.index(" ", 2),
    ),
    "calls with **": (
        [{"x": 1, "y": 2}, {"y": 1, "x": 2, "count": 3}, {"x": 1}, {"y": 2}, {"y": 1, 2: 3}, [], 1],
        lambda fields: Point(**fields),
        lambda fields: Point(0, **fields),
        lambda fields: Point(x=0, **fields),
        lambda fields: (lambda x, y=(): [x, y])(**fields),
        lambda fields: "{x} {y}".format(**fields),
    ),
    "strict zip": (
        LISTS,
        lambda items: list(zip(items, "abc", strict=True)),
        lambda items: list(zip((each for each in "abc"), items, items, strict=True)),
    ),
    "weeks": (
        MOMENTS,
        lambda t: (t.isocalendar()[1], t.isocalendar().year, t.isocalendar()[:2], *t.isocalendar()),
        lambda t: (t.isocalendar(), str(t.isocalendar())) if t.day == 1 else None,
    ),
    "urls": (
        URLS,
        lambda s: urlsplit(s),
        lambda s: urlparse(s),
        lambda s: (urlsplit(s).hostname, urlparse(s).path, urlparse(s).username),
    ),
    "digests": (
        TEXTS,
        lambda s: (hashlib.md5(s.encode()).hexdigest(), hashlib.sha256(s.encode()).digest()),
        lambda s: hashlib.sha1(s, usedforsecurity=False).hexdigest(),
    ),
    "rows as dicts": (
        [*CSV, "a", "a,b,c,d"],
        lambda s: list(csv.DictReader([s], ["x", "y", "x"])),
        lambda s: list(csv.DictReader([s], fieldnames=("x", "y"), restkey="more", restval="-")),
    ),
    "heaps and running totals": (
        [*LISTS, [5, 1.0, 1, True, 9, 1, 0, 5.0, 7, 3, 3.0]],
        through_a_heap,
        lambda items: (heapq.heappop(items := list(items)), items),
        lambda items: list(itertools.accumulate(items)),
        lambda items: list(itertools.accumulate(items, max)),
        with_factories,
        lambda items: items | {"b": 5, "c": 6},
    ),
    "two numbers": (list(itertools.product(NUMBERS[::2], NUMBERS[1::3])), *ON_TWO_NUMBERS),
}


@pytest.mark.parametrize(
    ("records", "function"),
    [
        pytest.param(records, function, id=f"{subject}-{number}")
        for subject, (records, *functions) in CASES.items()
        for number, function in enumerate(functions)
    ],
)
def test_function_agrees_with_cpython(records, function):
    check_function(function, records)


@pytest.mark.parametrize(
    "read",
    [
        lambda counts: "%(a)s" % counts,
        lambda counts: "%(a)s %(a)y" % counts,  # noqa: F509
        lambda counts: "{a}".format_map(counts),
        lambda counts: "{0[0][a]}".format([counts]),
        lambda counts: "a".translate(counts),
    ],
)
def test_a_defaultdict_keeps_the_keys_that_a_builtin_adds_by_reading_it(read):
    def keys_after(key):
        counts = defaultdict(int)
        counts[key] += 1
        try:
            text = read(counts)
        except ValueError:
            text = None
        return text, list(counts)

    check_function(keys_after, ["a", "b", 97])


def test_extensions_are_split_as_cpython_splits_them():
    function = catching(os.path.splitext)
    native = Native(function)
    paths = ["".join(each) for size in range(7) for each in itertools.product("./é", repeat=size)]
    assert all(compare(function, native, path) for path in [*paths, b"a.b", None])


def test_bytes_are_split_at_white_space_as_cpython_splits_them():
    def function(line):
        return line.split(), line.split(None, 0), line.split(maxsplit=1)

    native = Native(function)
    short = (
        bytes(each) for size in range(6) for each in itertools.product(b" \ta\xa0", repeat=size)
    )
    for line in [*short, *(bytes([97, byte, 98]) for byte in range(256)), b"word " * 500]:
        assert native(line) == function(line)


def with_another(members):
    members.add("another")
    return members


@pytest.mark.parametrize(
    "function",
    [
        lambda pair: list(set(pair[0])),
        lambda pair: list({each for each in pair[1] if each}),
        lambda pair: list(set(pair[0]) - set(pair[1])),
        lambda pair: list(set(pair[0]) - set(pair[1][:1])),
        lambda pair: (list(frozenset(pair[0])), list(set(pair[0]).symmetric_difference(pair[1]))),
        lambda pair: list(with_another(set(pair[0]) - set(pair[1]))),
        lambda pair: list(set(pair[0]).difference(set(pair[1]) if len(pair[0]) % 4 else pair[1])),
    ],
)
def test_a_set_is_read_in_the_order_that_cpython_gives_it(function):
    rng = random.Random(22)
    pools = [
        [str(number) for number in range(300)],
        [number * 8 for number in range(-99, 99)],
        ["", "é", "日本", b"a", "a", None, -1, -2, 2**61, 0.5, 1.0, True, (1, "a"), date.min],
    ]

    def sample(pool):
        return tuple(
            rng.choices(pool, k=rng.choice([0, 2, 4, 5, 6, 19, 20, 400, rng.randrange(130)]))
        )

    native = Native(function)
    records = [(sample(pool), sample(pool)) for pool in pools for _ in range(300)]
    assert sum(compare(function, native, record) for record in records) > 400
