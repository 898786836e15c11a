"""Every operator on empty partitions: alone, and after every way of leaving them empty."""

import pyarrow as pa
import pytest

import mrfast
from mrfast import col, from_arrow
from tests.support import bag

ROWS = pa.table(
    {
        "k": [1, 2, 3],
        "v": [1, 2, 3],
        "s": ["a", "b", None],
        "f": [0.5, None, 2.0],
        "l": [[1], [], None],
    }
)
HOWS = ["sum", "count", "min", "max", "mean", "stddev", "count_distinct", "first", "list"]
JOINS = ["inner", "left", "right", "outer", "semi", "anti"]


def other():
    return from_arrow({"k": [1, 7], "w": ["x", "y"]})


def same(batch):
    return batch


# Each leaves the rows as they are, in partitions of another kind.
PLACEMENTS = {
    "scan": lambda f: f,
    "distinct": lambda f: f.distinct("k"),
    "sort": lambda f: f.sort("k"),
    "limit": lambda f: f.limit(9),
    "cache": lambda f: f.distinct("k").cache(),
    "join": lambda f: f.join(f.select("k"), "k", "outer"),
    "union": lambda f: f.union(f.limit(0)),
}

OPERATORS = {
    "with_columns": lambda f: f.with_columns(w=col("v") * 2, one=1),
    "filter": lambda f: f.filter(col("s").is_valid()),
    "explode": lambda f: f.explode("l"),
    "explode outer": lambda f: f.explode("l", outer=True),
    "map_batches": lambda f: f.map_batches(same, f.schema),
    "map_groups": lambda f: f.group_by("k").map_groups(same, f.schema),
    "distinct": lambda f: f.distinct("k"),
    "distinct of all": lambda f: f.select("k", "s").distinct(),
    "distinct last": lambda f: f.distinct("k", order_by="f", keep="last"),
    "sort": lambda f: f.sort("s", "f"),
    "top": lambda f: f.sort("v").limit(2),
    "offset": lambda f: f.sort("v").limit(2, offset=1),
    "union": lambda f: f.union(f),
    "cache": lambda f: f.cache(),
    "by key": lambda f: f.group_by("k").agg(**{how: ("v", how) for how in HOWS[:-3]}),
    "text by key": lambda f: f.group_by("k").agg(a=("s", "min"), b=("s", "first"), c=("f", "sum")),
    "lists by key": lambda f: f.group_by("k").agg(a=("s", "list"), b=("l", "list")),
    "distinct by key": lambda f: f.group_by("k").agg(n=("s", "count_distinct")),
    "by text": lambda f: f.group_by("s").agg(n=(None, "count")),
    "totals": lambda f: f.sort("k").agg(**{how: ("v", how) for how in HOWS}),
    "cross": lambda f: f.join(other(), how="cross"),
    "condition": lambda f: other().join(f, how="outer", condition=col("k") < col("v")),
    "self join": lambda f: f.join(f, "k"),
    **{f"{how} join": lambda f, how=how: f.join(other(), "k", how) for how in JOINS},
    **{f"{how} joined": lambda f, how=how: other().join(f, "k", how) for how in JOINS},
}


@pytest.fixture
def engine(inline_engine):
    """Many tiny jobs are quickest without workers."""


def emptied(placement, kept):
    # A filter on `v` is not pushed below the `distinct`, so it empties the shuffled partitions.
    return PLACEMENTS[placement](from_arrow(ROWS)).filter(col("v") <= kept)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("kept", [0, 1])
def test_empty_partitions_change_no_result(engine, name, kept):
    operator = OPERATORS[name]
    expected = operator(from_arrow(ROWS.slice(0, kept))).to_arrow()
    for placement in PLACEMENTS:
        frame = operator(emptied(placement, kept))
        table = frame.to_arrow()
        table.validate(full=True)
        assert table.schema == expected.schema, placement
        assert bag(table.to_pylist()) == bag(expected.to_pylist()), placement
        assert frame.count() == len(expected), placement


def test_what_operators_give_for_no_rows(engine):
    counts = {name: operator(from_arrow(ROWS[:0])).count() for name, operator in OPERATORS.items()}
    unmatched = ["condition", "right join", "outer join", "left joined", "outer joined"]
    expected = {"totals": 1, "anti joined": 2, **dict.fromkeys(unmatched, 2)}
    assert {name: count for name, count in counts.items() if count} == expected


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_actions_on_no_rows(engine, placement, tmp_path):
    frame = emptied(placement, 0)
    assert frame.rows().collect() == frame.pairs("k", "v").collect() == []
    assert frame.head().num_rows == pa.table(frame).num_rows == len(frame.to_pandas()) == 0
    for form in ("parquet", "csv", "json"):
        for partition_by in (None, "k"):
            path = tmp_path / f"{form}-{partition_by}"
            getattr(frame.drop("l"), f"write_{form}")(path, partition_by=partition_by)
            assert getattr(mrfast, f"read_{form}")(path).count() == 0
