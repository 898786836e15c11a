"""Where Frames come from."""

from collections.abc import Sequence

import pyarrow as pa

from mrfast.api.arguments import record_count
from mrfast.api.frame import Frame
from mrfast.api.table_writers import names_of
from mrfast.io.decoding import Encoding
from mrfast.io.locations import FileSystem, Paths, as_names
from mrfast.io.tables.format import TableFormat
from mrfast.plan.frames.file_source import FileSource
from mrfast.plan.frames.schemas import SchemaLike, check_unique
from mrfast.runtime.engine import current_engine


def read_parquet(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    filesystem: FileSystem = None,
) -> Frame:
    """The rows of Parquet files, folders or globs. Folders named key=value become columns.

    Only the columns that the job uses are read, and only the files and row groups that can pass
    its filters. A dict as `schema` sets the types of some columns; a `pyarrow.Schema` is the
    whole of it. The rest is inferred from a sample of the files, or with `infer_all` from all.
    """
    from mrfast.io.tables.parquet import Parquet

    return _scan(Parquet(), as_names(path, filesystem), columns, schema, infer_all)


def read_csv(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    delimiter: str | None = None,
    quote: str | None = '"',
    header: bool | None = None,
    names: Sequence[str] | None = None,
    skip_rows: int = 0,
    skip_blank_rows: bool = True,
    skip_bad_rows: bool = False,
    null_values: Sequence[str] = (),
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    split: bool = True,
    filesystem: FileSystem = None,
) -> Frame:
    """As `read_parquet`, for CSV. A value that its column's type would change is an error.

    Each file's `delimiter` is found among comma, semicolon, tab and bar. Its first row, after
    `skip_rows` lines, is the header, unless `header` is false or the columns are given `names`.
    `skip_bad_rows` drops, and counts, rows with too many or too few cells. `null_values` are
    null in any column. `decimal` and `thousands` are the marks in numbers, and `date_format`,
    such as "%d/%m/%Y", is for dates or times that are not in ISO 8601.
    """
    from mrfast.io.tables.cells import MISSING, Spelling
    from mrfast.io.tables.csv import Csv
    from mrfast.io.tables.csv_layout import Dialect

    if names is None and header is False and isinstance(schema, pa.Schema):
        names = schema.names
    if names is not None:
        check_unique(names := names_of("names", names))
    nulls = names_of("null_values", null_values)
    format = Csv(
        encoding=Encoding.checked(encoding, errors),
        dialect=Dialect(delimiter, quote, header, names, record_count(skip_rows)),
        spelling=Spelling(decimal or ".", thousands, MISSING + nulls, date_format),
        decimal_is_known=bool(decimal or thousands),
        null_values=nulls,
        skip_blank_rows=skip_blank_rows,
        skip_bad_rows=skip_bad_rows,
        same_columns=columns is None and not isinstance(schema, pa.Schema),
        split=split,
    )
    return _scan(format, as_names(path, filesystem), columns, schema, infer_all)


def read_json(
    path: Paths,
    *,
    columns: Sequence[str] | None = None,
    schema: SchemaLike | None = None,
    infer_all: bool = False,
    encoding: str = "utf-8",
    errors: str = "strict",
    filesystem: FileSystem = None,
) -> Frame:
    """As `read_parquet`, for JSON Lines: an object a line, whose keys are the columns.

    A column of mixed values, or of integers too long for any other type, is their JSON text.
    """
    from mrfast.io.tables.json import JsonLines

    format = JsonLines(encoding=Encoding.checked(encoding, errors))
    return _scan(format, as_names(path, filesystem), columns, schema, infer_all)


def _scan(
    format: TableFormat,
    names: tuple[str, ...],
    columns: Sequence[str] | None,
    schema: SchemaLike | None,
    infer_all: bool,
) -> Frame:
    chosen = None if columns is None else names_of("columns", columns)
    source = FileSource(format, names, chosen, schema, infer_all, lambda: current_engine().temp_dir)
    return Frame.scan(source)
