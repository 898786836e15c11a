"""Joins and aggregates whose output is far larger than their input stay within the budget."""

import pyarrow as pa
import pytest

from mrfast import col, from_arrow
from mrfast.frames.operators.row_sizes import RowSizes
from mrfast.kernels.memory.column import Indices
from tests.frames.memory import run_within_budget

TEXT = "x" * 5000


def test_joins_that_widen():
    script = """
        from mrfast import col, from_arrow

        def rows(frame):
            sizes = frame.map_batches(lambda batch: {"n": [len(batch)]}, {"n": "int64"})
            return sizes.pairs("n", "n").keys().sum()

        text, keys = "x" * 10_000, list(range(100))
        facts = from_arrow({"k": keys * 700})
        wide = from_arrow({"k": keys, "text": [text] * 100})
        # One wide row among many narrow ones, and every fact meets it.
        skewed = from_arrow({"k": [0, *range(5000)], "text": [[text], *[[]] * 5000]})
        many = from_arrow({"k": [-1], **{f"c{n}": [0] for n in range(1000)}})
        joins = [
            facts.join(wide, "k"),
            wide.join(facts, "k", "outer"),
            facts.join(wide, "k", "semi", condition=col("text") > col("k").cast("string")),
            facts.select(k=col("k") * 0).join(skewed, "k", "left"),
            facts.join(many, "k", "left"),
            facts.limit(700).join(wide, how="cross"),
        ]
        print(list(map(rows, joins)))
    """
    assert run_within_budget(script) == [70_000] * 3 + [140_000] + [70_000] * 2


def test_aggregates_that_collect_a_widened_join():
    script = """
        from mrfast import from_arrow

        facts = from_arrow({"id": range(50_000), "k": list(range(100)) * 500})
        wide = from_arrow({"k": range(100), "text": ["x" * 10_000] * 100})
        groups = facts.join(wide, "k").group_by("id").agg(all=("text", "list"), top=("text", "max"))
        print(groups.rows().filter(lambda row: row["all"] == [row["top"]]).count())
    """
    assert run_within_budget(script) == 50_000


@pytest.mark.parametrize(
    "array",
    [
        pa.array(["", TEXT, None, ""]),
        pa.array([[], ["", TEXT], None, [""]]),
        pa.array([[], [0] * 625, None, [0]], pa.large_list(pa.int64())),
        pa.array([{"a": ""}, {"a": TEXT}, None, {"a": ""}]),
        pa.array([[], [("a", TEXT)], None, []], pa.map_(pa.string(), pa.string())),
    ],
    ids=lambda array: str(array.type),
)
def test_each_row_is_sized_by_its_own_values(array):
    wide, null, narrow = RowSizes([array[1:]]).of(Indices([0, 1, 2])).to_pylist()
    assert 5000 <= wide < 5050
    assert max(null, narrow) < 50


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_join_that_is_cut_into_many_batches_keeps_every_pair(engine, repeats):
    texts = [(k, "x" * (k * 37 % 11) ** 4) for k in range(0, 60, 2)] * repeats
    facts = [(n % 64, n) for n in range(1500)]
    left, right = (
        from_arrow(dict(zip(("k", name), zip(*rows, strict=True), strict=True)))
        for name, rows in [("n", facts), ("text", texts)]
    )
    joined = left.join(right, "k", condition=col("n") % 7 != 0).to_arrow()
    expected = [(k, n, text) for k, n in facts for key, text in texts if k == key and n % 7]
    assert sorted(zip(*joined.to_pydict().values(), strict=True)) == sorted(expected)
