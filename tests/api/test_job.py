import json
import random
from collections import Counter

import pytest

import mrfast
from mrfast import Job, Step
from tests import oracle
from tests.support import bag, content_of, partitions_of, reported, wait_until

_rng = random.Random(2)
LINES = [(n, " ".join(f"w{int(_rng.paretovariate(0.4))}" for _ in range(6))) for n in range(800)]
WORDS = Counter(word for _, line in LINES for word in line.split())


def ones(_, line):
    for word in line.split():
        yield word, 1


def places(number, line):
    for word in line.split():
        yield word, f"{number},"


def total(key, counts):
    yield key, sum(counts)


def concatenate(key, texts):
    yield key, "".join(texts)


def listed(key, values):
    yield key, list(values)


def job(**members):
    """A Job whose methods are these plain functions."""
    methods = {name: staticmethod(m) if callable(m) else m for name, m in members.items()}
    return type("Example", (Job,), methods)()


@pytest.mark.parametrize("combining", [False, True])
@pytest.mark.parametrize(("mapper", "reducer"), [(ones, total), (places, concatenate)])
def test_map_reduce_equals_the_oracle(engine, mapper, reducer, combining):
    result = mrfast.map_reduce(LINES, mapper, reducer, reducer if combining else None)
    assert sorted(result) == oracle.map_reduce(LINES, mapper, reducer)
    if combining:
        assert reported("combine_records_out") < reported("combine_records_in")


@pytest.mark.parametrize("reducer", [total, listed])
@pytest.mark.parametrize("reducers", [None, 1, 3])
def test_keys_are_sorted_in_each_partition_or_across_all(engine, reducer, reducers):
    expected = oracle.map_reduce(LINES, ones, reducer)
    members = {"mapper": ones, "reducer": reducer, "reducers": reducers}
    parts = partitions_of(job(**members).apply(LINES))
    assert all(part == sorted(part) for part in parts)
    assert sorted(pair for part in parts for pair in part) == expected
    in_order = partitions_of(job(**members, total_order=True).apply(LINES))
    assert [pair for part in in_order for pair in part] == expected
    assert reducers is None or len(parts) == len(in_order) == reducers


def test_a_map_only_job_keeps_input_order_and_shuffles_nothing(engine):
    for map_only in (job(mapper=ones), job(mapper=ones, reducer=total, reducers=0)):
        assert map_only.apply(LINES).collect() == oracle.map_reduce(LINES, ones)
        assert len(mrfast.last_report().stages) == 1


@pytest.mark.parametrize("total_order", [False, True])
def test_secondary_sort(engine, total_order):
    members = {"mapper": places, "reducer": listed, "reducers": 1, "total_order": total_order}
    result = job(**members, sort_key=lambda word: -int(word[1:]), sort_value=len).apply(LINES[::-1])
    groups = oracle.map_reduce(LINES[::-1], places, lambda k, vs: [(k, sorted(vs, key=len))])
    assert result.collect() == sorted(groups, key=lambda pair: -int(pair[0][1:]))


def test_keys_that_tie_on_sort_key_stay_apart(engine):
    result = job(mapper=ones, combiner=total, reducer=total, sort_key=len, reducers=2).apply(LINES)
    assert bag(result) == bag(WORDS.items())
    assert all(part == sorted(part, key=len) for part in partitions_of(result.keys()))


@pytest.mark.parametrize("reducer", [total, listed])
def test_partition_key_keeps_related_keys_together(engine, reducer):
    result = job(mapper=ones, reducer=reducer, partition_key=len, reducers=4).apply(LINES)
    assert sorted(result) == oracle.map_reduce(LINES, ones, reducer)
    lengths = [length for part in partitions_of(result.keys()) for length in set(map(len, part))]
    assert len(lengths) == len(set(lengths))


def test_hooks_run_around_each_partition_on_a_fresh_instance(engine):
    class Hooked(Job):
        reducers = 3

        def __init__(self):
            self.counts, self.keys = Counter(), []

        def mapper_init(self):
            self.increment_counter("hooks", "mapper_init")

        def mapper(self, _, line):
            self.counts.update(line.split())

        def mapper_final(self):
            yield from self.counts.items()

        def combiner_init(self):
            self.increment_counter("hooks", "open combiners")
            self.ready = True

        def combiner(self, word, counts):
            yield word, sum(counts) * self.ready

        def combiner_final(self):
            self.increment_counter("hooks", "open combiners", -1)

        def reducer_init(self):
            assert not self.keys and not self.counts

        def reducer(self, word, counts):
            self.keys.append((word, sum(counts)))

        def reducer_final(self):
            yield None, self.keys

    parts = Hooked().apply(mrfast.parallelize(LINES, 5)).values().collect()
    assert len(parts) == 3
    assert sorted(pair for part in parts for pair in part) == sorted(WORDS.items())
    assert mrfast.last_report().counters == {"hooks": {"mapper_init": 5, "open combiners": 0}}


def test_steps_and_parameters(engine):
    class ByCount(Job):
        least = 1

        def steps(self):
            return [Step(mapper=ones, reducer=total), Step(mapper=self.flip, reducer=self.gather)]

        def flip(self, word, count):
            if count >= self.least:
                yield count, word

        def gather(self, count, words):
            yield count, sorted(words)

    expected = oracle.group((n, word) for word, n in sorted(WORDS.items()) if n >= 3)
    assert dict(ByCount(least=3).apply(LINES).collect()) == expected
    with pytest.raises(TypeError, match="did you mean 'least'"):
        ByCount(leest=3)


def test_text_input_is_keyed_by_path(engine, tmp_path):
    paths = [tmp_path / "b", tmp_path / "a"]
    for path in paths:
        path.write_text(f"é {path.name}\n", "latin-1")
    expected = [(str(path), f"é {path.name}") for path in paths]
    assert Job().apply(paths, encoding="latin-1").collect() == expected
    assert Job().apply(tmp_path, encoding="latin-1").collect() == expected[::-1]


def test_a_job_on_nothing(engine):
    for extra in ({}, {"total_order": True}, {"sort_value": abs}, {"combiner": listed}):
        assert job(mapper=ones, reducer=listed, **extra).apply([]).collect() == []


def test_a_combiner_must_keep_its_key(engine):
    with pytest.raises(mrfast.TaskError, match=r"combiner.*another key"):
        mrfast.map_reduce(LINES, ones, total, lambda key, values: [(key.upper(), 1)]).collect()


def parse(_, text):
    yield "seen", 1
    yield "sum", int(text)


def test_bad_records_are_skipped_whole_counted_and_saved(engine, tmp_path):
    (tmp_path / "in").write_text("1\nx\n2\ny\n")
    tolerant = job(mapper=parse, reducer=total, reducers=1, skip_bad_records=2)
    tolerant.apply(tmp_path / "in").write_text(tmp_path / "out")
    assert content_of(tmp_path / "out") == b"seen\t2\nsum\t3\n"
    assert mrfast.last_report().counters == {"mrfast": {"skipped_records": 2}}
    saved = [
        json.loads(line) for line in (tmp_path / "out/_SKIPPED.jsonl").read_text().splitlines()
    ]
    assert [entry["file"] for entry in saved] == [str(tmp_path / "in")] * 2
    assert "'x'" in saved[0]["record"]
    assert saved[0]["error"].startswith("ValueError")


def test_skipped_records_are_saved_in_input_order_whichever_task_ends_first(
    default_engine, tmp_path
):
    def slow_at_first(number, text):
        if number == 0:
            wait_until((tmp_path / "3").exists)
        (tmp_path / str(number)).touch()
        yield number, int(text)

    records = mrfast.parallelize(enumerate("abcd"), 4)
    job(mapper=slow_at_first, skip_bad_records=4).apply(records).write_text(tmp_path / "out")
    saved = (tmp_path / "out/_SKIPPED.jsonl").read_text().splitlines()
    assert [json.loads(line)["record"] for line in saved] == list(map(repr, enumerate("abcd")))


@pytest.mark.parametrize(("limit", "message"), [(0, "ValueError"), (3, "skip_bad_records=3")])
def test_one_bad_record_too_many_fails_the_job(engine, limit, message):
    with pytest.raises(mrfast.TaskError, match=message):
        job(mapper=parse, skip_bad_records=limit).apply(enumerate("1a2b3c4d")).collect()


@pytest.mark.parametrize(
    ("name", "replacement"),
    [
        ("SORT_VALUES", "sort_value"),
        ("JOBCONF", "reducers"),
        ("PARTITIONER", "partition_key"),
        ("INPUT_PROTOCOL", "mapper"),
        ("OUTPUT_PROTOCOL", "write_json"),
    ],
)
def test_mrjob_settings_are_refused_with_their_replacement(name, replacement):
    with pytest.raises(TypeError, match=f"{name}.*{replacement}"):
        job(mapper=ones, **{name: True}).apply(LINES)


@pytest.mark.parametrize("output", ["ab", 1, (1, 2, 3)], ids=repr)
def test_a_mapper_must_yield_pairs(default_engine, output):
    with pytest.raises(mrfast.TaskError, match="pair"):
        mrfast.map_reduce([(1, 1)], lambda *_: [output], listed).collect()
