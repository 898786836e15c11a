"""A job gives the same answer with the fast paths for tables on and off."""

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
