-- Run by Spark.
-- What scripts rely on when all their columns are text, and Hive's own small functions.
CREATE TABLE t (n INT, s STRING, day STRING);
INSERT INTO t VALUES (1, '12', '2024-01-31'), (2, ' 1.5', '2024-02-29 12:00:00'), (3, 'x', '2023-03-15'),
  (NULL, NULL, NULL);
SELECT s + 1, -s, s * n, s / 2, abs(s), round(s), floor(s), int(s), double(s), string(n) FROM t ORDER BY n;
SELECT sum(s), avg(s), max(s), stddev_pop(s) FROM t;
SELECT nvl(n, 'none'), coalesce(s, 0), if(n > 1, s, 0.5), CASE n WHEN 1 THEN 'one' ELSE n END, nvl2(s, 1, 'no')
FROM t ORDER BY n;
SELECT v FROM (SELECT n * 5 AS v FROM t UNION ALL SELECT s FROM t) u ORDER BY v;
SELECT isnull(s), isnotnull(s), concat('[', space(n - 2), ']'), locate('2', day), locate('2', day, 4),
  find_in_set(s, 'a,x,12'), lpad(n, 3, 0), n & 2, n | 4, n ^ 3, initcap(concat(s, "ab  o'NEIL-x é"))
FROM t ORDER BY n;
SELECT months_between(day, '2023-11-30'), months_between('2024-05-15', day), format_number(n * 1234.565, 2),
  format_number(n / 8, 2), format_number(n * 1000, 0), round(degrees(acos(n / 4)), 9), radians(n), pi()
FROM t ORDER BY n;
SELECT str_to_map('a:1,b,c:2:3'), str_to_map(day, '-0', '[4 ]')['202'], unix_timestamp() > 1700000000
FROM t ORDER BY n;
SELECT a.n, part FROM t a JOIN t b ON a.n = b.n + 1 LATERAL VIEW explode(split(b.s, '\\.')) p AS part
ORDER BY a.n, part;
