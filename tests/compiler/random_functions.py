"""Writes random Python functions, and awkward records for them, from a seed.

A template has holes, such as <int>, for expressions of a type. A few holes get the wrong type, and
many statements sit in a `try`, so that errors are compared as well as values.
"""

import math
import random
import re
import textwrap
from datetime import UTC, date, datetime

HEADER = """
import csv, functools, heapq, itertools, json, math, operator, re
from collections import Counter, defaultdict, namedtuple
from datetime import date, datetime, timedelta

Row = namedtuple("Row", "name count")
STOP, RATES, NESTED = {"a", "été", ""}, {"a": 1, "b": -2, "12": 0}, {"a": [1, 2], "": []}
WORD = re.compile(r"(\\w)(\\w*)")

def clamp(n, low=-3, *, high=9):
    return low if n < low else high if n > high else n

def parsed(text):
    try:
        return int(text)
    except ValueError:
        return None

def numbers_in(texts):
    for text in texts:
        try:
            yield int(text)
        except ValueError:
            yield -1

def evens(numbers):
    for n in numbers:
        if n % 2:
            continue
        yield n
        if n > 5:
            yield from (n, -n)
"""

VARIABLES = {
    "int": ["i", "j"],
    "float": ["x"],
    "str": ["s", "t"],
    "ints": ["ns", "ms"],
    "strs": ["ws"],
    "dict": ["d"],
    "set": ["u"],
    "time": ["when"],
    "any": ["a"],
}


def _choices(text):
    return [choice.strip() for choice in re.split(r"\n| ; ", text.strip())]


LEAVES = {
    "int": _choices("0 ; 1 ; 2 ; -1 ; 3 ; 7 ; True ; 2**62"),
    "small": _choices("0 ; 1 ; 2 ; -1 ; -2 ; 3 ; i % 4 ; j % 5 - 2"),
    "float": _choices("0.0 ; 0.1 ; -2.5 ; 1e16 ; 1.0"),
    "str": _choices("'' ; ',' ; ' ' ; 'a' ; 'é' ; 'ab' ; '12'"),
    "bool": _choices("True ; False ; i ; s ; ns ; a"),
    "ints": _choices("[] ; [1, 2, 3] ; [i, j]"),
    "strs": _choices("[s, t] ; s.split()"),
    "dict": _choices("{} ; {s: i, 'a': j}"),
    "set": _choices("set() ; {i, j, 8}"),
    "time": _choices("datetime(2020, 2, 29, 23) ; date(1999, 12, 31)"),
    "each": _choices("ns ; ms ; range(i % 5) ; (i, j)"),
    "any": _choices("None ; i ; s ; x ; ns ; (i, s)"),
}

TEMPLATES = {
    "int": _choices("""
        <int> + <int> ; <int> - <int> ; <int> * <int> ; <int> // <int> ; <int> % <int> ; -<int>
        <int> & <int> ; <int> | <int> ; <int> ^ <int> ; <int> >> <small> ; <int> << <small>
        <small> ** <small> ; ~<int> ; abs(<int>) ; int(<str>) ; int(<float>) ; round(<float>)
        len(<str>) ; len(<ints>) ; len(<dict>) ; len(<set>) ; <ints>[<small>] ; <dict>[<str>]
        min(<int>, <int>) ; max(<each>) ; min(<each>, default=<int>) ; max(<each>, key=abs)
        sum(<each>) ; sum(<each>, <int>) ; <str>.find(<str>) ; <str>.rfind(<str>, <small>)
        <str>.count(<str>) ; <str>.index(<str>) ; <ints>.count(<int>) ; <ints>.index(<int>)
        <dict>.get(<str>, <int>) ; RATES.get(<str>, 5) ; ord(<str>[0]) ; math.floor(<float>)
        clamp(<int>) ; clamp(<int>, high=<int>) ; parsed(<str>) or 0 ; ns.pop() ; ms.pop(<small>)
        next(iter(<each>), <int>) ; functools.reduce(lambda i, j: <int>, <each>, <int>)
        (lambda i, j=<int>: <int>)(<int>) ; Row(<str>, <int>).count ; <time>.day ; <time>.weekday()
        (<time> - <time>).days ; d.setdefault(<str>, <int>) ; d.pop(<str>, 0)
        round(<int>, <small>)
    """),
    "float": _choices("""
        <float> + <float> ; <float> - <int> ; <float> * <float> ; <int> / <int> ; <float> / <float>
        <float> // <float> ; <float> % <float> ; <float> ** 2 ; -<float> ; abs(<float>)
        float(<str>) ; float(<int>) ; round(<float>, <small>) ; math.sqrt(<float>)
        math.log(<float>) ; max(<float>, <int>) ; min(<float>, <float>) ; sum([<float>, <int>, x])
        sum(<float> for i in <each>) ; sum([0.1, <float>, 0.2, <float>], <float>)
        (<time> - <time>).total_seconds() ; math.fsum(<each>)
    """),
    "str": _choices("""
        <str> + <str> ; <str> * <small> ; <str>[<small>] ; <str>[<small>:] ; <str>[<small>:<small>]
        <str>[::-1] ; <str>.strip() ; <str>.lstrip(<str>) ; <str>.rstrip(<str>) ; <str>.lower()
        <str>.upper() ; <str>.title() ; <str>.capitalize() ; <str>.casefold() ; <str>.zfill(4)
        <str>.replace(<str>, <str>) ; <str>.removeprefix(<str>) ; <str>.join(<strs>)
        <str>.join(str(i) for i in <each>) ; <strs>[<small>] ; str(<any>) ; repr(<any>)
        f'{i}:{s!r:>6}|{x:.2f}' ; f'{a}{j:03d}{t:^5}' ; f'{x:{j % 9}.1f}' ; f'{when:%d/%m}'
        '%s-%5d' % (<any>, <int>) ; '%.1f|%-3s|%r' % (<float>, <str>, <any>) ; '%s' % <any>
        '{} {k:>4}'.format(<any>, k=<int>) ; format(<float>, '+8.3f') ; format(<int>, ',')
        json.dumps(<any>) ; re.sub(r'\\s+|a', '_', <str>) ; WORD.sub(r'\\2\\1', <str>)
        WORD.sub(lambda m: m[1] + <str>, <str>) ; WORD.search(<str>).group(2) ; chr(<int> % 999)
        <str>.partition(<str>)[<small>] ; max(<strs>, key=len) ; min(<strs>) ; max(d, key=d.get)
        re.sub('[%s]' % re.escape('.,'), '', <str>) ; re.sub(re.escape(<str>), '-', <str>)
        <time>.isoformat() ; <time>.strftime('%Y %b %j') ; <str>.encode().decode()
    """),
    "bool": _choices("""
        <int> < <int> ; <int> == <float> ; <float> >= <int> ; <int> <= <int> < <int> ; <str> < <str>
        <any> == <any> ; <any> != <any> ; <any> < <any> ; <ints> <= <ints> ; <time> > <time>
        not <any> ; <bool> and <bool> ; <bool> or <bool> ; <any> is None ; <any> is not None
        <str> in <str> ; <int> in <each> ; <str> not in <dict> ; <str> in STOP ; <any> in <set>
        <any> in (1, 'a', None) ; <str>.startswith(<str>) ; <str>.endswith(('a', <str>))
        <str>.isdigit() ; <str>.isalpha() ; <str>.islower() ; <str>.isspace() ; bool(<any>)
        any(<bool> for i in <each>) ; all(<each>) ; isinstance(<any>, (int, list))
        type(<any>) is int ; type(<any>) != tuple ; type(<any>) in (str, float, date)
        isinstance(<any>, str | None) ; bool(WORD.match(<str>)) ; <set> <= <set> ; <dict> == <dict>
    """),
    "ints": _choices("""
        [<int>, <int>] ; list(<each>) ; [<int> for i in <each>] ; [j for j in <each> if <bool>]
        [<int> for i in <each> for j in <each>] ; [*<each>, <int>] ; <ints> + <ints> ; <ints> * 2
        <ints>[<small>:] ; <ints>[:<small>] ; <ints>[::-1] ; <ints>[::2] ; <ints>.copy()
        sorted(<each>) ; sorted(<each>, key=lambda i: <any>, reverse=<bool>) ; sorted(<set>)
        heapq.nlargest(2, <each>) ; NESTED.get(<str>, <ints>)
        [i + j for i, j in zip(<each>, <ints>)] ; [i * j for i, j in enumerate(<each>, <small>)]
    """),
    "each": _choices("""
        <ints> ; <ints> ; <ints> ; tuple(<each>) ; range(<small>, <small>) ; range(5, <small>, -2)
        (<int> for i in <each>) ; (i for i in <each> if <bool>) ; map(len, <strs>) ; evens(<each>)
        map(lambda j: <int>, <each>) ; filter(None, <each>) ; filter(lambda i: <bool>, <each>)
        reversed(<ints>) ; iter(<ints>) ; <dict>.values() ; <set> ; <str>.encode()
        (i - j for i, j in zip(<ints>, <each>)) ; map(operator.sub, <each>, <ints>)
        itertools.takewhile(lambda i: <bool>, <each>) ; itertools.dropwhile(bool, <each>)
        itertools.repeat(<int>, <small>)
        itertools.starmap(operator.sub, itertools.pairwise(<each>))
        numbers_in(<strs>) ; itertools.chain(<each>, <each>) ; itertools.islice(<each>, <small>)
    """),
    "strs": _choices("""
        <str>.split() ; <str>.split(<str>) ; <str>.split(',', <small>) ; <str>.rsplit(None, <small>)
        list(<str>) ; [<str> for s in <strs>] ; [t for t in <strs> if <bool>] ; sorted(<strs>)
        list(<dict>) ; <strs>[<small>:] ; re.findall(r'[a-z]+|\\d', <str>) ; re.split(r'\\W', <str>)
        next(csv.reader([<str>])) ; list(map(str.strip, <strs>)) ; list(set(<strs>))
    """),
    "dict": _choices("""
        {<str>: <int>, <str>: <int>} ; {s: <int> for s in <strs>} ; dict(zip(<strs>, <each>))
        Counter(<strs>) ; Counter(s for s in <str>) ; defaultdict(int) ; {**<dict>, 'a': <int>}
        dict(<dict>) ; <dict>.copy() ; {s: i for s, i in <dict>.items() if <bool>} ; <dict> | <dict>
    """),
    "set": _choices("""
        set(<each>) ; {<int>, <int>} ; {<int> for i in <each>} ; <set> | <set> ; <set> & <set>
        <set> - <set> ; <set>.union(<ints>) ; {1, 9, 17, 25}
    """),
    "time": _choices("""
        <time> + timedelta(days=<small>) ; <time> - timedelta(hours=<int>) ; <time>.date()
        date(2020, <small>, 28) ; datetime.strptime(<str>, '%Y-%m-%d') ; date.fromisoformat(<str>)
    """),
    "any": _choices("""
        <int> ; <float> ; <str> ; <bool> ; <ints> ; <strs> ; <dict> ; <time> ; (<any>, <any>)
        [<any>, <any>] ; {<any>: <any>} ; Row(<any>, <any>) ; json.loads(<str>) ; <any> + <any>
        json.loads(<str>)['a'] ; <any>[<small>] ; list(<dict>.items()) ; divmod(<int>, <int>)
        <any>.count ; <any>.name ; sorted(<dict>.items(), key=operator.itemgetter(1))
    """),
}

STATEMENTS = _choices("""
    i = <int> ; j = <int> ; x = <float> ; s = <str>[:40] ; t = <str>[:40] ; ns = <ints>[:9]
    ms = ns ; ws = <strs>[:9] ; d = <dict> ; u = <set> ; when = <time> ; a = <any> ; a = <any>
    i += <int> ; j -= <int> ; x *= <float> ; s += <str>[:3] ; ms += <ints>[:2] ; u |= <set>
    i, j = j, <int> ; s, t = t, s ; i, j = <each> ; s, *ws = <strs> ; (i, s), a = (j, t), (i, s)
    ns.append(<int>) ; ms.insert(<small>, <int>) ; ns.extend(<ints>[:2]) ; ms.remove(<int>)
    ns.sort(key=ns.count) ; ns.sort() ; ms.sort(key=lambda i: <int>) ; ws.reverse()
    ns[<small>] = <int> ; del ms[<small>]
    ns[<small>] += <int> ; d[<str>] = <int> ; d[<str>] += 1 ; del d[<str>] ; d.update(<dict>)
    u.add(<int>) ; u.discard(<int>) ; u.update(<each>) ; assert <bool> ; <any> ; late = <int>
    log.append(late) ; log.append(<any>) ; log.append(<any>) ; log.append(<any>) ; log.append(<set>)
""")

# <body> is some statements, and <loop> is some that may also break or continue.
COMPOUND = [
    "if <bool>:\n<body>",
    "if <bool>:\n<body>\nelif <bool>:\n<body>\nelse:\n<body>",
    "if (j := <int>) > 1:\n<body>",
    "for i in <each>:\n    <tick>\n<loop>",
    "for j in <each>:\n    <tick>\n<loop>\nelse:\n<body>",
    "for j, t in enumerate(<strs>):\n    <tick>\n<loop>",
    "for s, i in <dict>.items():\n    <tick>\n<loop>",
    "while <bool>:\n    <tick>\n<loop>",
    "while True:\n    <tick>\n<loop>",
    "try:\n<body>\nexcept (ValueError, IndexError):\n<body>",
    "try:\n<body>\nexcept LookupError as error:\n<body>\nexcept:\n<body>\nelse:\n<body>",
    "try:\n<body>\nfinally:\n    log.append(<any>)",
    "match <any>:\n  case 1 | 'a':\n<body>\n  case None:\n<body>\n  case a if <bool>:\n<body>",
    "match <any>:\n  case [a, 1] | [a]:\n<body>\n  case (_, *_, a):\n<body>",
    "def inner<n>(j):\n    nonlocal i, s\n    i, s = <int>, <str>[:9]\n    return <int>\n"
    "log.append((i, inner<n>(<int>), i))",
    "def each<n>(i):\n    yield <int>\n    for j in <each>:\n        try:\n"
    "            i = <int>\n        except ValueError:\n            return\n"
    "        finally:\n            log.append(j)\n        yield i\n"
    "for j in each<n>(<int>):\n    <tick>\n<loop>",
    "lazy<n> = (<int> for j in <each>)\n<statement>\nlog.append(list(lazy<n>))",
    "it<n> = iter(<ints>)\nfor i in it<n>:\n    <tick>\n    j = next(it<n>, j)\n<loop>",
]
_EXITS = ["return log, <any>", "raise ValueError(<str>)", "raise KeyError"]
_TICK = "if (fuel := fuel - 1) < 0: break"
_ERRORS = "ZeroDivisionError KeyError IndexError ValueError TypeError AttributeError Exception"


_STARTS = {
    "i": "record[0]",
    "j": "record[1]",
    "x": "record[2]",
    "s": "record[3]",
    "t": "record[4]",
    "ns": "list(record[5])",
    "ms": "[record[1], 4]",
    "ws": "record[4].split()",
    "d": "{record[3]: 1, 'b': 2}",
    "u": "{3, record[1]}",
    "when": "date(2020, 2, 29)",
    "a": "None",
    "log": "[]",
    "fuel": "12",
}


class Writer:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._names = 0

    def source(self):
        """A module that defines `function(record)`."""
        body = "\n".join(self._guarded(self._statement(2, False)) for _ in range(4))
        starts = [f"{name} = {value}" for name, value in _STARTS.items()]
        starts += ["when, a = record[6:]", "if i: late = 0"]
        function = "\n".join([*starts, body, f"return {', '.join(_STARTS)}"])
        return f"def function(record):\n{textwrap.indent(function, '    ')}\n"

    def partition_source(self):
        """Defines `function(records)`, a loop that may well keep something between records.

        Each variable is set before the loop, or inside it, or is a global.
        """
        rng, before, inside = self._random, [], []
        module = ["record = (1, 2, 0.5, 'a b', 'b', (4, 5), date(2020, 1, 2), None)"]
        for name, value in _STARTS.items():
            place = rng.choice([before, module, inside, inside])
            if place is module:
                module.append(f"{name.upper()} = {value}")
                value, place = name.upper(), rng.choice([before, inside])
            place.append(f"{name} = {value}")
        before = [line.replace("record", repr((1, 2, 0.5, "a b", "b", (4, 5)))) for line in before]
        statement = self._statement(1, True).replace("return log, ", "yield ")
        if rng.random() < 0.3:
            statement = f"if record[1] == 3:\n    print()\n{textwrap.indent(statement, '    ')}"
        shown = ", ".join(rng.sample(list(_STARTS), 4))
        loop = "\n".join([*inside, self._guarded(statement), f"yield str(({shown}))"])
        body = "\n".join([*before, "for record in records:", textwrap.indent(loop, "    ")])
        return "\n".join([*module, "def function(records):", textwrap.indent(body, "    ")])

    def _guarded(self, statement):
        handlers = (f"except {name}: log.append('{name}')" for name in _ERRORS.split())
        return "\n".join(["try:", textwrap.indent(statement, "    "), *handlers])

    def _statement(self, depth, in_loop):
        rng = self._random
        if depth and rng.random() < 0.5:
            self._names += 1
            template = rng.choice(COMPOUND).replace("<n>", str(self._names))
        elif rng.random() < (0.3 if in_loop else 0.04):
            template = "if <bool>: " + rng.choice(_EXITS + ["break", "continue"] * 4 * in_loop)
        else:
            template = rng.choice(STATEMENTS)

        def filled(hole):
            if hole[1] in ("body", "loop"):
                may_break = in_loop or hole[1] == "loop"
                lines = [self._statement(depth - 1, may_break) for _ in range(rng.randint(1, 2))]
                return textwrap.indent("\n".join(lines), "    ")
            if hole[1] == "statement":
                return self._statement(0, in_loop)
            return _TICK if hole[1] == "tick" else self._expression(hole[1], rng.randint(1, 2))

        return re.sub(r"<(\w+)>", filled, template)

    def _expression(self, kind, depth):
        rng = self._random
        if kind != "small" and rng.random() < 0.02:
            kind = rng.choice(["any", "float", "str"])
        if not depth or kind not in TEMPLATES or rng.random() < 0.15:
            return f"({rng.choice(VARIABLES.get(kind, []) * 5 + LEAVES[kind])})"
        template = rng.choice(TEMPLATES[kind])
        if kind != "each" and rng.random() < 0.08:
            template = rng.choice(["<_> if <bool> else <_>", "<_> or <_>"]).replace("_", kind)
        filled = re.sub(r"<(\w+)>", lambda hole: self._expression(hole[1], depth - 1), template)
        return f"({filled})"


def defined(source):
    namespace = {"__name__": "random_function"}
    exec(HEADER + source, namespace)
    return namespace["function"]


_INTS = [0, 0, 1, 1, 2, 3, -1, -7, 4, 8, 10, 255, True, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.0, 0.1, 0.5, 2.5, 2.675, -7.5, 1e16, 1e-7, 3.0, 1e308, math.inf, math.nan]
_TEXTS = ["", "a", "a", "ab a,b", " a,,é ", "12", "-3", " 4 ", "1.5", "1_0", "été", "Straße İ ΑΣ"]
_TEXTS += [
    "日本 語",
    "b\x1ca\u00a0c",
    '{"a": [1, 2.0]}',
    '"a,b",c',
    "2020-02-29",
    "it's",
    "²",
    "😀a",
]
_TIMES = [date(2020, 2, 29), date(1, 1, 1), datetime(2021, 1, 3, 4, 5, 6, 7)]
_TIMES += [datetime(1969, 12, 31), datetime(2024, 3, 1, tzinfo=UTC)]


def random_records(seed, count):
    rng = random.Random(seed)
    pick = rng.choice
    return [
        (
            *(pick(_INTS), pick(_INTS[:11]), pick(_FLOATS), pick(_TEXTS), pick(_TEXTS)),
            tuple(rng.choices(_INTS[:13], k=pick([0, 1, 2, 2, 3, 6]))),
            pick(_TIMES),
            pick([None, b"a", (1, "a"), pick(_INTS), pick(_FLOATS), pick(_TEXTS)]),
        )
        for _ in range(count)
    ]
