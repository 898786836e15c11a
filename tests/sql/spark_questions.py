"""Seeded questions for Spark with ANSI mode off: casts, functions and time zones.

To record Spark's answers anew, which needs Java and PySpark:

    python -m benchmarks.loopback python -m tests.sql.spark_questions [SCALE]

A larger SCALE asks about more rows. The file that is checked in has scale 1.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

RECORDED = Path(__file__).with_name("spark_answers.jsonl")

OF_NUMBER_TEXT = [
    f"CAST(s AS {kind})"
    for kind in ("TINYINT", "INT", "BIGINT", "DOUBLE", "DECIMAL(6, 2)", "DECIMAL(38, 0)", "BOOLEAN")
]
OF_TIME_TEXT = [
    *("CAST(s AS DATE)", "CAST(s AS TIMESTAMP)", "CAST(CAST(s AS TIMESTAMP) AS STRING)"),
    *(f"{name}(s)" for name in ("to_date", "year", "quarter", "dayofweek", "weekofyear")),
    *(f"{name}(s)" for name in ("hour", "minute", "second", "last_day")),
    *("trunc(s, 'MM')", "date_trunc('hour', s)", "add_months(s, -13)", "date_add(s, 45)"),
    *("datediff(s, '2000-03-01')", "date_format(s, 'yyyy/MM/dd HH:mm')"),
]
OF_WORDS = ["upper(s)", "lower(s)"]
OF_INSTANTS = [
    *("hour(t)", "minute(t)", "dayofyear(t)", "to_date(t)", "trunc(t, 'MM')", "CAST(t AS STRING)"),
    *(f"date_trunc('{unit}', t)" for unit in ("minute", "hour", "day", "week", "month")),
    *("t + INTERVAL 1 DAY", "t - INTERVAL 1 DAY", "t + INTERVAL 1 MONTH", "t + INTERVAL 3 HOUR"),
    *("t > to_date(t)", "t = CAST(CAST(t AS STRING) AS TIMESTAMP)"),
    *("t < TIMESTAMP '2023-11-05 01:30:00'", "t >= TIMESTAMP '2023-11-05 07:00:00Z'"),
    *("t >= '2023-03-12 02:30:00'", "t < DATE '2023-11-05'"),
]
OF_STRINGS = [
    *("md5(s)", "sha1(s)", "sha2(s, 224)", "sha2(s, 256)", "sha2(s, 512)", "hash(s)", "hash(s, 7)"),
    *("translate(s, 'a.ß日a', 'é-')", "translate(s, 'ab', 'ba')"),
    *(f"substring_index(s, '{d}', {n})" for d in (".", "aa", "") for n in (2, 0, -1, -2)),
    *(f"split_part(s, '{d}', {n})" for d in (".", "aa", "") for n in (1, 3, -2)),
    *(f"substring(s, {n})" for n in ("-3", "0, 2", "-9, 7", "2, -1", "length(s) - 3, length(s)")),
    *("instr(s, substring(s, -1))", "sort_array(split(s, 'a'))", "concat_ws('-', split(s, 'a'))"),
    *("sort_array(array(s, NULL, 'b'))", "sort_array(array(s, NULL, 'b'), false)"),
    *("array_contains(split(s, 'a'), 'b')", "array_contains(array('b', nullif(s, '')), 'c')"),
    *("named_struct('x', s, 'y', 1).x", "struct(s, 1).col2", "map('k', s, 'l', 'm')['k']"),
    *("map('a', 1, 'b', 2)[s]", "map_keys(map('k', s))", "map_values(map('k', s, 'l', 'm'))"),
    *("size(map('k', s))", "element_at(split(s, 'a'), -1)", "element_at(map('b', 1), s)"),
]
OF_JSON = [
    f"get_json_object(s, '${path}')"
    for path in ("", ".a", ".a.b", ".a[1]", ".a[0].b", "[0]", "[1].a", "[\\'a\\']", ".é", ".a b")
]
OF_URLS = [
    *(f"parse_url(s, '{part}')" for part in ("HOST", "PATH", "QUERY", "REF", "PROTOCOL", "FILE")),
    *("parse_url(s, 'AUTHORITY')", "parse_url(s, 'USERINFO')", "parse_url(s, 'QUERY', 'k')"),
]
OF_COMPARED_TEXT = [
    *("s = 1", "s > 1", "s = 1.5", "s < 1e1", "s IN (1, 2)", "s BETWEEN 1 AND 2"),
    *("s >= DATE '2024-01-15'", "s = DATE '2024-01-15'", "s < TIMESTAMP '2024-01-15 10:00:00'"),
]
PATTERNS = [
    *("yyyy-MM-dd HH:mm:ss", "yyyyMMdd", "d/M/yy h:mm a", "dd/MMM/yyyy:HH:mm:ss Z", "yyyy-DDD"),
    *("MMMM d, yyyy", "yyyy-MM-dd\\'T\\'HH:mm:ss.SSSXXX", "yyyy-MM", "HH:mm"),
]
OF_PATTERNED_TEXT = [
    *(f"to_timestamp(s, '{pattern}')" for pattern in PATTERNS),
    *("unix_timestamp(s)", "unix_timestamp(s, 'yyyyMMdd')", "to_date(s, 'd/M/yy h:mm a')"),
    "to_timestamp(s)",
]
OF_SECONDS = [
    *(f"from_unixtime(n, '{pattern}')" for pattern in [*PATTERNS, "EEE EEEE Q k K D y S %"]),
    *("from_unixtime(n)", "CAST(n AS TIMESTAMP)", "CAST(n / 8 AS TIMESTAMP)", "hash(n)"),
    *("CAST(CAST(n / 8 AS TIMESTAMP) AS BIGINT)", "CAST(CAST(n / 8 AS TIMESTAMP) AS DOUBLE)"),
    *("timestamp_seconds(n)", "timestamp_millis(n)", "unix_millis(timestamp_micros(n))"),
    *(f"{way}_utc_timestamp(timestamp_seconds(n), 'America/Chicago')" for way in ("from", "to")),
    *("from_utc_timestamp(from_unixtime(n), 'PST')", "unix_timestamp(to_date(from_unixtime(n)))"),
    *("hash(n / 8)", "hash(n > 0)", "hash(CAST(n % 99 AS INT))", "hash(CAST(n AS DECIMAL(15, 2)))"),
    *("hash(timestamp_seconds(n))", "hash(to_date(timestamp_seconds(n)))", "hash(1, n, NULL)"),
    "hash(CAST(n AS FLOAT))",
]
OF_ZONED_SECONDS = [
    *("unix_timestamp(t)", "CAST(t AS BIGINT)", "date_format(t, 'yyyy-MM-dd HH:mm XXX Z X xx')"),
]
# Clocks change at 2:00, at midnight, by half an hour, and by a whole day.
ZONES = {
    "America/Chicago": (2023, 2038, 2500),
    "America/Sao_Paulo": (2018,),
    "America/Havana": (2023,),
    "Australia/Lord_Howe": (2023, 2040),
    "Pacific/Apia": (2011,),
}

NUMBERS = [
    *("", " ", ".", "-", "+", "-.", "1.", ".5", "-0", "0x10", "2024_01", "1e3", "1E-2", "1e", "e1"),
    *("1,000", "1 2", "--1", "1.2.3", "1d", "1.5F", "1L", "NaN", "nan", "-nan", "nan(1)", "inf"),
    *("-Infinity", "1e999", "1e-999", "127", "128", "-128.9", "-129", "9999.995", "9999.994"),
    *("2147483648", "9223372036854775807", "-9223372036854775808", "9223372036854775808"),
    *("9" * 38, "9" * 38 + ".5", "0" * 45 + "7", "0." + "4" * 50, "\u00a01", "\x001\x1f", "\t1\n"),
    *("true", " T ", "Yes", "n", "FALSE", "on", "0"),
]
TIMES = [
    *("", "2024", "2024-1", "20240115", "202401", "24-01-15", "2024/01/15", "2024-W03-1"),
    *("2023-02-29", "2024-02-29", "1900-02-29", "0000-00-00", "0001-01-01", "9999-12-31", "2024-"),
    *(
        "2024-01-15T",
        "2024-01-15 x",
        "2024-01-15x",
        "2024-01 10:11",
        "2024-01-15 10",
        "+2024-01-15",
    ),
    *("2024-01-15 24:00:00", "2024-01-15 23:59:60", "2024-01-15 10:11Z", "2024-01-15 10:11:12."),
    *("2024-01-15 10:11:12.123 UTC", "1969-12-31 23:59:59.9999999", "2024-01-15  10:11:12"),
    *("2023-11-05 01:30:00 America/Chicago", "2023-03-12 02:30:00 America/Chicago"),
]
TIME_ZONES = [
    *(
        "Z",
        " UTC",
        "GMT",
        "+02:00",
        "-0530",
        "+5",
        " -08",
        "+1:30",
        " UTC+3",
        "+19:00",
        "+01:02:03",
    ),
    *(" PST", " EST", " MST", " Asia/Tokyo", " Mars/Base", "z", " PM"),
]
WORDS = [
    "straße",
    "ǆ ﬁn ŉ",
    "İstanbul \u0131i",
    "ΟΔΟΣ ΟΔΟΣ. Σ ΑΣΑ",
    "ᾳ ΐ",
    "Ünï",
    "plain",
    "日本 😀",
    "",
]
STRINGS = [None, "", "a", "b", "a.b.c", ".a..", "aaa", "baaaab.aa", "straße.日本.😀", "x" * 70]
JSON = [
    *(None, "", "1", '"a"', "null", "{}", "[]", "{a: 1}", '{"a": 1', '{"a": 1} x', '{"a": 1,}'),
    *('{"a": null}', '{"a": true}', '{"a": 1.50}', '{"a": -1e3}', '{"a": 12345678901234567890}'),
    *('{"a": "x\\n\\"\\u00e9\\ud83d\\ude00\\/"}', '{"a": 1, "a": 2}', '{"a": null, "a": 2}'),
    *('{"b": {"a": 1}, "a": {"b": [1, {"c": "} ]"}]}}', ' { "a" : [ { "b" : 2 } , "x y" ] } '),
    *('[{"a": 1}, {"a": "z"}]', '{"a": [1, null]}', '{"\\u00e9": 1, "a b": 2}', '{"é": "ü"}'),
    *('{"a": 01}', '{"a": tru}', '{"a": "\\x"}', '{"a": 1, "b": [}', '{"a": ""}', "[null]"),
]
URLS = [
    *(None, "", "http://a.com", "https://u:p@a.b.com:8080/x/y.html?j=1&k=2&k=3#top", "/x?k=%20"),
    *("http://a.com/?k=", "http://a.com?kk=1&k", "http://a.com/#", "http://a.com/x?", "a.com/x"),
    *("http://[::1]:80/", "http://a_b.com/x", "http://a.com/a b", "http://a.com/%zz", "//a.com/x"),
    *("mailto:a@b.com", "file:///tmp/x", "http://a.com/é?k=ü", "http://a.com/?k=a|b", "http://"),
    *("HTTP://1.2.3.4/", "http://a.com:x/", "http://a.com/?k=[1]", "http://a.com/#a#b"),
]
COMPARED_TEXT = [
    *(None, "", "1", "01", " 1 ", "1.0", "1.5", "2", "1e0", "x", "2024-01-15", "2024-1-5"),
    *("2024-01-15 09:00:00", "2024-01-15 11:00:00"),
]
PATTERNED_TEXT = [
    *(None, "", "2024-01-15 10:11:12", "2024-02-30 10:11:12", "2024-01-15 24:00:00", "2024-01-15"),
    *("2024-1-5 10:11:12", "2024-01-15 10:11:12 x", " 2024-01-15 10:11:12", "20240229", "20230229"),
    *("2024011", "5/1/24 12:07 AM", "15/11/99 12:07 pm", "5/1/24 1:07 PM", "5/1/24 13:07 PM"),
    *("10/Oct/2000:13:55:36 -0700", "10/OCT/2000:13:55:36 +0530", "10/Oct/2000:13:55:36 Z"),
    *("2024-366", "2023-366", "2024-001", "May 5, 2024", "september 30, 1500", "Sep 3, 2024"),
    *("2024-01-15T10:11:12.123Z", "2024-01-15T10:11:12.5+02:00", "2024-01-15T10:11:12.1234Z"),
    *("2024-01", "2024-13", "23:59", "1969-12-31 23:59:59"),
]
SECONDS = [None, 0, -1, 1, 43_200, 951_782_400, 1_699_147_800, 1_678_588_200, -(10**9), 2**33 + 5]


def damaged(random, text, alphabet):
    """Now and then, with a character added, dropped or replaced."""
    if random.random() < 0.6:
        return text
    place = random.randrange(len(text) + 1)
    return text[:place] + random.choice(["", *alphabet]) + text[place + random.randrange(2) :]


def number_text(random):
    def digits():
        return str(random.randrange(10 ** random.choice([1, 2, 3, 5, 10, 19])))

    text = random.choice(["", "", "-", "+", " "]) + digits()
    text += random.choice(["", "", f".{digits()}", f".{digits()}e{random.randint(-9, 9)}"])
    return damaged(random, text, " .-+e_,0")


def time_text(random):
    def field(low, high):
        return str(random.randint(low, high)).zfill(random.choice([1, 2, 2, 2]))

    pieces = [
        f"{random.choice([1582, 1899, 1969, 2000, 2024, 2100])}-{field(1, 12)}-{field(1, 31)}",
        f"{random.choice(' T')}{field(0, 23)}:{field(0, 59)}",
        f":{field(0, 59)}" + random.choice(["", "", f".{random.randrange(10**8)}"]),
        random.choice(TIME_ZONES),
    ]
    return damaged(random, "".join(pieces[: random.randint(1, 4)]), " -:.T0x")


def clock_changes(zone, year):
    """The first whole hours, in seconds since 1970, at which the zone has a new offset."""
    start = datetime(year, 1, 1, tzinfo=UTC)
    hours = [start + timedelta(hours=hour) for hour in range(365 * 24)]
    offsets = [hour.astimezone(ZoneInfo(zone)).utcoffset() for hour in hours]
    changed = (place for place in range(1, len(hours)) if offsets[place] != offsets[place - 1])
    return [int(hours[place].timestamp()) for place in changed]


def instants(random, zone, scale):
    """Close to each change of the clocks, and a day or a month from it."""
    return [
        change + 86_400 * days + 900 * random.randint(-5, 4)
        for year in ZONES[zone]
        for change in clock_changes(zone, year)
        for days in [0, 0, -1, 1, random.choice([-31, -30, -28])] * scale
    ]


def questions(scale):
    """Each is a session's time zone, a column's name, its values, and expressions over it."""
    random = Random(0)
    yield "UTC", "s", NUMBERS + [number_text(random) for _ in range(60 * scale)], OF_NUMBER_TEXT
    yield "UTC", "s", TIMES + [time_text(random) for _ in range(70 * scale)], OF_TIME_TEXT
    yield "UTC", "s", WORDS, OF_WORDS
    for zone in ZONES:
        yield zone, "t", instants(random, zone, scale), OF_INSTANTS + OF_ZONED_SECONDS
    yield "UTC", "s", STRINGS, OF_STRINGS
    yield "UTC", "s", JSON, OF_JSON
    yield "UTC", "s", URLS, OF_URLS
    yield "UTC", "s", COMPARED_TEXT, OF_COMPARED_TEXT
    yield "UTC", "s", PATTERNED_TEXT, OF_PATTERNED_TEXT
    yield "UTC", "n", SECONDS, OF_SECONDS


def ask(spark, zone, column, values, expressions):
    """Dates come back as days since 1970, times as microseconds, and decimals as text."""
    spark.conf.set("spark.sql.session.timeZone", zone)
    kind = "string" if column == "s" else "long"
    read = "timestamp_seconds(v)" if column == "t" else "v"
    rows = spark.createDataFrame([(value,) for value in values], f"v {kind}")
    rows = rows.selectExpr(f"{read} AS {column}")
    plain = {"date": "unix_date({})", "timestamp": "unix_micros({})", "decimal": "string({})"}
    kinds = [field.dataType.typeName() for field in rows.selectExpr(*expressions).schema]
    asked = [plain.get(k, "{}").format(e) for k, e in zip(kinds, expressions, strict=True)]
    answers = zip(*rows.selectExpr(*asked).collect(), strict=True)
    return zip(expressions, kinds, answers, strict=True)


def session():
    from pyspark.sql import SparkSession

    settings = {
        "spark.sql.ansi.enabled": "false",
        "spark.sql.legacy.timeParserPolicy": "CORRECTED",
        "spark.sql.shuffle.partitions": "1",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def record(scale):
    spark, lines = session(), []
    for zone, column, values, expressions in questions(scale):
        lines.append({"spark": spark.version, "zone": zone, "column": column, "values": values})
        lines += ask(spark, zone, column, values, expressions)
    spark.stop()
    RECORDED.write_text("".join(json.dumps(line, separators=",:") + "\n" for line in lines))


def recorded():
    """Each is a table's description, an expression, its type in Spark, and its values."""
    for line in map(json.loads, RECORDED.read_text().splitlines()):
        if isinstance(line, dict):
            table = line
        else:
            yield table, *line


if __name__ == "__main__":
    record(int(sys.argv[1]) if sys.argv[1:] else 1)
