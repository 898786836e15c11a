-- Run by Hive and Spark.
CREATE TABLE quoted (name STRING, note STRING, n STRING)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde';
LOAD DATA LOCAL INPATH '${data}/quoted.csv' INTO TABLE quoted;
SELECT * FROM quoted;
SELECT sum(n), max(n * 2) FROM quoted;

CREATE TABLE semicolons (a STRING, b STRING, c STRING)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'
WITH SERDEPROPERTIES ("separatorChar" = "\073", "quoteChar" = "\047");
LOAD DATA LOCAL INPATH '${data}/semicolons.csv' INTO TABLE semicolons;
INSERT INTO semicolons VALUES ('e,f', NULL, '');
SELECT * FROM semicolons ORDER BY a;

CREATE TABLE log (host STRING, who STRING, at STRING, request STRING, status INT, size INT,
  referer STRING, agent STRING)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe'
WITH SERDEPROPERTIES (
  "input.regex" = "([^ ]*) - (\\S*) \\[([^\\]]*)\\] \"([^\"]*)\" (\\d+) (-|[0-9]*)(?: \"([^\"]*)\" \"(.*)\")?");
LOAD DATA LOCAL INPATH '${data}/access.log' INTO TABLE log;
SELECT * FROM log WHERE host IS NOT NULL;

CREATE TABLE events (id INT, `user` STRUCT<name:STRING, age:INT>, tags ARRAY<STRING>,
  props MAP<STRING, DOUBLE>, ok BOOLEAN)
ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe';
LOAD DATA LOCAL INPATH '${data}/events.json' INTO TABLE events;
INSERT INTO events SELECT id + 10, `user`, tags, props, ok FROM events;
SELECT id, `user`.name, `user`.age, tags, props, ok FROM events ORDER BY id;
