"""Hive's and Spark's functions, beyond the answers that were recorded from Spark."""

import hashlib
import json
import re
from datetime import UTC, date, datetime, timedelta
from random import Random

import duckdb
import pyarrow as pa
import pytest

import mrfast
from mrfast import SqlError, TaskError, col, expr, from_arrow, rand
from tests.support import reported

pytestmark = pytest.mark.usefixtures("inline_engine")

ROWS = {"n": list(range(4000))}
USERS = {
    "user": [{"id": 1, "home": {"city": "Oslo"}}, {"id": 2, "home": None}, None],
    "tags": [["a", "b"], [], None],
    "counts": pa.array([[("a", 1), ("b", None)], [], None], pa.map_(pa.string(), pa.int64())),
}


def rows(query, dialect="hive", **tables):
    table = mrfast.sql(query, dialect=dialect, **tables).to_arrow()
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def values(value, table):
    return from_arrow(table).select(v=value).to_arrow()["v"].to_pylist()


def random_text(random, alphabet="ab.é😀"):
    text = "".join(random.choices(alphabet, k=random.randrange(9)))
    return None if random.random() < 0.1 else text


@pytest.mark.parametrize(
    "call",
    [
        *("substring(s, i, j)", "substring(s, i)", "instr(s, r)", "translate(s, 'aé😀a', '日b')"),
        *("split_part(s, '.', j + 9)", "split_part(s, 'é', -2)", "md5(s)", "sha1(s)"),
        *("[s, r][i]", "list_contains(['a', r], s)", "{'x': s, 'y': i}.y"),
    ],
)
def test_duckdb_agrees(call):
    random = Random(0)
    t = pa.table(
        {
            "s": [random_text(random) for _ in range(300)],
            "r": [random_text(random, "a") for _ in range(300)],
            "i": [random.randint(-9, 9) for _ in range(300)],
            "j": [random.randint(-8, 9) for _ in range(300)],
        }
    )[3:]
    query = f"SELECT {call} FROM t"
    assert rows(query, "duckdb", t=t) == duckdb.sql(query).fetchall()


def random_json(random, depth=0):
    kind = random.randrange(3 if depth > 2 else 6)
    if kind < 3:
        return [random.randint(-99, 99) / 4, random_text(random, 'a"\\ }é😀\n'), True][kind]
    items = [random_json(random, depth + 1) for _ in range(random.randrange(4))]
    return items if kind == 3 else dict(zip("abé", items, strict=False))


@pytest.mark.parametrize("path", [("a",), ("b", "a"), (1,), ("a", 0), ("é",)])
def test_json_paths_agree_with_python_on_whole_and_damaged_texts(path):
    random = Random(1)
    texts = [json.dumps(random_json(random), indent=random.choice([None, 1])) for _ in range(400)]
    texts += [text[: random.randrange(len(text))] for text in texts]

    def expected(text):
        try:
            value = json.loads(text)
            for step in path:
                value = None if isinstance(value, str) else value[step]
        except (ValueError, LookupError, TypeError):
            return None
        is_plain = value is None or isinstance(value, str)
        return value if is_plain else json.dumps(value, separators=",:")

    written = "$" + "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path)
    assert values(col("s").get_json_object(written), {"s": texts}) == list(map(expected, texts))


def test_very_deep_json_is_null():
    assert values(col("s").get_json_object("$[0]"), {"s": ["[" * 10**6]}) == [None]


def test_java_patterns_agree_with_python_both_ways():
    random = Random(2)
    times = [
        datetime(1000, 1, 1) + timedelta(microseconds=random.randrange(28 * 10**16))
        for _ in range(300)
    ]
    pattern = "MMMM dd, yyyy 'at' hh:mm:ss.SSSSSS a"
    texts = [f"{time:%B %d, %Y at %I:%M:%S.%f %p}" for time in times]
    assert values(col("t").date_format(pattern), {"t": times}) == texts
    assert values(col("s").to_timestamp(pattern), {"s": texts}) == times


def test_a_pattern_with_an_offset_gives_an_instant():
    parsed = values(col("s").to_timestamp("yyyy-MM-dd HH X"), {"s": ["2024-01-15 10 +02"]})
    assert parsed == [datetime(2024, 1, 15, 8, tzinfo=UTC)]


def test_unix_time_out_of_range_is_null():
    assert values(col("n").from_unixtime("yyyy"), {"n": [0, 2**62, -(2**62)]}) == [
        "1970",
        None,
        None,
    ]


def test_digests_of_bytes():
    assert values(col("b").sha2(384), {"b": [b"\xff"]}) == [hashlib.sha384(b"\xff").hexdigest()]


def test_hives_hash_is_javas():
    query = "SELECT hash(s), hash(n), hash(7, s), hash(NULL) FROM t"
    assert rows(query, t={"s": ["abc"], "n": [2**32 + 5]}) == [(96354, 4, 7 * 31 + 96354, 0)]


def test_hive_reads_urls_that_spark_refuses():
    query = "SELECT parse_url(u, 'HOST'), parse_url(u, 'QUERY', 'k') FROM t"
    table = {"u": ["http://a_b.com/x y?k=a|b"]}
    assert rows(query, t=table) == [("a_b.com", "a|b")]
    assert rows(query, "spark", t=table) == [(None, None)]


def test_list_functions_agree_with_python_on_a_sliced_column():
    random = Random(3)
    lists = [random.choices([None, 1, 2, 3], k=random.randrange(5)) or None for _ in range(200)]
    table, lists = pa.table({"v": [[9], *lists, []]})[1:], [*lists, []]
    for ours, theirs in [
        (col("v").sort_array(), lambda items: sorted(items, key=lambda item: item or 0)),
        (col("v").array_contains(2), lambda items: 2 in items),
        (col("v").array_join("-"), lambda items: "-".join(map(str, filter(None, items)))),
        (col("v")[-2], lambda items: items[-2] if items[1:] else None),
        (col("v").with_positions(), lambda v: [{"pos": n, "col": x} for n, x in enumerate(v)]),
    ]:
        assert values(ours, table) == [None if v is None else theirs(v) for v in lists]


def test_sort_array_puts_nan_last_and_sorts_structs_by_their_fields():
    floats = values(col("v").sort_array(), {"v": [[float("nan"), 1.0, None]]})
    assert repr(floats) == "[[None, 1.0, nan]]"
    pairs = [{"a": 2, "b": "x"}, {"a": 1, "b": "z"}, {"a": 1, "b": None}]
    assert values(col("v").sort_array(), {"v": [pairs]}) == [pairs[::-1]]


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("posexplode(tags) v AS a, b", [(0, "a"), (1, "b")]),
        ("OUTER posexplode(tags) v AS a, b", [(0, "a"), (1, "b"), (None, None), (None, None)]),
        ("explode(counts) v AS a, b", [("a", 1), ("b", None)]),
        ("""json_tuple('{"x.y": 1, "z": [2]}', 'x.y', 'z') v AS a, b""", [("1", "[2]")] * 3),
    ],
)
def test_lateral_views(view, expected):
    assert rows(f"SELECT a, b FROM t LATERAL VIEW {view}", t=USERS) == expected


def test_several_columns_from_one_select_item():
    query = "SELECT t.user.id, posexplode(tags) AS (place, tags), 7 FROM t WHERE size(tags) > 0"
    assert rows(query, t=USERS) == [(1, 0, "a", 7), (1, 1, "b", 7)]
    assert rows("SELECT json_tuple(s, 'a') AS (a) FROM t", t={"s": ['{"a": 1}']}) == [("1",)]


def test_fields_and_items():
    assert values(col("user.home.city"), USERS) == ["Oslo", None, None]
    assert values(col("user")["id"], USERS) == [1, 2, None]
    assert values(col("tags")[0], USERS) == ["a", None, None]
    assert values(col("counts")["a"], USERS) == [1, None, None]
    assert values(col("user.id"), {**USERS, "user.id": [7, 8, 9]}) == [7, 8, 9]


@pytest.mark.parametrize("key", [col("user.id"), expr("USER.id + 0")], ids=["path", "sql"])
def test_paths_and_sql_text_work_wherever_an_expression_does(key):
    users = from_arrow(USERS)
    assert users.filter(key > 1).count() == 1
    assert users.sort(key, descending=True).head(1)["tags"].to_pylist() == [[]]
    assert users.group_by(k=key).agg(n=(None, "count")).count() == 3
    assert users.agg(total=(key, "sum")).to_arrow().to_pylist() == [{"total": 3}]
    assert values(key.sum().over(), USERS) == [3, 3, 3]
    others = from_arrow({"n": [2, 3]})
    assert users.join(others, left_on=key, right_on="n").count() == 1
    assert users.join(others, condition=key < col("n")).count() == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "one expression") for text in ("n, n", "*", "n UNION SELECT 1")),
        ("n FROM t", "FROM"),
        ("n AS m", "keyword"),
        ("sum(n)", "aggregate"),
        ("(SELECT 1)", "subquery"),
        ("m + 1", "no column is called 'm'"),
    ],
)
def test_expr_refuses(text, message):
    with pytest.raises(SqlError, match=message):
        values(expr(text), ROWS)


def test_rand_is_uniform_and_follows_its_seed():
    drawn = values(rand(1), ROWS)
    assert drawn == values(rand(1), ROWS) != values(rand(2), ROWS)
    assert len(set(drawn)) == len(drawn)
    assert all(340 < sum(int(10 * x) == tenth for x in drawn) < 460 for tenth in range(10))


def test_a_retried_task_draws_the_same_numbers():
    seen = []

    def fail_once(numbers):
        seen.append(numbers[0].as_py())
        if len(seen) == 1:
            raise ConnectionError
        return numbers

    assert values(rand().apply(fail_once, type="double"), ROWS)[0] == seen[0] == seen[1]


def test_rand_is_not_merged():
    assert all(a != b for a, b in rows("SELECT rand(), rand() FROM t", t=ROWS))
    ((a, b),) = rows("SELECT sum(rand() * 2), sum(rand() * 2) FROM t", t=ROWS)
    assert a != b


def test_rand_is_not_duplicated():
    number = rand()
    assert not from_arrow(ROWS).filter((number < 0.5) & (number > 0.5)).count()
    assert not rows("SELECT n FROM t WHERE rand() BETWEEN 0.6 AND 0.4", t=ROWS)
    drawn = "WITH d AS (SELECT n, rand() AS r FROM t) "
    assert not rows(drawn + "SELECT * FROM d a JOIN d b ON a.n = b.n WHERE a.r <> b.r", t=ROWS)
    kept = rows(drawn + "SELECT r FROM d JOIN t USING (n) WHERE r < 0.5 ORDER BY r", t=ROWS)
    assert kept == sorted(kept)
    assert 0.4 < kept[-1][0] < 0.5
    ordered = rows("SELECT rand() AS r FROM t ORDER BY r", t=ROWS)
    assert ordered == sorted(ordered)
    groups = rows("SELECT floor(rand() * 4) AS k, count(*) FROM t GROUP BY k ORDER BY k", t=ROWS)
    assert [key for key, _ in groups] == [0, 1, 2, 3]
    with pytest.raises(SqlError, match="alias of RAND"):
        rows("SELECT rand() AS r, r + 1 FROM t", "spark", t=ROWS)
    with pytest.raises(SqlError, match="RAND with a subquery"):
        rows("SELECT n FROM t WHERE floor(rand() * 2) NOT IN (SELECT 0)", t=ROWS)


@pytest.mark.parametrize("dialect", ["hive", "spark"])
@pytest.mark.parametrize("condition", ["month = 1", "dt >= date_sub('2024-01-20', 7)"])
def test_text_folders_are_compared_as_numbers_or_dates_and_pruned(tmp_path, dialect, condition):
    for number, folder in enumerate(["month=01/dt=2024-1-15", "month=02/dt=unknown"]):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "part.csv").write_text(f"n\n{number}\n")
    table = mrfast.read_csv(tmp_path)
    assert table.schema.field("month").type == table.schema.field("dt").type == pa.string()
    assert rows(f"SELECT n FROM t WHERE {condition}", dialect, t=table) == [(0,)]
    assert reported("records_in") == 1


def test_hive_compares_text_with_integers_exactly():
    texts, numbers = {"s": ["1.5", "01", str(2**53), "x"]}, {"n": [1, 2**53 + 1]}
    assert rows("SELECT s FROM a JOIN b ON s = n", a=texts, b=numbers) == [("01",)]
    assert rows("SELECT s FROM a WHERE s IN (1, 2)", a=texts) == [("01",)]
    with pytest.raises(SqlError, match="cannot compute"):
        rows("SELECT s FROM a WHERE s = 1", "duckdb", a=texts)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT at = parsed FROM (SELECT at, CAST(s AS TIMESTAMP) AS parsed FROM t) q",
        "SELECT at = max(CAST(s AS TIMESTAMP)) FROM t GROUP BY at",
        "SELECT at IN (SELECT to_timestamp(s) FROM t) FROM t",
    ],
)
def test_a_cast_in_a_subquery_does_not_lose_an_offset(query):
    def answer(text, zone):
        at = pa.array([datetime(2024, 1, 15, 18, tzinfo=UTC)], pa.timestamp("us", zone))
        return rows(query, t={"at": at, "s": [text]})

    assert answer("2024-01-15 12:00:00", "America/Chicago") == [(True,)]
    assert answer("2024-01-15 20:00:00+02:00", "UTC") == [(True,)]
    with pytest.raises(TaskError, match="would lose the zone"):
        answer("2024-01-15 20:00:00+02:00", "America/Chicago")


@pytest.mark.parametrize(
    "call",
    [
        *("from_unixtime(n, 'YYYY-ww')", "from_unixtime(n, '%Y')", "next_day(d, 'MO')"),
        *("from_utc_timestamp(n, 'PST')", "unix_timestamp(n)"),
        *("Year(array(n))", "get_json_object('', '$.a[*]')", "sha2('a', 7)", "parse_url('', 'x')"),
    ],
)
def test_a_refused_call_is_quoted_as_it_was_written(call):
    with pytest.raises(SqlError, match=re.escape(call)):
        rows(f"SELECT {call} FROM t", t={"n": [1], "d": [date(2024, 1, 1)]})


def test_casts_take_python_types_and_name_their_column():
    assert values(col("qty").cast(int), {"qty": ["7"]}) == [7]
    with pytest.raises(TypeError, match="give a name such as"):
        col("qty").cast(list)
    with pytest.raises(TaskError, match=r"'x' to int64.*'qty'"):
        values(col("qty").cast(int), {"qty": ["x"]})
    with pytest.raises(TaskError, match=r"'x' to int32.*'t\.qty'"):
        rows("SELECT CAST(qty AS INT) FROM t", "duckdb", t={"qty": ["x"]})


def test_unknown_methods_suggest_ours():
    frame = from_arrow(ROWS)
    for owner, name, ours in [
        (col("n"), "isin", "is_in"),
        (col("n"), "alias", "keyword"),
        (frame, "withColumn", "with_columns"),
        (frame, "groupBy", "group_by"),
        (frame, "n", "col"),
    ]:
        with pytest.raises(AttributeError, match=f"no method '{name}'.*{ours}"):
            getattr(owner, name)
