"""SQL's scalar functions and operators. Importing a module here registers its rules."""

from mrfast.sql.functions import (
    calls,
    dates,
    general,
    hive,
    hive_shorthands,
    nested,
    numbers,
    strings,
)
from mrfast.sql.functions.rules import RULES

__all__ = [
    "RULES",
    "calls",
    "dates",
    "general",
    "hive",
    "hive_shorthands",
    "nested",
    "numbers",
    "strings",
]
