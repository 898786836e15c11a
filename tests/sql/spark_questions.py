"""Seeded questions for Spark with ANSI mode off: casts, date functions and time zones.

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
        yield zone, "t", instants(random, zone, scale), OF_INSTANTS


def ask(spark, zone, column, values, expressions):
    """Dates come back as days since 1970, times as microseconds, and decimals as text."""
    spark.conf.set("spark.sql.session.timeZone", zone)
    kind, read = ("string", "v") if column == "s" else ("long", "timestamp_seconds(v)")
    rows = spark.createDataFrame([(value,) for value in values], f"v {kind}")
    rows = rows.selectExpr(f"{read} AS {column}")
    plain = {"date": "unix_date({})", "timestamp": "unix_micros({})", "decimal": "string({})"}
    kinds = [field.dataType.typeName() for field in rows.selectExpr(*expressions).schema]
    asked = [plain.get(k, "{}").format(e) for k, e in zip(kinds, expressions, strict=True)]
    answers = zip(*rows.selectExpr(*asked).collect(), strict=True)
    return zip(expressions, kinds, answers, strict=True)


def record(scale):
    from pyspark.sql import SparkSession

    settings = {
        "spark.sql.ansi.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    lines = []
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
