"""Helpers for reading sqlglot's tree, and for refusing the parts that we do not translate."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from mrfast.sql.errors import SqlError, unsupported

MOST_NESTING = 200
"""How deeply parentheses, brackets and CASE may be nested. A chain such as `a + b + c` is flat."""

LONGEST_QUOTE = 80
AS_WRITTEN = "as_written"
"""The key, in the `meta` of a function's node, of the call's text in the query."""

_FRAMES_PER_LEVEL = 40  # sqlglot's parser makes about 25 nested calls for each level.
_recursion_limit_lock = threading.RLock()
_CLAUSES = {
    "sample": "TABLESAMPLE",
    "method": "this kind of join",
    "db": "a database name",
}


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Raises Python's recursion limit, under which sqlglot parses only about 40 levels."""
    with _recursion_limit_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + MOST_NESTING * _FRAMES_PER_LEVEL)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


@room_to_recurse()
def shown(node: exp.Expr) -> str:
    """Prints a node as SQL, shortened for an error message."""
    call: exp.Expr | None = node
    while _is_implied(call):
        call = call and call.parent
    if call is not None and AS_WRITTEN in call.meta:
        node = call
    written = node.transform(
        lambda part: exp.Var(this=part.meta[AS_WRITTEN]) if AS_WRITTEN in part.meta else part
    )
    text = written.sql(unsupported_level=ErrorLevel.IGNORE, comments=False).strip()
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."


def _is_implied(node: exp.Expr | None) -> bool:
    """Whether it may be a call that sqlglot put inside the user's, such as a conversion."""
    is_call = isinstance(node, exp.Func) and not isinstance(node, exp.Cast | exp.Case | exp.Binary)
    return is_call and node is not None and AS_WRITTEN not in node.meta


def refusal(node: exp.Expr) -> SqlError:
    """Makes the error that says that a node is not supported."""
    if isinstance(node, exp.Window):
        return unsupported(f"the window function {shown(node)}")
    return unsupported(shown(node) or node.key.upper())


def check_parts(node: exp.Expr, *understood: str) -> None:
    """Refuses a node that has any part but those named, so that no clause is silently ignored."""
    for name, part in node.args.items():
        if part and name not in understood:
            clause = _CLAUSES.get(name, name.strip("_").replace("_", " ").upper())
            raise unsupported(f"{clause} in {shown(node)}")


def unwrapped(node: exp.Expr) -> exp.Expr:
    """Removes the parentheses around a node."""
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def terms(kind: type[exp.Connector], node: exp.Expr) -> Iterator[exp.Expr]:
    """Splits a chain of AND, or of OR, into its terms."""
    pending = [node]
    while pending:
        if isinstance(term := unwrapped(pending.pop()), kind):
            pending += [term.expression, term.this]
        else:
            yield term


def conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    """Splits a condition into terms that must all hold.

    A term that is in every branch of an OR is factored out, since it may be a join's key.
    """
    for term in terms(exp.And, condition) if condition else ():
        first, *others = branches = [list(terms(exp.And, b)) for b in terms(exp.Or, term)]
        shared = [part for part in first if others and all(part in other for other in others)]
        if not shared:
            yield term
            continue
        yield from shared
        rests = [[part for part in branch if part not in shared] for branch in branches]
        if all(rests):
            yield exp.or_(*(exp.and_(*rest) for rest in rests))
