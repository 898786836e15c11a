"""How a query is refused."""

from collections.abc import Iterable

from mrfast.errors import MrfastError


class SqlError(MrfastError, ValueError):
    """A query is wrong, or uses something that is not supported."""


def unsupported(construct: str, advice: str = "") -> SqlError:
    return SqlError(f"{construct} is not supported{advice and '; '}{advice}")


def unknown(kind: str, name: str, known: Iterable[str]) -> SqlError:
    return SqlError(f"no {kind} is called {name!r}; there are {', '.join(known) or 'none'}")
