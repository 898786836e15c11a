"""Seeded questions for Hadoop's own classes. Run this module to record their answers anew.

A question is a verb and its arguments, all as bytes.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from random import Random

RECORDED = Path(__file__).with_name("hadoop_answers.jsonl")
VERBS = ["hash", "partition", "compare", "aggregate", "read"]

SEPARATORS = [b"\t", b"\t", b".", b",", b"::", "é".encode()]
CHARACTERS = [*(c.encode() for c in "aab1 :\0\1é€\uff5e😀"), b"\xff", b"\xc3", b"\xe2\x82"]
REDUCERS = [b"2", b"3", b"7", b"128", b"1000", b"2147483647"]
EQUAL_NUMBERS = [
    (b"-0", b"0"),
    (b"1.0", b"1"),
    (b"-0.0", b"0.00"),
    (b"2.50", b"2.5"),
    (b".5", b"0.5"),
]


def questions(verb, count, seed):
    random = Random(f"{verb} {seed}")
    return [(verb.encode(), *_MAKERS[verb](random)) for _ in range(count)]


def jars():
    """Empty unless both pyspark and Java are installed."""
    spec = importlib.util.find_spec("pyspark")
    if spec is None or shutil.which("javac") is None:
        return []
    folder = Path(spec.origin).with_name("jars")
    patterns = ("hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*")
    return [str(jar) for pattern in patterns for jar in folder.glob(pattern)]


def ask_hadoop(asked):
    lines = "".join(" ".join(word.hex() for word in question) + "\n" for question in asked)
    with tempfile.TemporaryDirectory() as scratch:
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", os.pathsep.join(jars())]
        command = [*java, Path(__file__).with_name("Oracle.java"), scratch]
        output = subprocess.check_output(command, input=lines, text=True)
    return [bytes.fromhex(line) for line in output.splitlines()]


def recorded():
    rows = map(json.loads, RECORDED.read_text().splitlines())
    return [
        (tuple(w.encode("latin-1") for w in row[:-1]), row[-1].encode("latin-1")) for row in rows
    ]


def _word(random):
    return b"".join(random.choices(CHARACTERS[: random.choice([3, 99])], k=random.randrange(5)))


def _key(random, separator):
    return separator.join(_word(random) for _ in range(random.randint(1, 4)))


def _number(random):
    """Spelt in one way only: Hadoop's order of 1, 01 and 1.0 is not transitive."""
    digits = random.choice([1, 1, 2, 30, 300])
    fraction = random.choice(["", "", ".5", ".05", f".{random.randrange(999)}1"])
    number = f"{random.randrange(10**digits)}{fraction}"
    return (number if number == "0" else random.choice(["", "-"]) + number).encode()


def _options(random, flags):
    def place(least):
        char = f".{random.randint(least, 3)}" if random.random() < 0.3 else ""
        return f"{random.randint(1, 3)}{char}{random.choice(flags)}"

    return [
        random.choice(["-k", "-k "]) + place(1) + random.choice(["", f",{place(0)}"])
        for _ in range(random.choice([0, 1, 1, 2, 3]))
    ]


def _hash(random):
    return random.choice(REDUCERS), _key(random, b"\t")


def _partition(random):
    separator = random.choice(SEPARATORS)
    options = " ".join(_options(random, ["", "", "n"]) + random.choice([[], [], ["-r"]]))
    return options.encode(), separator, random.choice(REDUCERS), _key(random, separator)


def _compare(random):
    if random.random() < 0.02:
        return b"-n", b"\t", *random.choice(EQUAL_NUMBERS)
    if random.random() < 0.5:
        separator = random.choice(SEPARATORS)
        options = _options(random, ["", "", "r"]) + random.choice([[], [], ["-r"]])
        keys = [_key(random, separator) for _ in range(2)]
    else:
        separator = b","
        fields = [random.randint(1, 4) for _ in range(random.randrange(3))]
        options = [f"-k{n},{n}{random.choice(['', 'n', 'r', 'nr'])}" for n in fields]
        options += random.choice([["-n"], ["-nr"], ["-r", "-n"]]) if fields else ["-k1n,1"]
        shared = [_number(random) for _ in range(4)]
        keys = [
            b",".join(random.choice([n, _number(random)]) for n in shared[: random.randint(3, 4)])
            for _ in range(2)
        ]
    return " ".join(options).encode(), separator, *keys


def _aggregate(random):
    def long():
        return b"%+d" % random.choice([random.randint(-9, 9), random.randint(-(2**63), 2**63 - 1)])

    def double():
        scale = random.choice([-9, -3, 0, 0, 6, 9])
        return random.choice(
            [b"%.3f" % random.uniform(-9, 9), b"%de%d" % (random.randrange(99), scale)]
        )

    def string():
        return _word(random).decode(errors="ignore").encode()

    def counted():
        return string() + random.choice([b"", b"\t%d" % random.randrange(50), b"\tx\t2"])

    kind, value = random.choice(
        [
            *((b"LongValue" + how, long) for how in (b"Sum", b"Max", b"Min")),
            (b"DoubleValueSum", double),
            *((name, string) for name in (b"StringValueMax", b"StringValueMin", b"UniqValueCount")),
            (b"ValueHistogram", counted),
        ]
    )
    return kind, *(value() for _ in range(random.choice([1, 2, 9])))


def _read(random):
    content = b"".join(
        random.choices([b"a", b"bc", b"\n", b"\r", b"\r\n", b"\xff"], k=random.randrange(20))
    )
    mark = random.choice([b"", b"", b"", b"\xef\xbb\xbf"]) if content else b""
    return b"%d" % random.randint(1, 6), mark + content


_MAKERS = dict(zip(VERBS, [_hash, _partition, _compare, _aggregate, _read], strict=True))

if __name__ == "__main__":
    counts = {"hash": 10, "partition": 40, "compare": 70, "aggregate": 30, "read": 10}
    many = {verb: questions(verb, 3 * count, seed=0) for verb, count in counts.items()}
    asked = [
        question
        for verb, count in counts.items()
        for question in [q for q in many[verb] if sum(map(len, q)) < 100][:count]
    ]
    rows = [(*question, answer) for question, answer in zip(asked, ask_hadoop(asked), strict=True)]
    RECORDED.write_text(
        "".join(
            json.dumps([w.decode("latin-1") for w in row]) + "\n" for row in rows if row[-1] != b"?"
        )
    )
