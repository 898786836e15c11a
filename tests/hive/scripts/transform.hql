-- Run by Hive and Spark.
CREATE TABLE poem (line STRING);
LOAD DATA LOCAL INPATH '${data}/poem.txt' INTO TABLE poem;
ADD FILE ${data}/words.py;
ADD FILE ${data}/totals.py;
CREATE TABLE counts (word STRING, n INT);
FROM (
  FROM poem MAP line USING 'python3 words.py' AS word, one CLUSTER BY word
) mapped
INSERT OVERWRITE TABLE counts
REDUCE word, one USING 'python3 totals.py' AS word, n;
SELECT * FROM counts ORDER BY n DESC, word;
SELECT TRANSFORM (word, n, NULL) USING 'cat' AS (w STRING, n DOUBLE, nothing STRING) FROM counts
WHERE n > 1 ORDER BY w;
SELECT * FROM (SELECT TRANSFORM (word, n) USING 'tr a-z A-Z' FROM counts) t ORDER BY key LIMIT 2;
SELECT word, n FROM counts DISTRIBUTE BY n SORT BY n, word DESC;
SELECT word FROM counts SORT BY word LIMIT 3;

CREATE TABLE orders (
  id INT, customer STRING COMMENT 'who; paid', day DATE, amount DECIMAL(8,2), qty INT,
  paid BOOLEAN, placed TIMESTAMP)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' STORED AS TEXTFILE;
LOAD DATA LOCAL INPATH '${data}/orders.csv' INTO TABLE orders;
CREATE TABLE large (id INT, amount DOUBLE);
CREATE TABLE people (customer STRING, orders INT) PARTITIONED BY (kind STRING);
FROM (SELECT * FROM orders WHERE id IS NOT NULL) o
INSERT OVERWRITE TABLE large SELECT o.id, amount WHERE amount > 10
INSERT INTO TABLE people PARTITION (kind = 'paid') SELECT customer, count(*) WHERE paid GROUP BY customer
INSERT INTO TABLE people PARTITION (kind = 'all') SELECT customer, count(*) GROUP BY customer;
SELECT * FROM large ORDER BY id;
FROM people p JOIN orders o ON p.customer = o.customer
SELECT kind, p.customer, max(orders), count(*) GROUP BY kind, p.customer ORDER BY kind, p.customer;
WITH later AS (SELECT id + 100 AS id, amount FROM large)
INSERT OVERWRITE TABLE default.large SELECT * FROM later UNION ALL SELECT 0, 0;
SELECT * FROM large ORDER BY id;
