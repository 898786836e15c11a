"""The same text, in DuckDB's dialect, must give the same rows."""

import pytest

from tests.sql.generator import Generator
from tests.sql.referee import check


@pytest.mark.parametrize("seed", range(160))
def test_generated_query(seed, inline_engine):
    check(Generator(seed).query(), ordered=True)


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_generated_query_in_little_memory(seed, tiny_engine, monkeypatch):
    monkeypatch.setattr("mrfast.frames.optimizer.key_filters.FEWEST_FILTERED_ROWS", 0)
    check(Generator(seed).query(), ordered=True)


EXPRESSIONS = """
    n // 4, n % 4, n % -4, m % 2, f % 2, -n, sign(n), n / 8, m / 4, f * 0.1, f = 0.25, f IN (0, 1)
    round(f), round(f, 1), round(m), round(m, 1), round(n * 7, -1), round(m * 9, -1), ceil(m)
    sqrt(abs(f)), ln(abs(n) + 1), log(2, k + 1), log(3, k + 1), log(k + 1), exp(f), pow(n, 2)
    CAST(f AS INT), CAST(m AS INT), CAST(f AS DECIMAL(4, 1)), CAST(m AS DOUBLE), CAST(n AS BOOLEAN)
    CAST(f AS TEXT), CAST(m AS TEXT), CAST(d AS TEXT), CAST(b AS TEXT), CAST(d::TIMESTAMP AS TEXT)
    TRY_CAST(s AS DOUBLE), TRY_CAST(s AS DATE), TRY_CAST(n * 40 AS TINYINT), ' 1.5 '::INT
    TRY_CAST(m AS DECIMAL(2, 2)), TRY_CAST(s AS DECIMAL(4, 1)), '2020-01-02 03:04:05'::DATE
    substring(s, n), substring(s, n, k), substring(s, 0, 2), substring(s, -2), substring(s, 3, n)
    left(s, 2), right(s, 0), lpad(s, 3, '*'), rpad(s, 3, '*'), repeat(s, n), reverse(s), lower(s)
    ltrim(s), rtrim(s, 'bc'), starts_with(s, 'a'), contains(s, 'b'), concat_ws(s, 'x', NULL, s)
    s LIKE 'a\\b', s LIKE '%!%%' ESCAPE '!', s NOT LIKE '_!%!_' ESCAPE '!', s ILIKE 'AB%'
    regexp_matches(s, 'b.'), regexp_replace(s, '(a|b)', '<\\1>'), regexp_extract(s, '(b)(.)', 2)
    string_split(s, 'b'), string_split(s, 'b')[1], string_split(s, 'b')[k], string_split(s, 'b')[-1]
    d + INTERVAL 1 YEAR, d - INTERVAL '13' MONTH, d + INTERVAL '36 hours', d + 1, d > '2020-02-01'
    quarter(d), day(d), dayofweek(d), dayofyear(d), weekofyear(d), date_diff('day', d, d + k)
    date_trunc('week', d), date_trunc('year', d), strftime(d, '%d/%m/%Y %H:%M:%S')
    hour(d::TIMESTAMP + INTERVAL 90 MINUTE), minute(d::TIMESTAMP + INTERVAL 90 MINUTE)
    d IN ('2020-01-31', '2020-02-29'), n = '2', n IN (1.5, 2), least(n, k, 1), if(b, n, m), [n, k]
    NULL, NULL + 1, upper(NULL), n = NULL, NULL IN (1), n IN (NULL), NOT NULL, s || NULL
    CASE WHEN s = '12' THEN CAST(s AS INT) END, coalesce(1, CAST(s AS INT)), 9223372036854775808
    CAST(m * 0.0000001 AS TEXT), 'yes'::BOOLEAN, '2020-1-5'::DATE, '2020-01-05 1:2:3.5'::TIMESTAMP
    '2020-01-05T01:02:03Z'::TIMESTAMP, '2020-01-05 01:02:03.123456789'::TIMESTAMP
    coalesce(d, '2020-01-01'), d::TIMESTAMP < '2020-01-31 00:00:00.5', d < '2020-01-31'
    strpos(s, '%'), strpos(s, 'b'), strpos(s, ''), [n, k][n], ['a', 'b'][2], [1][NULL]
    m * m * m, 0.1 + 0.2 = 0.3, f IS NOT DISTINCT FROM n, d IS DISTINCT FROM NULL
"""


@pytest.mark.parametrize("items", EXPRESSIONS.strip().splitlines())
def test_expressions(items, inline_engine):
    check(f"SELECT {items} FROM t")


QUERIES = """
    SELECT 1 + 1, 'a'
    SELECT 1 WHERE FALSE
    SELECT * FROM t, u WHERE t.k = u.k AND t.n < u.n
    SELECT * FROM t JOIN u USING (k, b)
    SELECT * FROM t LEFT JOIN u ON t.k = u.k, v WHERE t.b = v.b AND u.n IS NULL
    SELECT * FROM t LEFT JOIN u ON t.k = u.k, v WHERE u.b = v.b
    SELECT * FROM t LEFT JOIN u USING (k) JOIN v ON v.k = (SELECT max(k) FROM t x WHERE x.b = u.b)
    SELECT * FROM t LEFT JOIN u ON t.k = u.k LEFT JOIN v ON u.n = v.n JOIN v w ON w.b = t.b
    SELECT * FROM t LEFT JOIN u ON t.k = u.k LEFT JOIN v ON u.b = v.b JOIN v w ON w.k = v.k
    SELECT * FROM t FULL JOIN u USING (k) FULL JOIN v USING (k)
    SELECT * FROM (SELECT k, n FROM t) NATURAL JOIN (SELECT k, s FROM u)
    SELECT * FROM t SEMI JOIN u ON t.k = u.k ANTI JOIN v ON t.n = v.n
    SELECT t.k, u.k FROM t LEFT JOIN u ON t.n < u.n - 9
    SELECT t.k, u.k FROM t FULL JOIN u ON t.k = u.k AND FALSE
    SELECT t.k, e.k FROM t LEFT JOIN e ON TRUE
    SELECT t.k, u.k FROM t JOIN u ON t.m = u.n OR t.f = u.n
    SELECT t.k, u.k FROM t JOIN u ON t.f = u.n AND t.s IS NOT DISTINCT FROM u.s
    SELECT t.k, u.n, v.s FROM t LEFT JOIN (u JOIN v ON u.k = v.k) ON t.n = u.n
    SELECT t.k, v.s FROM t, u LEFT JOIN v ON u.k = v.k WHERE t.n = u.n AND v.s IS NULL
    SELECT t.k FROM t, u WHERE (t.k = u.k AND t.b) OR (t.k = u.k AND u.b) OR (t.k = u.k)
    SELECT t.k FROM t, u WHERE (t.k = u.k AND t.b) OR (u.n > 0 AND t.k = u.k)
    SELECT t.k FROM t JOIN u ON t.k = u.k AND t.n IN (SELECT n FROM v)
    SELECT avg(n), avg(m), stddev(f), variance(n), var_pop(n), stddev_pop(m) FROM t GROUP BY k
    SELECT count_if(b), bool_and(b), bool_or(b), count(*) FILTER (WHERE b) FROM t WHERE b OR NOT b
    SELECT count(*), sum(n), max(s), count(DISTINCT k), count(NULL), sum(NULL::INT) FROM e
    SELECT k + 1 AS j, (k + 1) * 2, count(*) FROM t GROUP BY j HAVING j > 1
    SELECT 7 AS seven, k, count(*) FROM t GROUP BY seven, 2
    SELECT n AS k, count(*) FROM t GROUP BY k, n
    SELECT n + 1 AS n FROM t WHERE n > 0
    SELECT n + 1 AS j, j * 2 FROM t
    SELECT k, sum(n) AS n FROM t GROUP BY k HAVING sum(n) > 0
    SELECT k, sum(n) AS n FROM t GROUP BY k ORDER BY sum(n), k LIMIT 2
    SELECT k, -sum(n) AS n FROM t GROUP BY k ORDER BY n, k LIMIT 2
    SELECT k, b, sum(n) FROM t GROUP BY ALL
    SELECT 1 FROM t HAVING count(*) > 1
    SELECT k FROM t GROUP BY k ORDER BY count(*) DESC, k LIMIT 3
    SELECT k AS n, n AS k FROM t ORDER BY n, k LIMIT 5
    SELECT k AS n, n AS k FROM t ORDER BY t.n, t.k LIMIT 5
    SELECT t.k, u.k FROM t, u ORDER BY 2 DESC, 1 LIMIT 40
    SELECT t.k, u.k FROM t, u ORDER BY u.k DESC, t.k LIMIT 40
    SELECT DISTINCT k + 1 FROM t ORDER BY k + 1 DESC LIMIT 2
    SELECT k FROM t ORDER BY k OFFSET 20
    SELECT k FROM t ORDER BY k FETCH FIRST 3 ROWS ONLY
    SELECT * EXCLUDE (s, d) REPLACE (n + 1 AS n) FROM t
    SELECT count(*) FROM (SELECT * FROM t ORDER BY n LIMIT 5) WHERE n > -6
    (SELECT k FROM t ORDER BY k LIMIT 2) UNION ALL (SELECT n FROM u ORDER BY n DESC LIMIT 2)
    (SELECT k FROM t UNION SELECT m FROM u) ORDER BY k LIMIT 4
    SELECT NULL AS x UNION ALL SELECT s FROM t UNION SELECT 'z'
    WITH t AS (SELECT k + 1 AS k FROM t), w(j) AS (SELECT k * 2 FROM t) SELECT * FROM w
    WITH c AS (SELECT k, count(*) AS n FROM t GROUP BY k) SELECT * FROM c x, c y WHERE x.n < y.n
    SELECT * FROM (WITH u AS (SELECT 1 AS one) SELECT * FROM u), u
    SELECT * FROM (VALUES (1, 'a'), (2.5, NULL), (-3, 'c')) AS x(p, q)
    SELECT p, n FROM t AS x(p)
    SELECT k FROM t WHERE k NOT IN (SELECT k FROM u)
    SELECT k FROM t WHERE k NOT IN (SELECT k FROM e)
    SELECT n FROM t WHERE n NOT IN (SELECT n FROM u WHERE n IS NOT NULL)
    SELECT n FROM t WHERE n NOT IN (SELECT n FROM u WHERE u.k = t.k)
    SELECT n, n IN (SELECT n FROM u), 1 IN (SELECT k FROM v), NULL IN (SELECT k FROM e) FROM t
    SELECT k FROM t WHERE (k, b) IN (SELECT k, b FROM u)
    SELECT k FROM t WHERE k IN (SELECT k FROM v UNION SELECT n FROM v)
    SELECT k FROM t WHERE b OR EXISTS (SELECT t.n FROM u WHERE u.n > t.n + 6)
    SELECT k FROM t WHERE EXISTS (SELECT 1 FROM u WHERE t.b)
    SELECT k FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k GROUP BY b HAVING count(*) > 1)
    SELECT k FROM t WHERE k IN (SELECT k FROM u WHERE n IN (SELECT n FROM v WHERE v.b = u.b))
    SELECT k FROM t WHERE (SELECT count(*) FROM u WHERE u.n = t.n) = 0
    SELECT k, (SELECT count(*) + t.n FROM u WHERE u.k = t.k HAVING count(*) < 2) FROM t
    SELECT k, (SELECT DISTINCT k FROM u WHERE u.k = t.k), (SELECT k FROM e) FROM t
    SELECT k, (SELECT max(n) FROM u WHERE u.k = t.k) + count(*) FROM t GROUP BY k
    SELECT sum((SELECT max(n) FROM u WHERE u.k = t.k)), (SELECT n FROM u ORDER BY n LIMIT 1) FROM t
    SELECT n FROM t x WHERE EXISTS (SELECT 1 FROM (SELECT k AS j FROM u) x WHERE j = n)
    SELECT k, any_value(k), count(s = 'a' OR NULL), count(s = 'A' OR NULL) FROM t GROUP BY k
    SELECT x, count(*) FROM (SELECT 2 AS x, k FROM t) GROUP BY x, k ORDER BY x, 2 LIMIT 2
    SELECT k FROM (SELECT 9 AS x, k FROM t) ORDER BY x, k LIMIT 2
    SELECT t.k, one, c FROM t LEFT JOIN (SELECT 1 AS one, coalesce(n, 0) AS c, k FROM v) w USING (k)
    SELECT * FROM (SELECT k, 1 AS one FROM v WHERE b) w RIGHT JOIN u ON w.k = u.k
    SELECT * FROM t ANTI JOIN (SELECT k FROM u WHERE b) w ON t.k = w.k
    SELECT * FROM t SEMI JOIN (SELECT k FROM u WHERE b) w ON t.k = w.k
    SELECT * FROM t, (SELECT u.n, v.s FROM u RIGHT JOIN v ON u.k = v.k) w WHERE t.k = 1
    SELECT * FROM (SELECT t.k FROM t, u) x RIGHT JOIN v USING (k)
    SELECT j * 2, count(*) FROM (SELECT k + 1 AS j FROM t) GROUP BY j
    SELECT w FROM (SELECT unnest(string_split(s, 'b')) AS w FROM t) WHERE w > ''
    SELECT j FROM (SELECT k AS j FROM t) x WHERE j IN (SELECT n FROM t WHERE t.k = x.j)
    SELECT x, count(*) FROM (SELECT 2 AS x, t.k FROM t, v) GROUP BY x, k ORDER BY x, 2 LIMIT 2
    SELECT k FROM (SELECT 1 AS x, t.k FROM t, v) ORDER BY x, k DESC LIMIT 2
    SELECT j FROM (SELECT t.k AS j FROM t, v) x WHERE j IN (SELECT n FROM t WHERE t.k = x.j)
    SELECT * FROM v, (SELECT t.k FROM t SEMI JOIN u ON t.n = u.n WHERE t.b) w WHERE v.k = w.k
    SELECT * FROM v, (SELECT unnest(string_split(s, 'b')) AS w FROM t) WHERE w = s
    SELECT n + 1, sum(n + 1), avg(n + 1), max((n + 1) * k), sum(n + 1) + 1 FROM t GROUP BY n + 1
    SELECT CAST(n AS TEXT), 'n' FROM t ORDER BY n LIMIT 3
    SELECT CAST(n AS TEXT), count(*) FROM t GROUP BY n HAVING n < 0
    SELECT k, unnest(string_split(s, 'b')) FROM t
"""


@pytest.mark.parametrize("query", [line.strip() for line in QUERIES.strip().splitlines()])
def test_query(query, inline_engine):
    check(query)
