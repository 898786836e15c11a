"""Finds one schema for a table's files, from their metadata, contents and folders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.frames.formats.folder_types import key_type
from mrfast.frames.formats.format import Evidence
from mrfast.frames.interchange import schemas
from mrfast.frames.sources.table_files import Listing, taken_name_error


class FoundSchema(NamedTuple):
    """A table's schema, and which of its columns come only from folder names."""

    schema: pa.Schema
    """A column whose type the user declared is of type null here."""
    only_in_folders: frozenset[str]


def find_schema(
    label: str,
    listing: Listing,
    evidence: Evidence | None,
    declared: pa.Schema,
    file_column: str | None,
) -> FoundSchema:
    """Every column of any file or folder, in a type that holds all its values."""
    kinds: dict[str, pa.DataType] = {}
    given, stored = set(declared.names), set[str]()

    def admit(source: str, fields: Iterable[pa.Field]) -> None:
        for field in fields:
            kind = pa.null() if field.name in given else schemas.plain_type(field.type)
            try:
                kinds[field.name] = schemas.common_type([kinds.get(field.name, kind), kind])
            except TypeError:
                raise InputError(
                    f"{source}: column {field.name!r} is {kind}, but in other files it is "
                    f"{kinds[field.name]}; give its type with schema="
                ) from None

    for empty in listing.empty_outputs:
        admit(label, empty.schema)
    for file, metadata, keys in {(id(it.metadata), *it.keys): it for it in listing.items}.values():
        if metadata:
            stored.update(metadata.stored.names)
            above = set(metadata.partition_by).difference(keys)  # the folder that was named
            admit(file.name, (field for field in metadata.schema if field.name not in above))
    for file, schema in evidence.schemas() if evidence else ():
        stored.update(schema.names)
        admit(file.name, schema)
    names = dict.fromkeys(key for item in listing.items for key in item.keys)
    if file_column in kinds:
        raise taken_name_error(label, str(file_column))
    for name in (name for name in names if name not in kinds):
        values = {item.keys.get(name) for item in listing.items}
        kinds[name] = key_type([value for value in values if value is not None])
    if file_column is not None:
        kinds[file_column], names[file_column] = pa.string(), None
    return FoundSchema(pa.schema(kinds.items()), frozenset(names).difference(stored))


def case_variants(schema: pa.Schema) -> list[set[tuple[str, ...]]]:
    """The groups of columns, or of nested fields, whose names differ only in case."""
    groups = defaultdict(set)
    for path in paths(schema):
        groups[*path[:-1], path[-1].casefold()].add(path)
    return [group for group in groups.values() if len(group) > 1]


def paths(fields: Sequence[pa.Field]) -> Iterator[tuple[str, ...]]:
    """The name of each column, and the names that lead to each field of a struct within one."""
    pending: list[tuple[tuple[str, ...], pa.DataType]]
    pending = [((field.name,), field.type) for field in fields]
    while pending:
        path, kind = pending.pop()
        yield path
        is_struct = pa.types.is_struct(kind)
        inner = map(kind.field, range(kind.num_fields))
        pending += [((*path, f.name if is_struct else "[]"), f.type) for f in inner]
