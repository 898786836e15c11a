"""Finds the reader and the writer for a table's declared format."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from mrfast.frames.api.frame import Frame
from mrfast.frames.formats.format import TableFormat
from mrfast.frames.formats.hive.delimited import DELIMITERS, DelimitedSerDe, levels_in
from mrfast.frames.formats.hive.json_lines import JsonLines
from mrfast.frames.formats.hive.open_csv import OpenCsv
from mrfast.frames.formats.hive.output import write_encoded
from mrfast.frames.formats.hive.regex import Regex
from mrfast.frames.formats.hive.serde import SerDe
from mrfast.frames.formats.orc.reader import Orc
from mrfast.frames.formats.parquet.reader import Parquet
from mrfast.hive.warehouse.definitions import Table, schema_of
from mrfast.io.reading.decoding import Encoding
from mrfast.sql.errors import SqlError, unsupported

COLUMNAR = ("parquet", "orc")

SERDES = {
    "delimited": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    "csv": "org.apache.hadoop.hive.serde2.OpenCSVSerde",
    "json": "org.apache.hive.hcatalog.data.JsonSerDe",
    "regex": "org.apache.hadoop.hive.serde2.RegexSerDe",
    "parquet": "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    "orc": "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
}
"""Hive's class for each format."""

# These would change how files are read, and are not followed.
_REFUSED = (
    "timestamp.formats",
    "hive.lazysimple.extended_boolean_literal",
    "textinputformat.record.delimiter",
    "parquet.column.index.access",
    "orc.force.positional.evolution",
    "dots.in.keys",
)
_CODECS = {"none": None, "uncompressed": None}


def reader_for(table: Table) -> TableFormat:
    """The format that reads a table's files. Raises if the definition makes no sense."""
    settings = _settings(table)
    if refused := [name for name in _REFUSED if settings.get(name, "false").lower() != "false"]:
        raise unsupported(f"the property {refused[0]!r}")
    if table.storage.format == "parquet":
        return Parquet()
    if table.storage.format == "orc":
        return Orc([column.name for column in table.columns])
    return serde_for(table)


def serde_for(table: Table, is_export: bool = False) -> SerDe:
    """The SerDe of a table of text. For `is_export`, see `DelimitedSerDe`."""
    settings, schema = _settings(table), schema_of(table.columns)
    shared: dict[str, Any] = {
        "table": str(table.name),
        "encoding": Encoding.checked(settings.get("serialization.encoding", "utf-8"), "strict"),
        "header_lines": _count(settings, "skip.header.line.count"),
        "footer_lines": _count(settings, "skip.footer.line.count"),
    }
    match table.storage.format:
        case "delimited":
            return _delimited(settings, schema, is_export=is_export, **shared)
        case "csv":
            separator = _character(settings.get("separatorChar", ","))
            quote = _character(settings.get("quoteChar", '"'))
            # OpenCSVSerde takes its default for the escape, a quote, to mean a backslash.
            escape = _character(settings.get("escapeChar", '"').replace('"', "\\"))
            if len({separator, quote, escape}) < 3:
                raise SqlError("separatorChar, quoteChar and escapeChar must all differ")
            return OpenCsv(separator=separator, quote=quote, escape=escape, **shared)
        case "json":
            return _json(settings, schema, **shared)
        case "regex":
            return _regex(settings, schema, **shared)
    raise unsupported(f"the format {table.storage.format!r}")


def write_rows(
    rows: Frame,
    table: Table,
    path: str,
    keys: Sequence[str] = (),
    text_codec: str | None = None,
    is_export: bool = False,
) -> None:
    """Writes an output folder in a table's format, with a subfolder for each value of `keys`."""
    format = table.storage.format
    if format == "regex":
        raise SqlError(f"{table.name} cannot be written: Hive's RegexSerDe only reads")
    if format not in COLUMNAR:
        write_encoded(rows, serde_for(table, is_export).encode, path, text_codec, keys)
        return
    options: dict[str, Any] = {"partition_by": keys, "overwrite": True}
    if codec := _settings(table).get("orc.compress" if format == "orc" else "parquet.compression"):
        options["compression"] = _CODECS.get(codec.lower(), codec.lower())
    (rows.write_orc if format == "orc" else rows.write_parquet)(path, **options)


def _delimited(settings: Mapping[str, str], schema: pa.Schema, **options: Any) -> DelimitedSerDe:
    if settings.get("line.delim", "\n") not in ("\n", "10"):
        raise unsupported("LINES TERMINATED BY anything but '\\n'", "Hive refuses it too")
    given = [
        settings.get("field.delim") or settings.get("serialization.format"),
        settings.get("collection.delim") or settings.get("colelction.delim"),  # So Hive 2 spelt it.
        settings.get("mapkey.delim"),
    ]
    chosen = [_byte(text) if text else DELIMITERS[level] for level, text in enumerate(given)]
    if max(map(levels_in, schema.types), default=0) >= len(DELIMITERS):
        raise SqlError(
            f"delimited text nests at most {len(DELIMITERS) - 1} levels; store it as ORC"
        )
    escape = settings.get("escape.delim")
    return DelimitedSerDe(
        delimiters=bytes(chosen) + DELIMITERS[len(chosen) :],
        escape=_byte(escape) if escape else None,
        null=settings.get("serialization.null.format", "\\N").encode(),
        last_takes_rest=_is_on(settings, "serialization.last.column.takes.rest"),
        **options,
    )


def _json(settings: Mapping[str, str], schema: pa.Schema, **options: Any) -> JsonLines:
    # One JSON SerDe gives these keys to the columns in turn, and the others ignore them.
    paths = re.findall(r"[^,\s]+", settings.get("paths", "").lower())
    if not set(paths) <= set(schema.names):
        raise unsupported("'paths' that are not the columns' names", "use 'mapping.COLUMN'")
    named = ((name.partition("."), key) for name, key in settings.items())
    keys = {column.lower(): key for (kind, _, column), key in named if kind == "mapping"}
    lenient = _is_on(settings, "ignore.malformed.json")
    return JsonLines(keys=keys, ignores_malformed=lenient, **options)


def _regex(settings: Mapping[str, str], schema: pa.Schema, **options: Any) -> Regex:
    if "input.regex" not in settings:
        raise SqlError("RegexSerDe needs WITH SERDEPROPERTIES ('input.regex' = ...)")
    if any(map(pa.types.is_nested, schema.types)):
        raise SqlError("RegexSerDe cannot read an ARRAY, a MAP or a STRUCT")
    ignores_case = _is_on(settings, "input.regex.case.insensitive")
    serde = Regex(pattern=settings["input.regex"], ignores_case=ignores_case, **options)
    if re.search(r"&&|\[:\w+:\]", serde.pattern):
        raise unsupported("&& or [:name:] in input.regex", "they mean other things in Java")
    try:
        groups = serde.compiled.groups
    except re.error as error:
        raise SqlError(f"input.regex cannot be read: {error.msg}") from None
    if groups != len(schema):
        raise SqlError(f"input.regex has {groups} groups, and the table {len(schema)} columns")
    return serde


def _settings(table: Table) -> dict[str, str]:
    """Hive gives a SerDe the table's properties as well as its own."""
    return {**table.storage.properties, **table.properties}


def _is_on(settings: Mapping[str, str], name: str) -> bool:
    return settings.get(name, "").lower() == "true"


def _count(settings: Mapping[str, str], name: str) -> int:
    if not re.fullmatch(r"\d{1,6}", text := settings.get(name, "0").strip()):
        raise SqlError(f"{name} must be a number of lines, not {text!r}")
    return int(text)


def _byte(text: str) -> int:
    """Hive reads a delimiter such as '9' as a character's code, and otherwise takes the first."""
    is_code = re.fullmatch(r"\d{1,3}", text) and int(text) < 128
    return int(text) if is_code else _character(text)


def _character(text: str) -> int:
    if not (text and text[0].isascii()):
        raise unsupported(f"{text!r} as a delimiter, a quote or an escape", "it must be ASCII")
    return ord(text[0])
