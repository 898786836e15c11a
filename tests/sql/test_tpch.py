"""All of TPC-H at a tiny scale."""

import pyarrow.parquet as pq
import pytest

import mrfast
from benchmarks import tpch
from tests.sql.referee import duckdb_answer, rounded_rows


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return tpch.generate(tpch.TABLES, 0.01, tmp_path_factory.mktemp("tpch"))


@pytest.fixture(scope="module")
def tables(paths):
    return {table: pq.read_table(path) for table, path in paths.items()}


@pytest.mark.parametrize("number", tpch.QUERIES)
def test_query(number, paths, tables, default_engine):
    """Hive's quotients may stop at six places, where DuckDB gives floats."""
    frame = mrfast.sql(tpch.QUERIES[number], paths)
    expected = duckdb_answer(tpch.QUERIES[number], tables)
    assert frame.columns == expected.column_names
    assert len(expected)
    for ours, theirs in zip(rounded_rows(frame.to_arrow()), rounded_rows(expected), strict=True):
        for value, right in zip(ours, theirs, strict=True):
            assert value == (pytest.approx(right, 1e-10, 6e-7) if type(right) is float else right)


@pytest.mark.parametrize("number", [2, 5, 7, 8, 9, 19, 21])
def test_every_comma_becomes_a_join_by_keys(number, paths):
    plan = mrfast.sql(tpch.QUERIES[number], paths).explain()
    joins = [line.partition("join(")[2] for line in plan.splitlines() if "join(" in line]
    assert joins
    assert all(" == " in join for join in joins)


def test_what_an_or_says_of_one_table_counts_in_the_order_of_joins(paths):
    plan = mrfast.sql(tpch.QUERIES[7], paths).explain()
    assert plan.index("n1.n_nationkey)") < plan.index("lineitem.l_orderkey)")
