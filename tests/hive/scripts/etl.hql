-- Run by Hive and Spark.
-- A nightly job: text in, and partitioned tables out.
SET hivevar:least=5;
SET hivevar:columns=id, customer, amount;
CREATE DATABASE IF NOT EXISTS shop COMMENT 'the shop';
USE shop;
DROP TABLE IF EXISTS orders;
CREATE TABLE orders (
  id INT, customer STRING COMMENT 'who; paid', day DATE, amount DECIMAL(8,2), qty INT,
  paid BOOLEAN, placed TIMESTAMP)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' STORED AS TEXTFILE;
LOAD DATA LOCAL INPATH '${data}/orders.csv' INTO TABLE orders;
CREATE VIEW valid AS SELECT * FROM orders WHERE id IS NOT NULL;
SELECT * FROM valid ORDER BY id;
SELECT ${hivevar:columns} FROM shop.valid WHERE amount > ${least} ORDER BY id;

CREATE TABLE sales (id BIGINT, customer STRING, amount DECIMAL(10,3), placed TIMESTAMP)
PARTITIONED BY (year INT, month INT) STORED AS ORC;
INSERT OVERWRITE TABLE sales PARTITION (year, month)
SELECT ${columns}, placed, year(day), month(day) FROM valid;
INSERT INTO TABLE sales PARTITION (year = 2023, month = 12) VALUES (7, 'cid', 1.5, NULL);
INSERT INTO sales PARTITION (year = 2024, month) SELECT 8, 'dee', 2, NULL, 3;
SHOW PARTITIONS sales;
SELECT year, month, count(*), sum(amount), max(placed) FROM sales GROUP BY year, month ORDER BY 1, 2;

-- Only the partitions that get rows are replaced.
INSERT OVERWRITE TABLE sales PARTITION (year, month)
SELECT id, upper(customer), amount * 2, placed, year, month FROM sales WHERE month = 1 AND id > 1;
INSERT OVERWRITE TABLE sales PARTITION (year = 2024, month = 3)
SELECT id, customer, amount, placed FROM valid WHERE id < 0;
SELECT * FROM sales ORDER BY id;
ALTER TABLE sales DROP PARTITION (year = 2023);
ALTER TABLE sales PARTITION (year = 2024, month = 2) RENAME TO PARTITION (year = 2025, month = 2);
ALTER TABLE sales ADD IF NOT EXISTS PARTITION (year = 2026, month = 1) PARTITION (year = 2026, month = 2);
ALTER TABLE sales RENAME TO history;
SHOW PARTITIONS history;
SHOW PARTITIONS history PARTITION (month = 2);
TRUNCATE TABLE history PARTITION (year = 2024);
SELECT id, year FROM history ORDER BY id;

CREATE TABLE totals STORED AS PARQUET AS
SELECT customer, sum(amount) AS total, avg(qty) AS mean FROM valid GROUP BY customer;
CREATE TABLE copy LIKE totals;
INSERT INTO copy SELECT * FROM totals WHERE total > 10;
INSERT INTO copy (total, customer) VALUES (1, 'eve'), (2.345, NULL);
SELECT * FROM copy ORDER BY total;
USE default;
SHOW TABLES IN shop;
SHOW TABLES IN shop LIKE 'co*|val*';
DROP DATABASE shop CASCADE;
SHOW DATABASES;
