"""SQL's scalar functions and operators. Importing a module here registers its rules."""

# ruff: noqa: F401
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
from mrfast.sql.functions.rules import RULES as RULES
