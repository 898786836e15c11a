"""The differences in meaning between SQL dialects that sqlglot's tree does not record."""

from typing import NamedTuple

from sqlglot import Dialect
from sqlglot.dialects import BigQuery, Hive, MySQL, Postgres, SQLite

from mrfast.frames.expressions.casts import CastRules


class DialectRules(NamedTuple):
    """How one dialect behaves where dialects differ."""

    is_hive: bool
    """Whether it is Hive itself. Spark differs from Hive in a few functions."""
    like_hive: bool
    """Whether it is Hive, or a dialect derived from it, such as Spark."""
    casts_truncate: bool
    """Whether a cast to an integer drops the fraction. Otherwise it rounds."""
    like_escape: str
    """The default escape character in a LIKE pattern, if there is one."""
    substrings_count_back: bool
    """Whether a negative start counts from the end."""
    refuses_offsets: bool = False
    """Whether casts must not drop a text's offset. See `casts.OffsetMayBeLostError`."""

    @classmethod
    def of(cls, dialect: Dialect) -> "DialectRules":
        """The rules for one of sqlglot's dialects."""
        return cls(
            is_hive=type(dialect) is Hive,
            like_hive=isinstance(dialect, Hive),
            casts_truncate=isinstance(dialect, Hive | SQLite),
            like_escape="\\" if isinstance(dialect, BigQuery | Hive | MySQL | Postgres) else "",
            substrings_count_back=not isinstance(dialect, Postgres),
        )

    def cast_rules(self, *, lenient: bool) -> CastRules:
        """The rules for a CAST. If `lenient`, a bad value becomes null."""
        return CastRules(lenient, self.casts_truncate, self.like_hive, self.refuses_offsets)
