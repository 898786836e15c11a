"""Windows, subtotals, aggregates and reshaping give the answers that were recorded from Spark."""

import pytest

import mrfast
from tests.frames.spark_analytics import TABLES, queries, recorded, rows_of

ANSWERS = dict(recorded())
# The docs list these two differences: a grand total always has its row, and a small estimate is
# exact. Spark estimates one group's three values as two.
ANSWERS["SELECT k, count(*) FROM e GROUP BY ROLLUP (k)"].append([None, 0])
ANSWERS["SELECT approx_count_distinct(n), approx_count_distinct(s) FROM t GROUP BY k"][1][0] += 1


@pytest.mark.parametrize("query", list(queries()))
def test_spark_agrees(query, inline_engine):
    assert rows_of(mrfast.sql(query, TABLES, dialect="spark").to_arrow()) == ANSWERS[query]
