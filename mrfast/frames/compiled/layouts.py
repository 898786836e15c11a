"""The ways in which a row becomes a record, each for the interpreter and for the machine."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, Protocol

import pyarrow as pa

from mrfast.frames.compiled.arrow_rows import ArrowRows, ColumnReader, dict_reader, tuple_reader
from mrfast.frames.interchange.objects import to_objects


class RecordLayout(Protocol):
    """Gives the same records in two forms."""

    def objects(self, batch: pa.RecordBatch) -> Iterable[Any]: ...

    def rows(self, batch: pa.RecordBatch) -> ArrowRows: ...


class DictLayout:
    """Each row is a dict."""

    def objects(self, batch: pa.RecordBatch) -> Iterable[Any]:
        names = batch.schema.names
        return (dict(zip(names, row, strict=True)) for row in _tuples(batch.columns, len(batch)))

    def rows(self, batch: pa.RecordBatch) -> ArrowRows:
        return ArrowRows(batch, self.objects, dict_reader(batch.schema.names, batch.columns))


class TupleLayout:
    """Each row is a tuple."""

    def objects(self, batch: pa.RecordBatch) -> Iterable[Any]:
        return _tuples(batch.columns, len(batch))

    def rows(self, batch: pa.RecordBatch) -> ArrowRows:
        return ArrowRows(batch, self.objects, tuple_reader(batch.columns))


class PairLayout:
    """Each row is a key and a value.

    Each of the two has a width. It is a tuple of that many columns or, for None, a single column.
    """

    def __init__(self, widths: Sequence[int | None]) -> None:
        self._widths = widths

    def objects(self, batch: pa.RecordBatch) -> Iterable[Any]:
        keys, values = self._halves(batch, to_objects, lambda some: _tuples(some, len(batch)))
        return zip(keys, values, strict=True)

    def rows(self, batch: pa.RecordBatch) -> ArrowRows:
        return ArrowRows(batch, self.objects, *self._halves(batch, ColumnReader, tuple_reader))

    def _halves(
        self, batch: pa.RecordBatch, of_one: Callable[..., Any], of_several: Callable[..., Any]
    ) -> list[Any]:
        columns = iter(batch.columns)
        return [
            of_one(next(columns)) if width is None else of_several(islice(columns, width))
            for width in self._widths
        ]


def _tuples(columns: Iterable[pa.Array], count: int) -> Iterable[tuple[Any, ...]]:
    lists = list(map(to_objects, columns))
    return zip(*lists, strict=True) if lists else [()] * count
