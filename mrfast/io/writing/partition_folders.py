"""Folders named key=value, as Hive, Spark, DuckDB and pyarrow write them.

Spark refuses a table that has a folder called `key=`, so rows whose key is "" go to the folder for
null, as Spark's own do. The names of their parts tell them apart: `part-00000-empty01.parquet` has
a digit for each folder above it, which is 1 where the value is "".
"""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from mrfast.io.filesystems.locations import is_hidden

NULL = "__HIVE_DEFAULT_PARTITION__"

_UNSAFE_IN_VALUE = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\\[\]^{}]""")
# DuckDB and Polars do not decode keys, so only what would break a path or hide it is escaped.
_UNSAFE_IN_KEY = re.compile(r"^\.|[\x00-\x1f\x7f/:=?\\]|%(?=[0-9A-Fa-f]{2})")
_EMPTY_TAG = re.compile(r"part-\d+-empty([01]+)\.")


def place_for(keys: Sequence[str], values: Sequence[str | None]) -> tuple[str, str]:
    """Returns the folder for rows with these values, and the tag for the names of their parts.

    The pair differs for all values, and the folder cannot lead out of the output.

    >>> place_for(["day", "shop"], ["1/2", ""])
    ('day=1%2F2/shop=__HIVE_DEFAULT_PARTITION__', '-empty01')
    """
    names = (f"{_spell_key(k)}={_spell_value(v)}" for k, v in zip(keys, values, strict=True))
    digits = "".join("1" if value == "" else "0" for value in values)
    return "/".join(names), f"-empty{digits}" if "1" in digits else ""


def partition_of(path: str) -> str:
    """Returns the partition of a file: its folder, with `key=` where a value is "".

    >>> partition_of("day=1/shop=__HIVE_DEFAULT_PARTITION__/part-00000-empty01.csv")
    'day=1/shop='
    """
    *folders, name = path.split("/")
    tag = _EMPTY_TAG.match(name)
    digits = (tag[1] if tag else "").zfill(len(folders))[-len(folders) :] if folders else ""
    return respelled(
        "/".join(
            folder.removesuffix(NULL) if digit == "1" else folder
            for folder, digit in zip(folders, digits, strict=True)
        )
    )


def respelled(partition: str) -> str:
    """Escapes a partition's keys in the current way. Format version 1 escaped more characters."""
    if "%" not in partition:
        return partition
    named = (folder.partition("=") for folder in partition.split("/"))
    return "/".join(f"{_spell_key(unquote(k))}={v}" if equals else k for k, equals, v in named)


def keys_of(path: str) -> dict[str, str | None]:
    """Returns the partition columns and values that a file's path gives its rows."""
    named = (folder.partition("=") for folder in partition_of(path).split("/"))
    return {
        unquote(key): None if value == NULL else unquote(value)
        for key, equals, value in named
        if key and equals
    }


def escaped_name(text: str, unsafe: re.Pattern[str]) -> str:
    """Escapes text for use as a folder's name.

    Percent-encodes the `unsafe` characters, and any ending that would hide a folder.
    """
    name = unsafe.sub(lambda found: _escaped(found[0]), text)
    return name[:-1] + _escaped(name[-1]) if is_hidden(f"x{name}") else name


def _spell_key(key: str) -> str:
    return escaped_name(key, _UNSAFE_IN_KEY)


def _spell_value(value: str | None) -> str:
    if not value:
        return NULL
    return _escaped(NULL[0]) + NULL[1:] if value == NULL else escaped_name(value, _UNSAFE_IN_VALUE)


def _escaped(character: str) -> str:
    return f"%{ord(character):02X}"
