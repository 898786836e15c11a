"""Where Frames come from."""

from collections.abc import Sequence

import pyarrow as pa

from mrfast.api.arguments import record_count
from mrfast.errors import InputError
from mrfast.frames.api.frame import Frame
from mrfast.frames.api.writers import names_of
from mrfast.frames.formats.format import TableFormat
from mrfast.frames.interchange.schemas import SchemaLike, check_unique
from mrfast.frames.sources.file_source import FileSource
from mrfast.io.filesystems.locations import Paths, as_names
from mrfast.io.filesystems.remote_path import FileSystem
from mrfast.io.reading.decoding import Encoding
from mrfast.runtime.engine import current_engine


def read_parquet(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    file_column: str | None = None,
    filesystem: FileSystem = None,
) -> Frame:
    """The rows of Parquet files, folders or globs. Folders named key=value become columns.

    Only the columns that the job uses are read, and only the files and row groups that can pass
    its filters. A dict as `schema` sets the types of some columns; a `pyarrow.Schema` is the
    whole of it. The rest is inferred from a sample, and widened if a later value needs it;
    `infer_all` reads everything first. `file_column` names a further column, which holds the
    path of each row's file.
    """
    from mrfast.frames.formats.parquet.reader import Parquet

    return _scan(Parquet(), as_names(path, filesystem), columns, schema, infer_all, file_column)


def read_orc(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    file_column: str | None = None,
    filesystem: FileSystem = None,
) -> Frame:
    """As `read_parquet`, for ORC, whose row groups are called stripes.

    Older versions of Hive call a file's columns _col0, _col1 and so on. Such columns take their
    names by position from `schema`, if that is a `pyarrow.Schema` of other names.
    """
    from mrfast.frames.formats.orc.reader import Orc

    format = Orc(schema.names if isinstance(schema, pa.Schema) else ())
    return _scan(format, as_names(path, filesystem), columns, schema, infer_all, file_column)


def read_avro(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    file_column: str | None = None,
    filesystem: FileSystem = None,
) -> Frame:
    """As `read_parquet`, for Avro container files of records. It needs the extra `avro`."""
    try:
        from mrfast.frames.formats.avro.reader import Avro
    except ModuleNotFoundError as error:
        raise InputError(
            f"Avro needs the {error.name} package: pip install '.[avro]' in mrfast's folder"
        ) from None

    format = Avro(_chosen(columns, schema))
    return _scan(format, as_names(path, filesystem), columns, schema, infer_all, file_column)


def read_csv(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    file_column: str | None = None,
    delimiter: str | None = None,
    quote: str | None = '"',
    escape: str | None = None,
    comment: str | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    skip_rows: int = 0,
    skip_rows_after_header: int = 0,
    skip_totals: bool | None = None,
    skip_blank_rows: bool | None = None,
    skip_bad_rows: bool = False,
    pad_rows: bool = False,
    null_values: Sequence[str] = (),
    decimal: str | None = None,
    thousands: str | None = None,
    units: Sequence[str] = (),
    date_format: str | None = None,
    detect_formats: bool = True,
    encoding: str = "utf-8",
    errors: str = "strict",
    split: bool = True,
    filesystem: FileSystem = None,
) -> Frame:
    """As `read_parquet`, for CSV. A column gets a type only if that changes none of its values.

    Each file's `delimiter` is found among comma, semicolon, tab, bar and Hive's Ctrl-A. Inside
    quotes, `escape` may stand before a quote. Lines that start with `comment` are left out.

    The first row, after `skip_rows` lines, is the header, unless `header` is false or the columns
    are given `names`. Blank rows are left out, except in a file of one column, where they are
    nulls; `skip_blank_rows` decides otherwise. `pad_rows` fills short rows with nulls, and
    `skip_bad_rows` leaves out rows with too many or too few cells. Rows left out are counted.

    `skip_rows_after_header` leaves out lines such as a row of units. A last row such as
    `Total,,12.5` is an error until `skip_totals` says whether to leave it out.

    Dates and numbers such as 31/01/2024 and $1,234.50 are read as such, unless `detect_formats` is
    false. Ambiguous ones are an error until an option settles them: `decimal` and `thousands` are
    the marks in numbers, `units` such as "%" are dropped from them, and `date_format` is a format
    such as "%d/%m/%Y". `null_values` are null in any column.
    """
    from mrfast.frames.formats.cells import MISSING, Spelling, checked_date_format
    from mrfast.frames.formats.csv.dialect import Dialect
    from mrfast.frames.formats.csv.reader import Csv
    from mrfast.frames.formats.csv.rows import RowRules
    from mrfast.frames.formats.csv.spellings import Candidates

    if names is None and header is False and isinstance(schema, pa.Schema):
        names = schema.names
    if names is not None:
        check_unique(names := names_of("names", names))
    nulls = names_of("null_values", null_values)
    if escape == quote:  # That is standard CSV, as Spark's option escape='"' asks for.
        escape = None
    spelling = Spelling(
        decimal or ".",
        () if thousands is None else (thousands,),
        tuple(sorted(names_of("units", units), key=len, reverse=True)),
        date_format=checked_date_format(date_format) if date_format else "",
        missing=MISSING + nulls,
    )
    format = Csv(
        encoding=Encoding.checked(encoding, errors),
        dialect=Dialect(
            delimiter,
            quote,
            header,
            names,
            record_count(skip_rows),
            escape,
            comment,
            pad_rows,
            record_count(skip_rows_after_header),
        ),
        candidates=Candidates(spelling, bool(decimal or thousands == ","), detect_formats),
        null_values=nulls,
        rules=RowRules(
            skip_blank_rows,
            skip_bad_rows,
            pad_rows,
            keep_repeated_headers=header is not None and not skip_bad_rows,
            skip_totals=skip_totals,
        ),
        same_columns=columns is None and not isinstance(schema, pa.Schema),
        split=split,
    )
    return _scan(format, as_names(path, filesystem), columns, schema, infer_all, file_column)


def read_json(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    file_column: str | None = None,
    multiline: bool | None = None,
    record_path: str | Sequence[str] = (),
    skip_bad_rows: bool = False,
    encoding: str = "utf-8",
    errors: str = "strict",
    filesystem: FileSystem = None,
) -> Frame:
    """As `read_parquet`, for JSON. Each object is a row, and its keys are the columns.

    A file is JSON Lines, an array of objects, or indented objects. Each file shows which, unless
    `multiline` says whether objects may span lines. `skip_bad_rows` leaves out, and counts, rows
    that are not JSON objects. A column of mixed values, or of integers too long for any other
    type, is their JSON text.

    `record_path="data"` reads the rows of `{"data": [...]}`. A list of keys goes further in.
    """
    from mrfast.frames.formats.json.limits import RowLimit
    from mrfast.frames.formats.json.reader import Json

    format = Json(
        encoding=Encoding.checked(encoding, errors),
        multiline=multiline,
        skip_bad_rows=skip_bad_rows,
        chosen=_chosen(columns, schema),
        record_path=(record_path,) if isinstance(record_path, str) else tuple(record_path),
        limit=RowLimit.of(current_engine().settings),
    )
    return _scan(format, as_names(path, filesystem), columns, schema, infer_all, file_column)


def _chosen(columns: Sequence[str] | None, schema: SchemaLike | None) -> frozenset[str] | None:
    """The only columns that the user wants, or None for all."""
    names = schema.names if columns is None and isinstance(schema, pa.Schema) else columns
    return None if names is None else frozenset(names_of("columns", names))


def _scan(
    format: TableFormat,
    names: tuple[str, ...],
    columns: Sequence[str] | None,
    schema: SchemaLike | None,
    infer_all: bool,
    file_column: str | None,
) -> Frame:
    chosen = None if columns is None else names_of("columns", columns)
    if not isinstance(file_column, str | None):
        raise TypeError(f"file_column takes the name of the new column, not {file_column!r}")
    source = FileSource(
        format, names, chosen, schema, infer_all, lambda: current_engine().temp_dir, file_column
    )
    return Frame.scan(source)
