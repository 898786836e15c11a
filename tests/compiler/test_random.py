"""Seeded random functions, patterns and texts. MRFAST_RANDOM_ROUNDS=100 makes a longer run."""

import os
import random
import warnings

import pytest

import mrfast
from mrfast import parallelize
from mrfast.compiler.errors import NotCompilable
from tests.compiler import fuzz_parsers
from tests.compiler.random_functions import Writer, defined, random_records
from tests.compiler.support import Native, catching, check, compare, outcome, total

ROUNDS = range(int(os.environ.get("MRFAST_RANDOM_ROUNDS", 1)))


@pytest.fixture(autouse=True)
def without_warnings():
    """Python warns of much in random code."""
    with warnings.catch_warnings(action="ignore"):
        yield


def compilable(seeds):
    for seed in seeds:
        source = Writer(seed).source()
        function = catching(defined(source))
        try:
            yield seed, source, function, Native(function, forced_exits=(0, 0, 50)[seed % 3])
        except NotCompilable:
            continue


@pytest.mark.parametrize("round", ROUNDS)
def test_random_functions(round):
    stayed = 0
    for seed, source, function, native in compilable(range(150 * round, 150 * round + 150)):
        try:
            stayed += sum(compare(function, native, each) for each in random_records(seed, 40))
        except AssertionError as error:
            error.add_note(source)
            raise
    assert stayed > 150 * 40 / 2


def through_a_dataset(function, records):
    results = records.map(function).flat_map(lambda result: (str(result), len(result)))
    return results.key_by(lambda part: str(part)[-3:]).group_by_key().map_values(list).collect()


def through_a_partition(function, records):
    def each(partition):
        for record in partition:
            yield repr(function(record))

    return records.map_partitions(each).collect()


def through_a_job(function, records):
    def mapper(_, record):
        mrfast.increment_counter("records", "seen")
        yield record[3], record
        mrfast.increment_counter("characters", record[4], len(str(function(record))))

    def reducer(key, values):
        for record in values:
            yield key, str(function(record))

    return mrfast.map_reduce(records.key_by(len), mapper, reducer).collect()


def through_a_fold(function, records):
    def add(state, record, function=function):
        return state[0] + 1, (str(function(record))[::-1] + state[1])[:200]

    return records.key_by(lambda record: record[4]).aggregate_by_key((0, ""), add, max).collect()


@pytest.mark.parametrize("round", ROUNDS)
@pytest.mark.parametrize(
    "job", [through_a_dataset, through_a_partition, through_a_job, through_a_fold]
)
def test_random_functions_in_jobs(job, round):
    seeds = random.Random(f"{job.__name__} {round}").sample(range(10**6), 8)
    ran = 0
    for seed, _, function, native in compilable(seeds):
        records = random_records(seed, 30)
        if sum(compare(function, native, record) for record in records) > 20:
            ran += 1
            check(
                lambda function=function, records=records: job(function, parallelize(records, 2)),
                forced_exits=(2 + seed % 40,),
            )
    assert ran


@pytest.mark.parametrize("round", ROUNDS)
def test_random_loops_over_a_partition(round):
    compiled = 0
    for seed in range(100 * round, 100 * round + 100):
        source, records = Writer(seed).partition_source(), random_records(seed, 12)

        def job(source=source, records=records):
            return parallelize(records, 1).map_partitions(defined(source)).distinct().collect()

        found, report = outcome(job)
        assert found == outcome(job, compile=False)[0], source
        compiled += bool(total(report, "native_records"))
    assert compiled > 10


@pytest.mark.parametrize("round", ROUNDS)
@pytest.mark.parametrize("name", fuzz_parsers.EXAMPLES)
def test_parsers_on_changed_examples(name, round):
    rng, target = random.Random(round), fuzz_parsers.target(name)
    examples = [example.encode() for example in fuzz_parsers.EXAMPLES[name]]
    alphabet, stayed = b"".join(examples), 0
    for _ in range(200 if name == "patterns" else 2000):
        data = bytearray(rng.randbytes(40) if name == "patterns" else rng.choice(examples))
        for _ in range(rng.randint(0, 3)):
            at = rng.randint(0, len(data))
            data[at : at + rng.randint(0, 2)] = rng.choices(alphabet, k=rng.randint(0, 2))
        stayed += target(bytes(data))
    assert stayed > 1000
