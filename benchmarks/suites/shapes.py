"""Sorting and counting on inputs of awkward shapes, 100 MB of each: mrfast is to lose at none."""

from dataclasses import replace
from random import Random

from benchmarks import inputs
from benchmarks.harness.targets import Speedup
from benchmarks.suites.records import SORT
from benchmarks.suites.words import WORDCOUNT

PEERS = ["duckdb", "polars"]
HOSTS = ["www.example.org", "www.example.com", "static.example.net"]
KANA = [chr(point) for point in range(0x3041, 0x3097)]


def urls(random: Random, count: int) -> list[str]:
    path = "/catalogue/departments/garden/tools/items/"
    return [f"https://{random.choice(HOSTS)}{path}{random.randrange(count)}" for _ in range(count)]


def japanese(random: Random, count: int) -> list[str]:
    words = ["".join(random.choices(KANA, k=random.randint(1, 6))) for _ in range(count // 4 + 1)]
    return [" ".join(random.choices(words, k=8)) for _ in range(count)]


def ascending(random: Random, count: int) -> list[str]:
    return sorted(random.randbytes(25).hex() for _ in range(count))


def descending(random: Random, count: int) -> list[str]:
    return ascending(random, count)[::-1]


def equal(random: Random, count: int) -> list[str]:
    return ascending(random, 1) * count


def megabytes(random: Random, count: int) -> list[str]:
    return [random.randbytes(500_000).hex() for _ in range(count)]


SHAPES = {
    urls: (1_400_000, "URLs with long shared prefixes"),
    japanese: (1_000_000, "lines of kana"),
    ascending: (2_000_000, "lines that are in order"),
    descending: (2_000_000, "lines in reverse order"),
    equal: (2_000_000, "lines that are all the same"),
    megabytes: (100, "lines of 1 MB"),
}

CASES = [
    replace(
        model,
        name=f"{model.name}-{shape.__name__}",
        title=f"{verb} {what}",
        inputs=[inputs.shaped_lines(shape.__name__, count, shape)],
        contenders=[each for each in model.contenders if each.name in ["mrfast", *PEERS]],
        targets=[Speedup(1, PEERS)],
        keeps_engines=True,
    )
    for model, verb in [(SORT, "Sort"), (WORDCOUNT, "Count the words of")]
    for shape, (count, what) in SHAPES.items()
]
