"""Every place where a user's function runs gives the same result, compiled or not."""

import csv
import itertools
import math
import random
import re
from collections import Counter, defaultdict, namedtuple
from datetime import date, datetime, timedelta
from operator import add, itemgetter
from pathlib import Path

import pytest

import mrfast
from mrfast import parallelize
from mrfast.context import Tuning
from tests.compiler.support import check, outcome, total

Sale = namedtuple("Sale", "city day amount")

_random = random.Random(7)
LINES = [
    f"{_random.choice(['Oslo', 'Lima', 'Århus', '東京'])},2024-01-{_random.randint(1, 28):02},"
    + _random.choice([str(_random.randint(-5, 500))] * 30 + ["1_000", "9" * 25])
    for _ in range(600)
]


def parse(line):
    city, day, amount = line.split(",")
    return Sale(city, date.fromisoformat(day), int(amount))


def as_generator(lines):
    wanted = {"Oslo", "東京"}
    for line in lines:
        if (fields := line.split(","))[0] not in wanted:
            continue
        yield fields[0], int(fields[2])


def as_list(lines):
    found = []
    for line in lines:
        found.append(line.upper())
        found.extend(line.split(",")[:2])
    return found


def append(items, item):
    items.append(item)
    return items


def some_fields(line):
    """Each way to return the items of a flat_map."""
    city, day, amount = fields = line.split(",")
    try:
        if int(amount) % 5 == 0:
            return [(city, 1), (day, 2)]
        if int(amount) % 5 == 1:
            return (part.upper() for part in fields)
        return [100 // (int(amount) % 5 - 2)]
    except ZeroDivisionError:
        return [] if city == "Oslo" else city


JOBS = {
    "returned items": lambda d: d.flat_map(some_fields).collect(),
    "map": lambda d: d.map(parse).collect(),
    "chain": lambda d: d.flat_map(lambda s: s.split(",")).filter(str.isalpha).map(len).collect(),
    "column kernels": lambda d: (
        d.map(str.lower).filter(lambda s: "o" in s).flat_map(str.split).count()
    ),
    "pattern filter": lambda d: d.filter(re.compile(r"Lima,.*-1\d").search).collect(),
    "values": lambda d: d.key_by(len).map_values(parse).flat_map_values(lambda s: s[:2]).collect(),
    "sum": lambda d: d.map(parse).map(lambda s: (s.day, s.amount)).reduce_by_key(add).collect(),
    "mean": lambda d: (
        d.map(parse)
        .map(lambda s: ((s.city, s.day.weekday() < 5), (s.amount, 1)))
        .reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1]))
        .map_values(lambda state: round(state[0] / state[1], 2))
        .collect()
    ),
    "pick": lambda d: (
        d.map(parse)
        .key_by(itemgetter(0))
        .reduce_by_key(lambda a, b: a if a.amount > b.amount else b)
        .collect()
    ),
    "growing state": lambda d: (
        d.map(lambda s: (s[0], s)).aggregate_by_key([], append, add).collect()
    ),
    "set state": lambda d: (
        d.map(lambda s: (s[0], {len(s)})).reduce_by_key(lambda a, b: a | b).collect()
    ),
    "fold": lambda d: (
        d.map(lambda s: (len(s), 0.1)).fold_by_key(1, lambda a, b: a * 0.5 + b).collect()
    ),
    "reduce": lambda d: d.map(parse).map(itemgetter(2)).reduce(lambda a, b: max(a, b) % 999),
    "aggregate": lambda d: d.aggregate(
        (0, ""),
        lambda s, x: (
            s[0] + 1,
            (s[1] + x)[-(200 if s[0] % 90 else 400) :] * (1 if s[0] % 90 else 2),
        ),
        max,
    ),
    "top": lambda d: d.map(parse).top(5, key=lambda s: (s.day, len(s.city))),
    "min": lambda d: d.map(parse).min(key=lambda s: s.day.weekday()),
    "max of equals": lambda d: d.map(lambda s: (1, 1.0, True, 0)[len(s) % 4]).max(),
    "partition function": lambda d: (
        d.key_by(lambda s: s[:4]).partition_by(3, lambda k: len(k.encode()) - 9).collect()
    ),
    "sort": lambda d: d.map(parse).sort(lambda s: (mrfast.desc(s.day), s.city)).collect(),
    "reverse sort": lambda d: d.sort(lambda s: s[::-1], reverse=True).collect(),
    "groups": lambda d: (
        d.map(parse)
        .group_by(itemgetter(0))
        .map_values(lambda v: (len(v), sorted(s.amount for s in v)[:3]))
        .collect()
    ),
    "sorted groups": lambda d: (
        d.key_by(len).group_by_key(sort_by=lambda s: s[-2:]).map_values(list).collect()
    ),
    "cogroup": lambda d: (
        d.key_by(len)
        .cogroup(d.key_by(lambda s: len(s) + 1))
        .map(lambda p: (p[0], len(p[1][0]), list(p[1][1])[:1]))
        .collect()
    ),
    "join": lambda d: (
        d.key_by(lambda s: s[0])
        .join(parallelize([("O", 1), ("O", 2), ("x", 3)]), "outer")
        .map(lambda p: f"{p[0]} {p[1]}")
        .collect()
    ),
    "cache": lambda d: d.map(parse).cache().filter(lambda s: s.amount % 2).map(str).collect(),
    "union": lambda d: (
        d.union(d.map(str.upper)).coalesce(1).map(lambda s: s[:3]).distinct().collect()
    ),
    "range": lambda d: (
        parallelize(range(2**63 - 50, 2**63 + 50, 3), 3).map(lambda n: n // 7).collect()
    ),
    "partition generator": lambda d: d.map_partitions(as_generator).reduce_by_key(add).collect(),
    "partition list": lambda d: d.map_partitions(as_list).filter(lambda s: s < "a").collect(),
    "partition comprehension": lambda d: d.map_partitions(lambda it: [s[:2] for s in it]).collect(),
    "partition csv": lambda d: d.map_partitions(csv.reader).map(lambda r: float(r[2])).collect(),
    "header": lambda d: (
        d.map_partitions_with_index(lambda n, it: itertools.islice(it, 1, None) if n == 0 else it)
        .map(parse)
        .collect()
    ),
    "between interpreted": lambda d: (
        d.map(lambda s: f"{hash(1)},{s}"[2:])
        .map(parse)
        .map(lambda s: (s.city, s.amount))
        .reduce_by_key(max)
        .collect()
    ),
    "before interpreted": lambda d: (
        d.flat_map(lambda s: s.split(",")).map(lambda s: hash(len(s))).take(70)
    ),
    "error": lambda d: (
        d.map(parse).map(lambda s: 1 / (s.amount - 7)).map(lambda n: [n][int(n < 0)]).collect()
    ),
    "bad key": lambda d: (
        d.map(lambda s: ({s: 1} if "-28" in s else s, 1)).reduce_by_key(add).collect()
    ),
    "no pair": lambda d: d.map(lambda s: s.split(",")[: 2 + ("-28" in s)]).group_by_key().count(),
}


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    path.write_text("\n".join(LINES), encoding="utf-8")
    return path


@pytest.mark.parametrize("name", JOBS)
def test_dataset(name, sales):
    fails = name in ("error", "bad key", "no pair")
    report = check(lambda: JOBS[name](mrfast.read_text(sales, partitions=3)), native=not fails)
    if not fails:
        assert total(report, "native_records") > total(report, "interpreted_records") / 2


@pytest.mark.parametrize("writer", ["write_text", "write_json"])
def test_output_bytes(writer, sales, tmp_path):
    def job():
        records = mrfast.read_text(sales).map(parse)
        shapes = records.flat_map(lambda s: [s, s[:2], (s.amount / 7, [s.city]), {"k": None}])
        getattr(shapes, writer)(tmp_path / "out", overwrite=True)
        lines = mrfast.last_report().stages[-1].metrics.records_out
        return lines, [part.read_bytes() for part in sorted(Path(tmp_path / "out").iterdir())]

    check(job, forced_exits=(1, 5))


@pytest.mark.parametrize("odd", [math.nan, "a", None, 2**70, (1,)])
@pytest.mark.parametrize("place", [0, 150])
def test_picking_among_values_that_have_no_order(odd, place):
    numbers = [number * 37 % 101 for number in range(200)]
    numbers.insert(place, odd)
    for pick in (lambda d: d.max(), lambda d: d.min(key=lambda n: n), lambda d: d.top(3)):

        def job(pick=pick):
            return pick(parallelize(numbers, 1).map(lambda n: n))

        assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_output_folders(sales, tmp_path):
    def job():
        records = mrfast.read_text(sales).map(parse)
        records.write_text(tmp_path / "out", partition_by=lambda s: s.city, overwrite=True)
        files = sorted(path for path in tmp_path.glob("out/*/*") if path.is_file())
        assert len({path.parent for path in files}) == 4
        return [(path, path.read_bytes()) for path in files]

    check(job)


class ByCity(mrfast.Job):
    def mapper(self, path, line):
        yield tuple(line.split(",")[:2]), 1

    def partition_key(self, key):
        return key[0].lower()

    def reducer(self, key, ones):
        yield key, len(list(ones))


def test_a_jobs_partition_key(sales):
    check(lambda: ByCity().apply(mrfast.read_text(sales, partitions=3).key_by(len)).collect())


class Totals(mrfast.Job):
    least = 0

    def mapper_init(self):
        self.ignored = {"Lima"}

    def mapper(self, path, line):
        city, day, amount = line.split(",")
        self.increment_counter("cities", city)
        self.increment_counter("lines", "read")
        if city not in self.ignored and int(amount) >= self.least:
            yield (city, day[-1]), int(amount)
            yield "all", 1

    def combiner(self, key, amounts):
        yield key, sum(amount for amount in amounts)

    def reducer(self, key, amounts):
        best = 0
        for amount in amounts:
            best = max(best, amount)
        yield key, best


class Skipping(mrfast.Job):
    skip_bad_records = 1000

    def mapper(self, path, line):
        fields = line.split(",")
        yield fields[0], fields
        fields.append(10 // (int(fields[2]) % 9))
        yield fields[1], fields

    def sort_value(self, fields):
        return mrfast.desc(fields[2])


def test_job(sales):
    report = check(lambda: Totals(least=3).apply(sales).collect())
    assert report.counters["lines"] == {"read": len(LINES)}
    assert "[python]" not in Totals().apply(sales).explain()


def test_skipped_records_leave_no_output(sales):
    def job():
        return Skipping().apply(sales).collect(), list(mrfast.last_report().skipped)

    assert check(job).counters["mrfast"]["skipped_records"] > 20


def test_accumulator():
    def job():
        odd = mrfast.Accumulator(0, 0, add)
        parallelize(range(100), 2).foreach(lambda n: odd.add(n) if n % 2 else None)
        return odd.value

    check(job)
    assert outcome(job)[0] == "2500"


def test_a_quoted_line_break_in_a_partition_of_csv():
    lines = ["a,b", '"c', 'd",e', "f,g"]
    report = check(lambda: parallelize(lines, 1).map_partitions(csv.reader).collect())
    assert total(report, "interpreted_records") == 3


def counted_words(line):
    mrfast.increment_counter("seen", "lines")
    for word in line.split(","):
        yield word
        mrfast.increment_counter("seen", "words")


def counted_range(line):
    mrfast.increment_counter("seen", "lines")
    return range(200 * len(line))


def counted_list(lines):
    found = []
    for line in lines:
        mrfast.increment_counter("seen", "lines")
        found.append(line.upper())
    return found


@pytest.mark.parametrize(
    "step",
    [
        lambda d: d.flat_map(counted_words),
        lambda d: d.flat_map(counted_range),
        lambda d: d.map_partitions(counted_list),
    ],
)
def test_counters_when_the_reader_stops_early(step, sales):
    lines = mrfast.read_text(sales)
    assert check(lambda: step(lines).take(2), native=False).counters["seen"]
    check(lambda: step(lines).count())


def test_a_function_that_fills_a_list_meets_its_errors_first(tmp_path):
    def numbers(lines):
        found = []
        for line in lines:
            found.append(int(line))
        return found

    path = tmp_path / "numbers"
    path.write_text("1\n2\n0\n3\nfour\n")
    for job in (
        lambda: mrfast.read_text(path).map_partitions(numbers).map(lambda n: 1 / n).collect(),
        lambda: mrfast.read_text(path).map_partitions(numbers).take(1),
    ):
        assert outcome(job)[0] == outcome(job, compile=False)[0]
        assert "'four'" in outcome(job)[0]


def test_a_group_larger_than_memory_stays_in_the_machine():
    def reducer(key, values):
        longest = ""
        for number, text in values:
            longest = text if number % 50_000 == 0 else longest
        yield key, (longest, len(values))

    def job():
        pairs = parallelize(range(200_000)).map(lambda n: (0, (n, f"value {n}")))
        return mrfast.map_reduce(pairs, None, reducer).collect()

    report = check(job, memory="8MB", forced_exits=())
    assert total(report, "interpreted_records") == 0


def test_a_record_with_more_output_than_memory():
    def job():
        numbers = parallelize([300_000], 1).flat_map(range)
        return numbers.map(lambda n: 2**62 * (n // 100_000) if n % 100_000 == 0 else 1).sum()

    check(job, memory="8MB", forced_exits=(), native=False)


def test_the_machine_steps_aside_when_most_records_leave():
    def job():
        return parallelize(range(20_000), 1).map(lambda n: (2**62 + n) * 4 % 1000).sum()

    tuning = Tuning(batch_bytes=800)
    assert outcome(job, tuning=tuning)[0] == outcome(job, compile=False)[0]


def profile(number):
    day = datetime.fromisoformat(f"2024-01-{1 + number % 28:02}T00:00+0{number % 3}:00")
    tags, lists = {number * 8 % 200, str(number % 9)}, defaultdict(list)
    lists[number % 2].append(timedelta(seconds=-number))
    return number % 7, {"tags": tags, "counts": Counter(str(number)), "last": day, "lists": lists}


def merge_profiles(a, b):
    a["counts"].update(b["counts"])
    a["counts"] += b["counts"]
    counts = a["counts"] + b["counts"]
    return {**b, "tags": a["tags"] | b["tags"], "counts": counts, "last": max(a["last"], b["last"])}


@pytest.mark.parametrize("count", [35, 1000])
def test_states_that_hold_sets_counters_and_zones(count):
    """With many records, the sets outgrow the machine. Their order is the same either way."""
    profiles = parallelize(range(count), 3).map(profile).reduce_by_key(merge_profiles)
    report = check(profiles.collect)
    assert (total(report, "interpreted_fold_steps") == 0) == (count == 35)


KEPT = 3


def keep_largest(a, b):
    return tuple(sorted(a + b)[-KEPT:])


def test_a_fold_may_read_a_constant():
    pairs = parallelize(range(100), 2).map(lambda n: (n % 3, (n * 7 % 31,)))
    report = check(pairs.reduce_by_key(keep_largest).collect)
    assert total(report, "interpreted_fold_steps") == 0


@pytest.mark.parametrize("by_key", [True, False])
def test_a_fold_follows_a_variable_that_a_mapper_assigns(by_key):
    def job():
        weight = 1

        def step(number):
            nonlocal weight
            weight += number % 40 == 39
            return (number % 3, number) if by_key else number

        def weighted(a, b):
            return a + weight * b

        numbers = parallelize(range(200), 1).map(step)
        return numbers.reduce_by_key(weighted).collect() if by_key else numbers.reduce(weighted)

    tuning = Tuning(batch_bytes=64)
    assert outcome(job, tuning=tuning)[0] == outcome(job, tuning=tuning, compile=False)[0]


def test_times_are_the_same_keys_in_the_machine_and_in_the_interpreter():
    zones = ["", "+00:00", "+01:00", "-01:00"]
    texts = [
        f"{year}-01-01T0{n}:00{zone}" for year in (1969, 2024) for n in "012" for zone in zones
    ]
    times = parallelize(texts * 3, 2).map(lambda text: datetime.fromisoformat(text))
    report = check(times.frequencies().collect, forced_exits=(2, 5))
    assert total(report, "interpreted_records") == 0
    check(times.filter(lambda time: time.utcoffset() is not None).sort().collect)


def test_counters_are_summed_in_the_machine():
    votes = parallelize(range(200), 2).map(lambda n: (n % 3, Counter({n % 7: n % 50 + 1})))
    check(votes.reduce_by_key(add).collect)
    check(
        votes.map_values(lambda each: Counter(dict.fromkeys(each, -1))).reduce_by_key(add).collect
    )


def test_a_compiled_combiner_takes_as_few_tasks_as_a_kernel(tmp_path):
    (path := tmp_path / "numbers").write_text("".join(f"{n}\n" for n in range(1000)))
    pairs = mrfast.read_text(path).map(lambda line: (int(line) % 3, (int(line),)))
    tuning = Tuning(smallest_task_bytes=64)

    def rows_shuffled(function):
        _, report = outcome(pairs.reduce_by_key(function).collect, tuning=tuning)
        return report.stages[0].metrics.records_out

    assert rows_shuffled(keep_largest) == rows_shuffled(max) == 3
    assert rows_shuffled(lambda a, b: random.choice([a, b])) > 3
