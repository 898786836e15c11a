"""A step that makes far more than it reads stays within the budget."""

import pytest

from tests.frames.memory import run_within_budget

SETUP = """
import pyarrow as pa
from mrfast import col, lit, when
frame = mrfast.from_arrow({"n": pa.array(range(120_000)), "s": ["ab"] * 120_000})
"""
TOTAL_LENGTH = 'print(frame.agg(t=(col("w").binary_length(), "sum")).to_arrow()["t"][0].as_py())'


@pytest.mark.parametrize(
    ("step", "total"),
    [
        ('frame.with_columns(w=lit("x" * 10_000))', 120_000 * 10_000),
        ('frame.with_columns(w=col("s") + "x" * 9_998)', 120_000 * 10_000),
        ('frame.with_columns(w=col("s").utf8_lpad(10_000))', 120_000 * 10_000),
        ('frame.with_columns(w=col("s").replace_substring("a", "x" * 9_999))', 120_000 * 10_000),
        (
            'frame.select(w=col("s").binary_repeat(when(col("n") < 60_000, 5_000).otherwise(1)))',
            60_000 * 10_002,
        ),
        (
            'frame.filter(col("s").binary_repeat(5_000).binary_length() > 0).select(w="s")',
            120_000 * 2,
        ),
        (
            'frame.select(w=col("s").apply(lambda s: s.to_numpy(False) * 5_000, type="string"))',
            120_000 * 10_000,
        ),
        (
            'mrfast.from_arrow({"w": ["x" * 100_000] + [""] * 30_000, '
            '"items": [[0] * 10_000] + [[0]] * 30_000}).explode("items")',
            100_000 * 10_000,
        ),
    ],
    ids=["literal", "concat", "pad", "replace", "repeat", "filter", "apply", "explode"],
)
def test_long_values(step, total):
    assert run_within_budget(f"{SETUP}frame = {step}\n{TOTAL_LENGTH}") == total


@pytest.mark.parametrize(
    "steps",
    [
        'frame = frame.with_columns(**{f"c{i}": col("n") + i for i in range(600)})',
        "for i in range(25):\n"
        '    frame = frame.with_columns(**{f"c{i}_{j}": col("n") + j for j in range(24)})',
    ],
    ids=["at once", "step by step"],
)
def test_many_computed_columns(steps):
    count = 'frame.map_batches(lambda b: {"rows": [len(b)]}, {"rows": "int64"}).to_arrow()["rows"]'
    assert run_within_budget(f"{SETUP}{steps}\nprint(sum({count}.to_pylist()))") == 120_000
