"""DISTRIBUTE BY, SORT BY and CLUSTER BY."""

import random

import pytest

import mrfast

_random = random.Random(0)
ROWS = {"k": [_random.randrange(40) for _ in range(3000)], "v": list(range(3000))}


def partitions(query):
    frame = mrfast.sql(query, t=ROWS)
    return frame.pairs("k", "v").map_partitions(lambda pairs: [list(pairs)]).collect()


@pytest.mark.parametrize(
    ("clauses", "order"),
    [
        ("DISTRIBUTE BY k", lambda pair: 0),
        ("DISTRIBUTE BY k % 7 SORT BY v DESC", lambda pair: -pair[1]),
        ("CLUSTER BY k", lambda pair: pair[0]),
    ],
)
def test_a_key_is_in_one_partition_and_each_is_sorted(tiny_engine, clauses, order):
    found = partitions(f"SELECT * FROM (SELECT k, v FROM t {clauses}) s")
    assert sum(map(bool, found)) > 1
    assert sorted(pair for part in found for pair in part) == sorted(
        zip(*ROWS.values(), strict=True)
    )
    assert sum(len(dict(part)) for part in found) == 40
    assert all(part == sorted(part, key=order) for part in found)


@pytest.mark.parametrize("clauses", ["SORT BY v DESC", "DISTRIBUTE BY k SORT BY v DESC"])
def test_a_limit_takes_the_first_of_all_the_rows(tiny_engine, clauses):
    rows = mrfast.sql(f"SELECT v FROM t {clauses} LIMIT 2", t=ROWS).to_arrow()
    assert rows["v"].to_pylist() == [2999, 2998]


def test_clauses_that_contradict_one_another_are_refused():
    with pytest.raises(mrfast.SqlError, match="one of ORDER BY, CLUSTER BY"):
        mrfast.sql("SELECT k FROM t ORDER BY k SORT BY v", t=ROWS)
