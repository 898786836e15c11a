"""What a query sees each time that it is run, and parameters that were put inside quotes."""

import pytest

import mrfast
from mrfast import SqlError

PAYMENTS = {"pay": ["card", "cash", "${other}", ":pay"]}


def test_a_shared_with_query_is_computed_once_in_each_run(tmp_path, default_engine):
    (tmp_path / "a.csv").write_text("v\n1\n")
    query = """
        WITH total AS (SELECT sum(v) AS s FROM t)
        SELECT s FROM total UNION ALL SELECT s FROM total UNION ALL SELECT sum(v) FROM t
    """
    frame = mrfast.sql(query, t=mrfast.read_csv(tmp_path))
    rows = frame.rows().map(lambda row: row["s"])
    assert frame.to_arrow()["s"].to_pylist() == rows.collect() == [1, 1, 1]
    (tmp_path / "b.csv").write_text("v\n10\n")
    assert frame.to_arrow()["s"].to_pylist() == rows.collect() == [11, 11, 11]
    assert sum(stage.name.startswith("read_csv") for stage in mrfast.last_report().stages) == 2


def test_a_file_that_appears_during_a_run_is_in_none_of_its_scans(tmp_path, default_engine):
    (tmp_path / "a.csv").write_text("v\n1\n")

    def arrive(value: int) -> int:
        (tmp_path / "b.csv").write_text("v\n10\n")
        return value

    query = "SELECT sum(arrive(v)) AS s FROM t UNION ALL SELECT sum(v) FROM t"
    frame = mrfast.sql(query, t=mrfast.read_csv(tmp_path), functions={"arrive": arrive})
    assert frame.to_arrow()["s"].to_pylist() == [1, 1]


@pytest.mark.parametrize("text", ["${pay}", "%${pay}%", "${hivevar:pay}", ":pay", "$pay", "{pay}"])
def test_a_parameter_inside_quotes_is_refused(text):
    with pytest.raises(SqlError, match="write :pay without quotes"):
        mrfast.sql(f"SELECT * FROM t WHERE pay LIKE '{text}'", t=PAYMENTS, params={"pay": "card"})


def test_text_that_only_looks_like_a_parameter_is_text(inline_engine):
    query = "SELECT pay FROM t WHERE pay IN (:pay, '${other}', ':pay')"
    assert mrfast.sql(query, t=PAYMENTS, params={"pay": "card"}).count() == 3
