"""A job gives the same answer with the fast paths for tables on and off."""

import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast.context import Tuning
from tests.support import content_of


@pytest.mark.parametrize("allowed", [True, False])
def test_grouping_reading_and_writing(tmp_path, allowed):
    rows = range(20_000)
    columns = {"shop": [n % 5 for n in rows], "flag": ["AB"[n % 5 % 2] for n in rows]}
    pq.write_table(pa.table({**columns, "price": [0.25] * len(rows)}), tmp_path / "in.parquet")
    with mrfast.Engine(workers=0, tuning=Tuning(table_fast_paths=allowed)):
        shops = mrfast.read_parquet(tmp_path / "in.parquet").group_by("shop")
        shops.agg(flag=("flag", "max"), total=("price", "sum")).write_csv(tmp_path / "out")
        lines = set(content_of(tmp_path / "out").decode().splitlines())
        assert lines == {"shop,flag,total", *(f'{n},"{"AB"[n % 2]}",1000' for n in range(5))}
        (tmp_path / "small.csv").write_text("a;b\n1;x\n2;y\n")
        assert mrfast.read_csv(tmp_path / "small.csv").to_arrow()["a"].to_pylist() == [1, 2]


@pytest.mark.parametrize("allowed", [True, False])
def test_decoding_dictionaries(allowed):
    words = ["é", None, "", "a" * 40] * 50
    with mrfast.Engine(workers=0, tuning=Tuning(table_fast_paths=allowed)):
        decoded = mrfast.from_arrow({"word": pa.array(words).dictionary_encode()}).to_arrow()
    assert decoded.equals(pa.table({"word": words}))


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("how", ["inner", "left", "semi", "anti"])
@pytest.mark.parametrize(
    ("held", "kind"),
    [
        ([3, -2, None, 5, None], pa.int32()),
        ([3, 3, None, -2, 3], pa.int64()),
        ([2**63 - 1, 2**63 - 3], pa.int64()),
        ([-(2**63), 2**63 - 1], pa.int64()),
        ([None], pa.int32()),
    ],
)
def test_joining_on_close_integers(held, kind, how, allowed):
    keys = [None, -(2**63), 2**63 - 1, 2**32 + 3, *range(-4, 8)] * 50
    with mrfast.Engine(workers=0, tuning=Tuning(table_fast_paths=allowed)):
        small = mrfast.from_arrow({"id": pa.array(held, kind)})
        joined = mrfast.from_arrow({"k": keys}).join(small, how=how, left_on="k", right_on="id")
        found = Counter(joined.to_arrow()["k"].to_pylist())
    copies = {"inner": int, "left": lambda n: max(n, 1), "semi": bool, "anti": lambda n: not n}[how]
    assert found == Counter(k for k in keys for _ in range(copies(k is not None and held.count(k))))


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("groups", [3, 200, 3000])
def test_combining_and_sorting_across_many_batches(groups, allowed):
    draw = random.Random(groups)
    keys = [draw.choice([None, draw.randrange(groups)]) for _ in range(20_000)]
    tuning = Tuning(table_fast_paths=allowed, batch_bytes=512, bypass_rows=500)
    with mrfast.Engine(workers=0, tuning=tuning):
        totals = mrfast.from_arrow({"k": keys, "n": range(len(keys))}).group_by("k")
        totals = totals.agg(total=("n", "sum"), first=("n", "first"), last=("n", "last"))
        found = totals.sort("k", descending=True).to_arrow().to_pylist()
    members = {}
    for row, key in enumerate(keys):
        members.setdefault(key, []).append(row)
    assert found == [
        {"k": key, "total": sum(rows), "first": rows[0], "last": rows[-1]}
        for key, rows in sorted(
            members.items(), key=lambda item: (item[0] is None, -(item[0] or 0))
        )
    ]


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda frame: frame.group_by("k").map_groups(lambda group: None, {"k": "int64"}),
        lambda frame: frame.map_batches(lambda batch: batch, frame.schema).sort("k"),
        lambda frame: frame.repartition(3, "k"),
    ],
)
def test_a_shuffle_stores_a_small_integer_in_one_byte(shuffled):
    rows = 100_000
    with mrfast.Engine(workers=0):
        shuffled(mrfast.from_arrow({"k": [n % 100 for n in range(rows)]})).to_arrow()
        assert rows < mrfast.last_report().stages[-1].metrics.bytes_in < 1.5 * rows
