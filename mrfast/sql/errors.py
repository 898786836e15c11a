"""The errors by which a query is refused."""

from collections.abc import Iterable

from mrfast.errors import MrfastError


class SqlError(MrfastError, ValueError):
    """A query is wrong, or uses something that is not supported."""


class UnsupportedSqlError(SqlError):
    """A query uses something that is not supported."""


class UnknownNameError(SqlError):
    """A query names something that does not exist."""

    kind = ""
    """What sort of thing that is, such as "table" or "column"."""


def unsupported(construct: str, advice: str = "") -> SqlError:
    """The error for a construct that is not supported."""
    return UnsupportedSqlError(f"{construct} is not supported{advice and '; '}{advice}")


def unknown(kind: str, name: str, known: Iterable[str]) -> SqlError:
    """The error for a name that does not exist. It lists those that do."""
    error = UnknownNameError(
        f"no {kind} is called {name!r}; there are {', '.join(known) or 'none'}"
    )
    error.kind = kind
    return error
