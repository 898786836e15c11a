CREATE TABLE raw_sales (
  id BIGINT, customer INT, product INT, country STRING, channel STRING, quantity INT,
  price DECIMAL(7,2), sold TIMESTAMP, note STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' STORED AS TEXTFILE;

LOAD DATA LOCAL INPATH '${input}' INTO TABLE raw_sales;

CREATE TABLE sales (
  id BIGINT, customer INT, product INT, country STRING, channel STRING, quantity INT,
  price DECIMAL(7,2), sold TIMESTAMP, note STRING)
PARTITIONED BY (month INT) STORED AS ORC TBLPROPERTIES ('orc.compress' = 'SNAPPY');

INSERT OVERWRITE TABLE sales PARTITION (month)
SELECT *, month(sold) FROM raw_sales;

SELECT month, country, count(*), sum(quantity * price)
FROM sales GROUP BY month, country ORDER BY month, country;

SELECT customer, sum(quantity * price) AS spent
FROM sales WHERE channel = 'web' GROUP BY customer ORDER BY spent DESC, customer LIMIT 100;

SELECT to_date(sold) AS day, count(DISTINCT customer), max(price)
FROM sales WHERE month >= 10 AND note IS NOT NULL GROUP BY to_date(sold) ORDER BY day;
