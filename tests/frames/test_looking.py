"""show, preview, describe and sample."""

import os
import random
import statistics

import pyarrow as pa
import pytest

import mrfast
from mrfast import col, from_arrow
from tests.frames.tables import FLAT, NESTED, drawn, frame_of, orders, rows


def test_show_escapes_cuts_and_aligns(engine, capsys):
    from_arrow({"a\n": ["\x1b[2J", "日本", "x" * 99, "more"], "n": [1, None, 3, 4]}).show(
        3, width=8
    )
    assert capsys.readouterr().out.splitlines() == [
        r"a\n           n",
        "string    int64",
        "--------  -----",
        r"\x1b[2J       1",
        "日本       null",
        "xxxxx...      3",
        "Only the first 3 rows are shown.",
    ]


def test_html_is_escaped(engine):
    page = from_arrow({"<b>": ["<script>&"]})._repr_html_()
    assert "<th>&lt;b&gt;</th>" in page
    assert "<td>&lt;script&gt;&amp;</td>" in page


def test_a_notebook_runs_no_job_for_a_plan(engine):
    failing = from_arrow({"a": [0]}).select(b=1 // col("a"))
    assert "<th>b</th>" in failing._repr_html_()
    with pytest.raises(mrfast.TaskError):
        failing.preview()


@pytest.mark.parametrize("count", [0, 9])
def test_every_type_is_shown_and_described(engine, count):
    kinds = [*FLAT, *NESTED]
    table = pa.table({str(kind): drawn(random.Random(1), kind, count) for kind in kinds})
    assert len(str(from_arrow(table).preview()).splitlines()) == 3 + count
    described = from_arrow(table).describe().to_arrow()
    assert described["nulls"].to_pylist() == [column.null_count for column in table.columns]


def test_describe(engine):
    frame = from_arrow({"n": [1, None, 2, 6], "s": ["b", "a", None, None], "l": [[1]] * 4})
    assert rows(frame.describe()) == [
        ("n", "int64", 3, 1, 3, pytest.approx(statistics.stdev([1, 2, 6])), "1", "6"),
        ("s", "string", 2, 2, None, None, "a", "b"),
        ("l", "list<item: int64>", 4, 0, None, None, None, None),
    ]


def test_a_sample_is_the_same_for_every_action(engine):
    frame = frame_of(orders(1, 20_000))
    sample = frame.sample(0.1)
    ids = sample.to_arrow()["id"].to_pylist()
    assert 1700 < len(ids) < 2300
    assert ids == sorted(set(ids))
    assert sample.count() == sample.join(sample, "id").count() == len(ids)
    assert rows(sample.agg(total=("id", "sum"))) == [(sum(ids),)]
    assert rows(sample.filter(col("id") > 999).select("id")) == [(n,) for n in ids if n > 999]
    assert [row["id"] for row in sample.rows().collect()] == ids
    assert rows(frame.sample(0.1, seed=1)) == rows(frame.sample(0.1, seed=1))
    assert rows(frame.sample(0.1, seed=1)) != rows(frame.sample(0.1, seed=2))
    assert (frame.sample(0).count(), frame.sample(1).count()) == (0, 20_000)
    with pytest.raises(ValueError, match="from 0 to 1"):
        frame.sample(10)


def test_a_retried_task_gives_the_same_sample_and_sketches(tmp_path):
    def fails_once(values):
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            os._exit(1)
        return values

    with mrfast.Engine(workers=2):
        sample = from_arrow({"v": range(200_000)}).sample(0.5)
        value = col("v").apply(fails_once, type="int64")
        totals = sample.select(v=value).agg(
            total=("v", "sum"), n=("v", "approx_count_distinct"), p=("v", "approx_percentile", 0.3)
        )
        retried = rows(totals)
        assert (tmp_path / "failed").exists()
        assert retried == rows(totals)
