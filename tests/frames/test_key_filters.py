"""A join's smaller side filters the other early, and that changes no answer."""

import random
from datetime import date, timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import col
from mrfast.context import Tuning
from mrfast.frames.kernels.key_set import KeySet
from tests.frames.tables import bag, drawn
from tests.support import reported, stage_names

ENDS = [-(2**63), 2**63 - 1]


@pytest.fixture(autouse=True)
def filters_on_small_tables(monkeypatch):
    monkeypatch.setattr("mrfast.frames.optimizer.key_filters.FEWEST_FILTERED_ROWS", 0)


def keyed_table(seed, rows, keys):
    draw = random.Random(seed)
    return pa.table(
        {
            "id": range(rows),
            "near": drawn(draw, pa.int32(), rows, range(-keys, keys), 0.05),
            "wide": drawn(draw, pa.int64(), rows, [*range(-keys, keys), 2**32 + 1], 0.05),
            "far": drawn(draw, pa.int64(), rows, [*ENDS, *range(0, keys << 50, 1 << 50)], 0.05),
            "day": drawn(
                draw, pa.date32(), rows, [date(1969, 1, 1) + timedelta(n) for n in range(keys)]
            ),
            "s": drawn(draw, pa.string(), rows, ["a", "b", "c"]),
        }
    )


TABLES = {
    "f": keyed_table(1, 3000, 200),
    "g": keyed_table(2, 900, 150),
    "h": keyed_table(3, 90, 40),
}
FEW = "(SELECT * FROM h WHERE s = 'a')"
NONE = "(SELECT * FROM h WHERE s = 'z')"
QUERIES = [
    *(
        f"SELECT f.id, h.id FROM f JOIN {FEW} h ON f.{ours} = h.{theirs}"
        for ours, theirs in [("near", "wide"), ("wide", "near"), ("far", "far"), ("day", "day")]
    ),
    f"SELECT f.id, h.id FROM f JOIN {NONE} h ON f.near = h.near",
    f"SELECT f.id, h.id FROM f RIGHT JOIN {NONE} h ON f.near = h.near",
    f"SELECT f.id, h.id FROM f RIGHT JOIN {FEW} h ON f.near = h.near AND f.id > h.id * 30",
    f"SELECT f.id, h.id FROM f JOIN {FEW} h ON f.s = h.s AND f.near = h.near AND f.id > 9",
    f"SELECT f.id, h.id FROM f JOIN {FEW} h ON f.near = h.near AND f.near + 0 = h.near + 0",
    f"SELECT f.id, h.id FROM {FEW} h LEFT JOIN f ON f.near = h.near AND f.wide = h.wide",
    f"SELECT id FROM f WHERE near IN (SELECT near FROM {FEW})",
    f"SELECT id FROM {FEW} h WHERE EXISTS (SELECT * FROM f WHERE f.near = h.near AND f.id < 400)",
    f"SELECT id FROM {FEW} h ANTI JOIN f ON f.near = h.near AND f.id < h.id * 5",
    f"SELECT id, (SELECT count(*) FROM f WHERE f.near = h.near) FROM {FEW} h",
    # The filter meets other operations on its way down.
    *(
        f"SELECT x.*, h.id FROM ({rows}) x JOIN {FEW} h ON x.k = h.near"
        for rows in [
            "SELECT near AS k, sum(id) AS v FROM f GROUP BY near",
            "SELECT max(near) AS k, wide AS v FROM f GROUP BY wide",
            "SELECT near AS k, count(*) AS v FROM f GROUP BY ROLLUP (near, s)",
            "SELECT wide AS k, near AS wide FROM (SELECT near AS wide, wide AS near FROM f)",
            "SELECT near + 1 AS k, id AS v FROM f",
            "SELECT near AS k FROM f UNION ALL SELECT near FROM g",
            "SELECT near AS k, id FROM f ORDER BY id LIMIT 2000",
            "SELECT near AS k, row_number() OVER (ORDER BY id) AS v FROM f",
            "SELECT near AS k FROM f WHERE NOT EXISTS (SELECT * FROM g WHERE g.near = f.near)",
            *(
                f"SELECT {side}.near AS k, f.id + g.id AS v FROM f {how} JOIN g ON f.near = g.near"
                for how in ("INNER", "LEFT", "RIGHT", "FULL")
                for side in "fg"
            ),
        ]
    ),
    f"""WITH t AS (SELECT near, count(*) AS n FROM f GROUP BY near)
    SELECT t.near, n, (SELECT sum(n) FROM t) FROM t JOIN {FEW} h ON t.near = h.near""",
]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name, table in TABLES.items():
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=1100)
    return {name: folder / f"{name}.parquet" for name in TABLES}


def answer(query):
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, table in TABLES.items():
            connection.register(name, table)
        return connection.sql(query).to_arrow_table()


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_filtered_joins(engine, paths, query):
    assert bag(mrfast.sql(query, paths, dialect="duckdb")) == bag(answer(query))
    assert any("key filter" in name for name in stage_names())


@pytest.mark.parametrize("how", ["LEFT", "FULL", "ANTI"])
def test_a_side_whose_unmatched_rows_are_wanted_is_not_filtered(engine, how):
    query = f"SELECT f.id FROM f {how} JOIN {FEW} h ON f.near = h.near"
    frame = mrfast.sql(query, TABLES, dialect="duckdb")
    assert bag(frame) == bag(answer(query))
    assert "key filter" not in frame.explain()


@pytest.mark.parametrize("allowed", [True, False])
def test_rows_are_dropped_before_they_are_shuffled(allowed):
    with mrfast.Engine(0, tuning=Tuning(table_fast_paths=allowed, driver_bytes=0)):
        totals = mrfast.from_arrow({"k": range(5000)}).group_by("k").agg(n=("k", "count"))
        wanted = mrfast.from_arrow({"k": range(20)}).filter(col("k") > 16)
        assert bag(totals.join(wanted, "k")) == bag([(17, 1), (18, 1), (19, 1)])
        assert (reported("records_out") < 100) == allowed


@pytest.mark.parametrize(("least", "is_made"), [(10, False), (90, True)])
def test_no_filter_is_made_from_a_side_that_keeps_most_of_its_rows(inline_engine, least, is_made):
    small = mrfast.from_arrow({"k": range(100)}).filter(col("k") >= least)
    large = mrfast.from_arrow({"k": list(range(100)) * 3})
    assert large.join(small, "k").count() == 3 * (100 - least)
    assert any("key filter" in name for name in stage_names()) == is_made


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64()])
@pytest.mark.parametrize(("nbytes", "most_false"), [(10_000, 0), (2000, 800), (0, 80_000)])
def test_a_key_set_passes_all_its_keys_and_few_others(kind, nbytes, most_false):
    """With 16 bits for each key, a Bloom filter of this kind should pass 0.8% of the others."""
    keys = {-40_000, 39_999, *random.Random(0).sample(range(-40_000, 40_000), 1000)}
    found = KeySet.empty(min(keys), max(keys), nbytes)
    found.add(pa.array([7 << 20, None, *keys], kind)[1:])
    tried = [None, -(2**31), 2**31 - 1, *range(-40_070, 40_070), None]
    mask = KeySet(bytes(found.content)).mask(pa.array([0, *tried], kind)[1:]).to_pylist()
    passed = {key for key, passes in zip(tried, mask, strict=True) if passes}
    assert keys <= passed <= set(range(-40_000, 40_000))
    assert len(passed - keys) <= most_false
