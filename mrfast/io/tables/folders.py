"""Folders named key=value, as Hive, Spark, DuckDB and pyarrow write them."""

import re
from urllib.parse import unquote

NULL = "__HIVE_DEFAULT_PARTITION__"

_UNSAFE = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\\[\]^{}]""")


def folder_for(key: str, value: str | None) -> str:
    """A different name for every value, that cannot lead anywhere else or be taken for hidden."""
    key = re.sub(r"^[._]", _escaped, _UNSAFE.sub(_escaped, key))
    if value is None:
        return f"{key}={NULL}"
    return f"{key}={'%5F' + NULL[1:] if value == NULL else _UNSAFE.sub(_escaped, value)}"


def values_in(folders: str) -> dict[str, str | None]:
    named = (name.partition("=") for name in folders.split("/"))
    return {
        unquote(key): None if value == NULL else unquote(value)
        for key, equals, value in named
        if key and equals
    }


def _escaped(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"
