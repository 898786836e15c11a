-- Run by Hive and Spark.
CREATE TABLE customers (
  name STRING, city STRING, tags ARRAY<STRING>, basket MAP<STRING, INT>,
  address STRUCT<street:STRING, number:INT>);
LOAD DATA LOCAL INPATH '${data}/customers.txt' INTO TABLE customers;
SELECT * FROM customers ORDER BY name;
SELECT name, size(tags), basket['jam'], address.number FROM customers WHERE tags IS NOT NULL ORDER BY name;
SELECT name, tag FROM customers LATERAL VIEW explode(tags) t AS tag ORDER BY name, tag;

CREATE TABLE marked (name STRING, tags ARRAY<STRING>, basket MAP<STRING, INT>, deep ARRAY<ARRAY<STRING>>)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' COLLECTION ITEMS TERMINATED BY ',' MAP KEYS TERMINATED BY ':';
INSERT INTO marked SELECT name, tags, basket, array(array(name, 'x'), array('y')) FROM customers;
SELECT * FROM marked ORDER BY name;

CREATE TABLE odd (a TINYINT, b BIGINT, c DOUBLE, d DECIMAL(5,2), e BOOLEAN, f DATE, g TIMESTAMP, h STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t';
LOAD DATA LOCAL INPATH '${data}/odd.tsv' OVERWRITE INTO TABLE odd;
SELECT * FROM odd;
CREATE TABLE again AS SELECT * FROM odd;
SELECT * FROM again;

CREATE TABLE escaped (a STRING, b ARRAY<STRING>, c INT)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' WITH SERDEPROPERTIES (
  'field.delim' = ',', 'escape.delim' = '\\', 'colelction.delim' = '|', 'serialization.null.format' = 'NA');
LOAD DATA LOCAL INPATH '${data}/escaped.txt' INTO TABLE escaped;
INSERT INTO escaped SELECT 'c,d\\', array('e|f', NULL), 3;
SELECT * FROM escaped ORDER BY c;

CREATE TABLE floats (d DOUBLE, f FLOAT, tiny DECIMAL(20,10), code VARCHAR(3));
INSERT INTO floats VALUES (1e7, 0.1, 0.0000000001, 'abc'), (9999999.5, 1e10, 0, 'a'),
  (0.001, 1e-4, 12.5, ''), (1.2345e-20, -3, NULL, NULL), (1e21, 100, 1, 'é');
SELECT * FROM floats ORDER BY d;
