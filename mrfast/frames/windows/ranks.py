"""The window functions that read no column. Each needs `.over(...)`."""

from mrfast.frames.expressions.tree import Expr, WindowCall, whole_number


def row_number() -> Expr:
    """Numbers the rows of each partition from 1. Rows that tie keep their input order."""
    return WindowCall("row_number", ())


def rank() -> Expr:
    """One more than the number of rows that sort before this one: 1, 1, 3."""
    return WindowCall("rank", ())


def dense_rank() -> Expr:
    """The rank without gaps after ties: 1, 1, 2."""
    return WindowCall("dense_rank", ())


def percent_rank() -> Expr:
    """The rank as a fraction, from 0.0 for the first row to 1.0 for the last."""
    return WindowCall("percent_rank", ())


def cume_dist() -> Expr:
    """The fraction of the partition's rows that sort before this one or tie with it."""
    return WindowCall("cume_dist", ())


def ntile(tiles: int) -> Expr:
    """Cuts each partition into so many nearly equal parts, and numbers them from 1."""
    return WindowCall("ntile", (), named={"tiles": whole_number("ntile", tiles, least=1)})
