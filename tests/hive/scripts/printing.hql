-- Run by Hive.
CREATE TABLE t (n INT COMMENT 'a number', s STRING, raw BINARY) PARTITIONED BY (p STRING);
INSERT INTO t PARTITION (p) VALUES (1, 'a', 'ab', 'one'), (2, NULL, 'c', 'two');
DESCRIBE t;
SHOW COLUMNS IN t;
SET hive.cli.print.header=true;
SET hive.resultset.use.unique.column.names=false;
SELECT * FROM t WHERE n = 1;
SELECT n, n + 1, t.s AS Name FROM t WHERE n = 2;
SHOW PARTITIONS t;
SET hive.cli.print.header=false;
SET hive.cli.print.header;
SELECT named_struct('A', n / 2), map(1, 'x\t'), array(s, NULL) FROM t WHERE n = 1;
SELECT TRANSFORM (array(1, 2), map('a', 1), s, 1.5e10, true) USING 'cat' FROM t WHERE n = 2;

INSERT OVERWRITE LOCAL DIRECTORY '${data}/out' SELECT array(1, 2), map('a', 1), s, raw FROM t;
CREATE EXTERNAL TABLE lines (line STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' LOCATION '${data}/out';
SELECT translate(line, '\001\002\003', '123') AS line FROM lines ORDER BY line;

INSERT OVERWRITE DIRECTORY '${data}/out' SELECT 'a:1,a:2,b:3,' FROM t WHERE n = 1;
CREATE EXTERNAL TABLE maps (m MAP<STRING, INT>)
ROW FORMAT DELIMITED COLLECTION ITEMS TERMINATED BY ',' MAP KEYS TERMINATED BY ':' NULL DEFINED AS 'b'
LOCATION '${data}/out';
SELECT m, size(m), m['a'] FROM maps;

CREATE EXTERNAL TABLE middle (id STRING, customer STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
LOCATION '${data}/middle' TBLPROPERTIES ('skip.header.line.count' = '2', 'skip.footer.line.count' = '1');
LOAD DATA LOCAL INPATH '${data}/orders.csv' INTO TABLE middle;
SELECT * FROM middle;

CREATE TABLE typed (id INT, customer STRING) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde';
LOAD DATA LOCAL INPATH '${data}/orders.csv' INTO TABLE typed;
SELECT max(id), sum(id) FROM typed;
