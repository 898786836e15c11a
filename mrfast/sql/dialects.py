"""Where dialects give one syntax different meanings, and sqlglot's tree does not say which."""

from typing import NamedTuple

from sqlglot import Dialect
from sqlglot.dialects import BigQuery, Hive, MySQL, Postgres, SQLite

from mrfast.frames.expressions.casts import CastRules


class DialectRules(NamedTuple):
    is_hive: bool
    """Hive itself, which Spark departs from in a few functions."""
    like_hive: bool
    casts_truncate: bool
    like_escape: str
    substrings_count_back: bool
    """Whether a negative start counts from the end."""

    @classmethod
    def of(cls, dialect: Dialect) -> "DialectRules":
        return cls(
            is_hive=type(dialect) is Hive,
            like_hive=isinstance(dialect, Hive),
            casts_truncate=isinstance(dialect, Hive | SQLite),
            like_escape="\\" if isinstance(dialect, BigQuery | Hive | MySQL | Postgres) else "",
            substrings_count_back=not isinstance(dialect, Postgres),
        )

    def cast_rules(self, *, lenient: bool) -> CastRules:
        return CastRules(lenient, self.casts_truncate, self.like_hive)
