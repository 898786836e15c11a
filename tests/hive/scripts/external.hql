-- Run by Hive and Spark.
CREATE EXTERNAL TABLE visits (who STRING, pages INT) PARTITIONED BY (day STRING, hour STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' LOCATION '${data}/visits';
SELECT count(*) FROM visits;
MSCK REPAIR TABLE visits;
SHOW PARTITIONS visits;
SELECT * FROM visits WHERE day = '2024-01-01' ORDER BY pages;
ALTER TABLE visits DROP PARTITION (day = '2024-01-01');
ALTER TABLE visits ADD PARTITION (day = 'a/b', hour = 'all') LOCATION '${data}/visits/day=2024-01-01/hour=09';
SHOW PARTITIONS visits;
SELECT * FROM visits ORDER BY pages;
DROP TABLE visits;

CREATE EXTERNAL TABLE early (who STRING, pages INT)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' LOCATION '${data}/visits/day=2024-01-01/hour=09';
INSERT OVERWRITE DIRECTORY '${data}/report' ROW FORMAT DELIMITED FIELDS TERMINATED BY '|'
SELECT who, pages * 1.5, NULL FROM early;
CREATE EXTERNAL TABLE report (line STRING) LOCATION '${data}/report';
SELECT * FROM report ORDER BY line;

CREATE TABLE by_name (pages INT) PARTITIONED BY (who STRING);
INSERT INTO by_name PARTITION (who) VALUES (1, 'a b'), (2, NULL), (3, 'x=y%'), (4, '');
LOAD DATA INPATH '${data}/poem.txt' INTO TABLE by_name PARTITION (who = 'poet');
SHOW PARTITIONS by_name;
SELECT count(*) AS n, sum(pages) AS total FROM by_name GROUP BY who ORDER BY n, total;
