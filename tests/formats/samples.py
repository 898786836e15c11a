"""The data that Hadoop, Spark and mrfast each write for the others to read."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

# Hadoop's ZStandardCodec needs a native library that PySpark does not ship.
CODECS = {
    "deflate": "DefaultCodec",
    "gzip": "GzipCodec",
    "bzip2": "BZip2Codec",
    "snappy": "SnappyCodec",
    "lz4": "Lz4Codec",
}
LAYOUTS = [(None, "record"), *((codec, unit) for codec in CODECS for unit in ("record", "block"))]

WORDS = [("wörd " * (n % 7), (-7) ** (n % 23)) for n in range(40)]
"""Pairs of a Text and a LongWritable."""

_SMALL = [0, 1, -1, 127, -112, -113, -128]
WRITABLES = {
    "ByteWritable": _SMALL,
    "ShortWritable": [*_SMALL, 2**15 - 1, -(2**15)],
    "IntWritable": [*_SMALL, 2**31 - 1, -(2**31)],
    "LongWritable": [*_SMALL, 2**63 - 1, -(2**63), 2**53 + 1],
    "VIntWritable": [*_SMALL, 128, 256, 2**31 - 1, -(2**31)],
    "VLongWritable": [*_SMALL, 2**63 - 1, -(2**63), *(-(2**n) - 1 for n in range(8, 63, 8))],
    "FloatWritable": [0.0, -0.0, 1.5, 2.0**24, 2.0**-20, 0.10000000149011612, -math.inf],
    "DoubleWritable": [0.0, -0.0, 1.0, 0.1, 1e7, 9999999.5, 0.001, -2.5e-4, 1e300, math.nan],
    "BooleanWritable": [True, False],
    "NullWritable": [None, None],
    "Text": ["", "\0", "a\tb", "é𝄞", "x" * 200],
    "BytesWritable": [b"", b"\0\xff", b"abc"],
}
"""Values of each class. A file has each of them as both a key and a value."""

MAPS = [(1, {}), (2, {"a": 1, 2**40: 0.5, None: {True: b"x", "d": 1.5}})]

ORC_QUERY = """
    SELECT * FROM VALUES
    (true, 1Y, 2S, 3, 4L, 0.5F, -1.50BD, 'é', X'00FF', DATE'0001-01-01',
     TIMESTAMP'1960-01-02 03:04:05.5', TIMESTAMP_NTZ'9999-12-31 01:02:03.5', INTERVAL 3 DAYS,
     array(DATE'1500-03-01', NULL), map('k', 1), named_struct('t', TIMESTAMP_NTZ'2000-01-01')),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    AS t(flag, i8, i16, i32, i64, f32, money, text, raw, day, time, local, span, days, map, struct)
"""
ORC_ROW = {
    "flag": True,
    "i8": 1,
    "i16": 2,
    "i32": 3,
    "i64": 4,
    "f32": 0.5,
    "money": Decimal("-1.50"),
    "text": "é",
    "raw": b"\0\xff",
    "day": date(1, 1, 1),
    "time": datetime(1960, 1, 2, 3, 4, 5, 500000),
    "local": datetime(9999, 12, 31, 1, 2, 3, 500000),
    "span": timedelta(days=3),
    "days": [date(1500, 3, 1), None],
    "map": [("k", 1)],
    "struct": {"t": datetime(2000, 1, 1)},
}
DISTANT_TIMES = [
    datetime(9999, 12, 31, 23, 59, 59, 999999),
    datetime(2500, 7, 1, 12),
    datetime(2024, 7, 1, 12),
    datetime(1960, 1, 2, 3, 4, 5, 500000),
]
ORC_CODECS = ["none", "zlib", "snappy", "zstd", "lz4", "lzo"]


def _logical(base, logical_type, **more):
    return {"type": base, "logicalType": logical_type, **more}


_POINT = {"type": "record", "name": "geo.Point", "fields": [{"name": "x", "type": "float"}]}
AVRO_COLUMNS = {
    # Each has its schema, a value in Avro's JSON encoding, and that value in a Frame.
    "n": ("long", -(2**63), -(2**63)),
    "flag": ("boolean", True, True),
    "text": (["null", "string"], {"string": "é"}, "é"),
    "absent": (["int", "null"], None, None),
    "wide": (["int", "long"], {"int": 1}, 1),
    "raw": ("bytes", "\0\xff", b"\0\xff"),
    "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B", "B"),
    "money": (_logical("bytes", "decimal", precision=5, scale=2), "\xff\x6a", Decimal("-1.50")),
    "cents": (_logical("fixed", "decimal", name="C", size=1, precision=2), "\x07", Decimal(7)),
    "id": (_logical("string", "uuid"), "0" * 32, "0" * 32),
    "day": (_logical("int", "date"), -719162, date(1, 1, 1)),
    "clock": (_logical("int", "time-millis"), 1500, time(0, 0, 1, 500000)),
    "when": (_logical("long", "timestamp-millis"), -1000, datetime.fromtimestamp(-1, UTC)),
    "local": (_logical("long", "local-timestamp-micros"), 5, datetime(1970, 1, 1, 0, 0, 0, 5)),
    "point": (_POINT, {"x": 0.5}, {"x": 0.5}),
    "path": ({"type": "array", "items": "geo.Point"}, [{"x": 1.0}], [{"x": 1.0}]),
    "tags": ({"type": "map", "values": ["null", "Suit"]}, {"k": {"Suit": "A"}}, [("k", "A")]),
}
AVRO_SCHEMA = {
    "type": "record",
    "name": "Row",
    "fields": [{"name": name, "type": column[0]} for name, column in AVRO_COLUMNS.items()],
}
AVRO_CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
AVRO_ROWS = 6
