"""A step that makes far more than it reads stays within the budget."""

import pyarrow as pa
import pytest

from mrfast import col, lit, when
from mrfast.frames.expressions.evaluation import evaluate_all
from mrfast.frames.relations.sizing import ComputedBytes
from tests.frames.memory import run_within_budget

# One small batch, of which each step below makes 600 MB.
SETUP = """
from mrfast import col, lit, when
frame = mrfast.from_arrow({"n": list(range(3000)), "s": ["ab"] * 3000})
"""
TOTAL_LENGTH = 'print(frame.agg(t=(col("w").binary_length(), "sum")).to_arrow()["t"][0].as_py())'
MADE = 3000 * 200_000


@pytest.mark.parametrize(
    ("step", "total"),
    [
        ('frame.with_columns(w=lit("x" * 200_000))', MADE),
        ('frame.with_columns(w=col("s") + lit("x" * 199_998))', MADE),
        ('frame.select(w=col("s").binary_repeat((col("n") < 60).cast("int64") * 5_000_000))', MADE),
        ('frame.filter(col("s").binary_repeat(100_000).binary_length() > 0).select(w="s")', 6000),
        (
            'frame.select(w=col("s").apply(lambda s: s.to_numpy(False) * 100_000, type="string"))',
            MADE,
        ),
        (
            'mrfast.from_arrow({"w": ["x" * 100_000] + [""] * 30_000, '
            '"items": [[0] * 6_000] + [[0]] * 30_000}).explode("items")',
            MADE,
        ),
    ],
    ids=["literal", "concat", "repeat", "filter", "apply", "explode"],
)
def test_long_values(step, total):
    assert run_within_budget(f"{SETUP}frame = {step}\n{TOTAL_LENGTH}") == total


@pytest.mark.parametrize("steps", [1, 25])
def test_500_computed_columns(steps):
    script = f"""
for step in range({steps}):
    names = [f"c{{step}}_{{number}}" for number in range(500 // {steps})]
    frame = frame.with_columns(**dict.fromkeys(names, col("s") + lit("x" * 400)))
counts = frame.map_batches(lambda batch: {{"rows": [len(batch)]}}, {{"rows": "int64"}})
print(sum(counts.to_arrow()["rows"].to_pylist()))
"""
    assert run_within_budget(SETUP + script) == 3000


@pytest.mark.parametrize(
    "values",
    [
        [col("n") + number for number in range(500)],
        [col("s") + col("s") + col("s")],
        [col("s").utf8_lpad(1000), col("s").utf8_center(width=500, padding="é")],
        [col("s").replace_substring("a", "x" * 100)],
        [col("s").replace_substring_regex(".", "x" * 100)],
        [col("s").utf8_replace_slice(0, 1, "x" * 1000)],
        [col("words").binary_join("x" * 100)],
        [when(col("n") >= 0, lit("x" * 1000)).otherwise(col("s"))],
        [col("n").cast("string").binary_repeat(100)],
    ],
)
def test_the_estimate_is_near_the_real_size(values):
    rows = {"n": range(10**9, 10**9 + 100), "s": ["ab" * 20] * 100, "words": [["a"] * 20] * 100}
    batch = pa.record_batch({name: list(column) for name, column in rows.items()})
    arrays = evaluate_all(values, batch)
    estimate = ComputedBytes(values, [array.type for array in arrays], batch.schema)(batch)
    assert 0.9 <= estimate / sum(array.nbytes for array in arrays) <= 8
