import mrfast
from tests import oracle


def split_words(_, line):
    for word in line.split():
        yield word, 1


def total(key, counts):
    yield key, sum(counts)


def test_map_reduce_counts_words(engine):
    lines = list(enumerate(["a b", "b c b"] * 100))
    counts = mrfast.map_reduce(lines, split_words, total)
    assert sorted(counts) == oracle.map_reduce(lines, split_words, total)
