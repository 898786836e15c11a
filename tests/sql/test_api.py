"""Hive's own habits, tables, parameters, functions and refusals."""

import random
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import mrfast
from tests.sql.referee import TABLES, rows_of

pytestmark = pytest.mark.usefixtures("inline_engine")


def run(query, **options):
    return rows_of(mrfast.sql(query, TABLES, **options).to_arrow())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 / 0", None),
        ("7 % 0", None),
        ("7 / 2", 3.5),
        ("-7 DIV 2", -3),
        ("pmod(-7, 3)", 2),
        ("CAST(-1.9 AS INT)", -1),
        ("CAST('1.9' AS INT)", 1),
        ("CAST('x' AS INT)", None),
        ("CAST(2.5 AS DECIMAL)", Decimal(3)),
        ("0.1 + 0.2", Decimal("0.3")),
        ("12345678901234567890.12 * 1.5", Decimal("18518518351851851835.180")),
        ("round(-1.005e0, 2)", -1.01),
        ("round(1.0049999e0, 2)", 1.0),
        ("round(1e300, 20)", 1e300),
        ("NULL <=> NULL", True),
        ("greatest(1, NULL)", None),
        ("nvl(NULL, 2)", 2),
        ("concat('a', NULL)", None),
        ("concat_ws('-', split('a b', ' '))", "a-b"),
        ("substr('hello', 0, 2)", "he"),
        ("substr('hello', -9)", ""),
        ("instr('héllo', 'l')", 3),
        (r"'a%' LIKE 'a\\%' AND 'ab' NOT LIKE 'a\\%'", True),
        ("'abc' RLIKE 'b'", True),
        ("regexp_replace('abab', '(a)', '$1$1')", "aabaab"),
        (r"regexp_extract('a12', '(\\d)(\\d)', 2)", "2"),
        (r"split('a  b ', '\\s+')", ["a", "b", ""]),
        ("split('a,b', ',')[1]", "b"),
        ("split('a,b', ',')[2]", None),
        ("size(split('a,b', ','))", 2),
        ("array_contains(array(1, 2), 2)", True),
        ("array_contains(split('a,b', ','), lower('B'))", True),
        ("year('2020-03-04')", 2020),
        ("hour('2020-03-04 05:06:07')", 5),
        ("date_sub('2020-03-01', 1)", date(2020, 2, 29)),
        ("datediff('2020-03-01', '2020-02-01')", 29),
        ("add_months('2020-02-29', 1)", date(2020, 3, 31)),
        ("trunc(DATE '2020-02-29', 'MM')", date(2020, 2, 1)),
        ("dayofweek(DATE '2020-03-01')", 1),
        ("date_format('2020-03-04 05:06:07.5', 'yyyy/MM/dd HH:mm:ss')", "2020/03/04 05:06:07"),
    ],
)
def test_hive_expression(expression, expected):
    ((value,),) = run(f"SELECT {expression}")
    assert value == expected
    assert type(value) is type(expected)


def test_dialects_differ():
    spread = "SELECT variance(x), var_samp(x) FROM (VALUES (1), (3)) AS v(x)"
    assert run(spread) == [(1, 2)]
    assert run(spread, dialect="spark") == [(2, 2)]
    assert run("SELECT -7 / 2", dialect="postgres") == [(-3,)]
    assert run("SELECT K FROM T WHERE k = 9", dialect="snowflake") == []


def test_nulls_sort_first_in_hive():
    assert run("SELECT DISTINCT b FROM t ORDER BY b") == [(None,), (False,), (True,)]


def test_collected_values_leave_out_nulls():
    query = "SELECT collect_list(x), collect_set(x) FROM w"
    assert run(query, w={"x": [2, None, 1, 2]}) == [([2, 1, 2], [1, 2])]
    assert run("SELECT collect_list(k) FROM e") == [([],)]


@pytest.mark.parametrize(
    "words",
    [
        "docs LATERAL VIEW explode(split(line, ' ')) w AS word",
        r"(SELECT explode(split(line, '\\s')) AS word FROM docs) w",
    ],
)
def test_word_count(words, tmp_path, default_engine):
    (tmp_path / "a.txt").write_text("to be or\nnot to be\n")
    query = f"SELECT word, count(1) AS n FROM {words} GROUP BY word ORDER BY n DESC, word"
    assert run(query, docs=tmp_path) == [("be", 2), ("to", 2), ("not", 1), ("or", 1)]


def test_lateral_views_chain_and_can_be_outer():
    query = """SELECT id, x, y FROM w
        LATERAL VIEW OUTER explode(xs) a AS x LATERAL VIEW explode(array(0, x)) b AS y
        WHERE y IS NULL OR y > 0"""
    assert run(query, w={"id": [1, 2], "xs": [[5], []]}) == [(1, 5, 5), (2, None, None)]


def test_a_join_finds_its_keys_outside_its_subquery():
    query = "WITH pairs AS (SELECT t.k, u.n FROM t, u) SELECT * FROM pairs WHERE k = n"
    assert "join(inner, t.k == u.n)" in mrfast.sql(query, TABLES).explain()


def test_lateral_view_beside_a_subquery():
    inner = "SELECT x FROM w LATERAL VIEW explode(xs) a AS x WHERE x > 1"
    table = {"xs": [[1, 2]]}
    assert run(f"SELECT y FROM ({inner}) q LATERAL VIEW explode(array(x)) a AS y", w=table) == [
        (2,)
    ]
    assert run(f"SELECT x FROM w JOIN ({inner}) q", w=table) == [(2,)]


def test_a_function_is_called_once_for_a_row():
    query = "SELECT x - x FROM (SELECT draw() AS x FROM v) w"
    assert run(query, functions={"draw": (random.random, float)}) == [(0,)] * 5


def test_names_ignore_case_and_keep_their_spelling():
    table = {"Id": [1], "self": [2], "a b": [{"Inner": 3}]}
    frame = mrfast.sql("SELECT ID, id, self, `a b`.inner AS Deep, id + 1 FROM w", W=table)
    assert frame.to_arrow().to_pylist() == [{"Id": 1, "Id_1": 1, "self": 2, "Deep": 3, "_col_4": 2}]
    with pytest.raises(mrfast.SqlError, match="ignores case"):
        mrfast.sql("SELECT a FROM w", w={"a": [1], "A": [2]})


def test_times_with_a_zone_are_read_in_it():
    table = {"at": pa.array([23 * 3600], pa.timestamp("s", "Asia/Tokyo"))}
    query = "SELECT hour(at), to_date(at), at > '1970-01-02', at > '1970-01-02T00:00:00Z' FROM w"
    assert run(query, w=table) == [(8, date(1970, 1, 2), True, False)]


def test_tables_from_files(tmp_path):
    frame = mrfast.from_arrow({"a": [1, 2]})
    for format in ("parquet", "csv", "json"):
        getattr(frame, f"write_{format}")(tmp_path / format)
        assert run("SELECT sum(a) FROM w", w=tmp_path / format, unused="missing") == [(3,)]
    (bare := tmp_path / "bare").write_text("a\n5\n")
    assert run("SELECT a FROM w", w=f"csv:{bare}") == [(5,)]
    with pytest.raises(mrfast.SqlError, match="csv:"):
        run("SELECT a FROM w", w=bare)


def test_parameters_stay_values():
    params = {"text": "' OR 1 = 1 --", "some": [1, 3], "none": [], "day": date(2020, 1, 1), "n": 1}
    assert run("SELECT :text, year(:day)", params=params) == [(params["text"], 2020)]
    assert run("SELECT s FROM t WHERE s = :text OR k IN (:none)", params=params) == []
    query = "SELECT DISTINCT k FROM t WHERE k IN (:some) ORDER BY k DESC LIMIT :n"
    assert run(query, params=params) == [(3,)]
    assert run("SELECT $n + 1", params=params, dialect="duckdb") == [(2,)]
    assert run("SELECT ':n'") == [(":n",)]


def test_python_functions(default_engine):
    def shout(text: str | None, times: int) -> str | None:
        return text and text.upper() * times

    def letters(text: str) -> list[str]:
        return list(text)

    functions = {"shout": shout, "Upper": (len, int), "one": (lambda: 1, pa.int8()), "l": letters}
    table = {"s": ["ab", None]}
    query = "SELECT SHOUT(s, 2), IF(s IS NULL, 0, upper(s)), one() FROM w"
    assert run(query, w=table, functions=functions) == [("ABAB", 2, 1), (None, 0, 1)]
    assert run("SELECT explode(l('xy'))", functions=functions) == [("x",), ("y",)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT inverse(n) FROM t WHERE n = 0", "ZeroDivisionError"),
        ("SELECT inverse(2)", "truncated"),
        ("SELECT (SELECT k FROM u) FROM t", "more than one row"),
        ("SELECT CAST(s AS INT) FROM t", "cannot cast"),
        ("SELECT n * 9223372036854775807 FROM t", "overflow"),
    ],
)
def test_bad_values_fail_the_job(query, message, default_engine):
    with pytest.raises(mrfast.MrfastError, match=message):
        run(query, dialect="duckdb", functions={"inverse": (lambda n: 1 / n, int)})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT x FROM t", "no column is called 'x'; there are k, n, m, f, s, d, b"),
        ("SELECT t.x FROM t, u", "no column is called 'x'; there are k, n"),
        ("SELECT k FROM t WHERE EXISTS (SELECT 1 FROM u WHERE x = 1)", "called 'x'"),
        ("SELECT k FROM t ORDER BY x", "called 'x'"),
        ("SELECT k FROM (SELECT k, x FROM t) w", "called 'x'"),
        ("SELECT w.n FROM (SELECT k FROM t) w", "called 'n'; there are k$"),
        ("SELECT z.k FROM t", "no table is called 'z'; there are t"),
        ("SELECT * FROM z", "no table is called 'z'; there are t, u, v, e"),
        ("SELECT k FROM t, u", "ambiguous: write t.k or u.k"),
        ("SELECT k FROM t x, u x", "(?i)alias"),
        ("SELECT * FROM (SELECT t.k, u.k FROM t, u) w", "two columns called 'k'"),
        ("SELECT n FROM t GROUP BY k", "t.n must be in GROUP BY"),
        ("SELECT k FROM t WHERE sum(n) > 1", "aggregate sum"),
        ("SELECT DISTINCT k FROM t ORDER BY n", "t.n must be"),
        ("SELECT k FROM t ORDER BY 2", "2"),
        ("SELECT k FROM t LIMIT -1", "negative"),
        ("SELECT (k > 1) + 1 FROM t", "number is needed"),
        ("SELECT d = n FROM t", "cannot compute t.d = t.n"),
        ("SELECT k FROM t WHERE n", "boolean"),
        ("SELECT k FROM t UNION SELECT k, n FROM t", "1 columns, then 2"),
        ("SELECT k FROM t UNION SELECT d FROM t", "no one type"),
        ("SELECT (SELECT k, n FROM u) FROM t", "one column"),
        ("SELECT s RLIKE '(' FROM t", "regular expression"),
        ("SELECT :x", "no parameter is called 'x'"),
        ("SELECT ?", "give it a name"),
        ("SELECT FROM WHERE", "cannot read the query.*line 1"),
        ("SELECT 'open", "cannot read the query"),
        ("", "one statement, not 0"),
        ("SELECT 1; SELECT 2", "one statement, not 2"),
        ("DROP TABLE t", "DROP"),
        ("INSERT INTO t SELECT * FROM u", "INSERT"),
        ("SELECT k FROM t TABLESAMPLE (10 PERCENT)", "TABLESAMPLE"),
        ("SELECT k FROM db.t", "database name"),
        ("WITH RECURSIVE r AS (SELECT 1 AS a UNION ALL SELECT a FROM r) SELECT * FROM r", "RECURS"),
        ("SELECT kurtosis(n) FROM t", "not supported"),
        ("SELECT frobnicate(n) FROM t", "FROBNICATE"),
        ("SELECT locate('a', s, k) FROM t", "start of LOCATE that is not a constant"),
        ("SELECT s LIKE s FROM t", "not a constant"),
        ("SELECT split(s, 'a*') FROM t", "no characters"),
        ("SELECT date_format(d, 'GGG') FROM t", "in the pattern"),
        pytest.param(f"SELECT {'(' * 201}n{')' * 201} FROM t", "too deeply", id="deep"),
        ("SELECT CAST(d AS INT) FROM t", "cast from date"),
        ("SELECT p FROM t LATERAL VIEW posexplode(split(s, 'a')) x AS p", "posexplode"),
        ("SELECT (SELECT n FROM u WHERE u.k = t.k LIMIT 1) FROM t", "LIMIT in a correlated"),
        ("SELECT (SELECT sum(t.n) FROM u) FROM t", "another query"),
        ("SELECT 1 FROM t LEFT JOIN u ON u.k IN (SELECT k FROM v)", "ON of a left join"),
        (
            "SELECT 1 FROM t WHERE EXISTS (SELECT 1 FROM u WHERE EXISTS "
            "(SELECT 1 FROM v WHERE v.k = t.k))",
            "subquery of a subquery",
        ),
    ],
)
def test_refused_before_any_work(query, message):
    with pytest.raises(mrfast.SqlError, match=message) as refusal:
        mrfast.sql(query, TABLES)
    assert "\n" not in str(refusal.value)


def test_bad_arguments():
    with pytest.raises(mrfast.SqlError, match="has no columns"):
        mrfast.sql("SELECT * FROM w", w={})
    with pytest.raises(mrfast.SqlError, match="Unknown dialect"):
        mrfast.sql("SELECT 1", dialect="hiv")
    with pytest.raises(mrfast.SqlError, match="return annotation"):
        mrfast.sql("SELECT f(1)", functions={"f": lambda n: n})


def test_importing():
    program = """if True:
        import sys, mrfast
        assert not {"sqlglot", "pyarrow"} & set(sys.modules)
        sys.modules["sqlglot"] = None
        try:
            mrfast.sql("SELECT 1")
        except mrfast.SqlError as error:
            print(error)
        import mrfast.sql.casts, mrfast.sql.udfs, mrfast.sql
        del sys.modules["sqlglot"]
        print(mrfast.sql("SELECT 1 AS one").columns, mrfast.sql("SELECT 2 AS two").columns)
    """
    printed = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert printed == [
        "SQL needs the sqlglot package: pip install '.[sql]' in mrfast's folder",
        "['one'] ['two']",
    ]
