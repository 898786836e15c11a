"""Computes expressions on a record batch.

A branch of a CASE, or a later operand of AND or OR, must not fail or call a user's function on a
row that does not need it. But it is quickest to compute whole columns. So there are two passes:

1. Each node is computed on all rows, except for those that call user code, those that fail, and
   those that depend on either. Most expressions end here.
2. The remaining nodes are computed from the top down, each on only the rows that need it.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.expressions.comparisons import case_when
from mrfast.frames.expressions.functions import as_mask, implementation
from mrfast.frames.expressions.graph import Recursion, post_order, run_recursion
from mrfast.frames.expressions.operands import Datum, as_array
from mrfast.frames.expressions.tree import (
    Call,
    Case,
    Col,
    Deferred,
    Expr,
    Literal,
    Logic,
    UserCall,
    WindowCall,
)
from mrfast.frames.interchange.casts import exact_cast
from mrfast.frames.interchange.columns import to_column


def evaluate(expression: Expr, batch: pa.RecordBatch, where: pa.Array | None = None) -> pa.Array:
    """Computes a value for each row. Rows for which `where` is not true may get any value."""
    return evaluate_all([expression], batch, where)[0]


def evaluate_all(
    expressions: Sequence[Expr], batch: pa.RecordBatch, where: pa.Array | None = None
) -> list[pa.Array]:
    """Like `evaluate`, for several expressions. A node that they share is computed once."""
    run = _Evaluation(expressions, batch)
    if not all(map(run.is_complete, expressions)):
        rows = as_array(_is_true(pa.scalar(True) if where is None else where), len(batch))
        run_recursion(run.demand([(root, rows) for root in expressions]))
    return [as_array(run.values[id(root)], len(batch)) for root in expressions]


def compute(node: Expr, operands: Sequence[Datum], rows: int) -> Datum:
    """Computes one node, other than a column, from the values of its operands."""
    match node:
        case Literal():
            return node.value
        case WindowCall():
            raise TypeError(
                "it is not element-wise; a window function needs .over(...), in select, "
                "with_columns or filter, and for one row per group there is group_by(...).agg"
            )
        case Deferred():
            raise TypeError("SQL text cannot be used here; compute it first, with with_columns")
        case Call(function="cast" | "sql_cast"):
            try:
                return implementation(node.function)(*operands, *node.options)
            except pa.ArrowInvalid as error:
                raise pa.ArrowInvalid(f"{error}{_origin(node)}") from None
        case Call():
            return implementation(node.function)(*operands, *node.options, **node.named)
        case Logic():
            return pc.call_function(f"{node.function}_kleene", list(map(as_mask, operands)))
        case UserCall():
            if not rows:
                return pa.nulls(0, node.kind)
            result = node.function(*(as_array(operand, rows) for operand in operands))
            if len(values := exact_cast(to_column(result), node.kind)) != rows:
                raise ValueError(f"{node} gave {len(values)} values for {rows} rows")
            return values
    return case_when([as_mask(value) for value in operands[:-1:2]], [*operands[1::2], operands[-1]])


def _origin(cast: Expr) -> str:
    """Names the columns that a cast reads, for its error. Internal names have a # in them."""
    columns = (node.name for node in post_order([cast]) if isinstance(node, Col))
    names = ", ".join(repr(name) for name in dict.fromkeys(columns) if "#" not in name)
    return names and f", in a cast that reads column {names}"


class _Evaluation:
    """The values of nodes for one batch, by id. Making one runs the first pass."""

    def __init__(self, roots: Sequence[Expr], batch: pa.RecordBatch) -> None:
        order = post_order(roots)
        self.values: dict[int, Datum] = {}
        self._partial: dict[int, pa.Array] = {}
        """For a node that has been computed on only some rows, the mask of those rows."""
        self._uses = Counter(map(id, [*roots, *(arg for node in order for arg in node.args)]))
        for node in order:
            if isinstance(node, Col):
                self.values[id(node)] = batch.column(node.name)
            elif not isinstance(node, UserCall) and all(id(a) in self.values for a in node.args):
                with suppress(pa.ArrowInvalid):  # The rows that fail may not be needed.
                    self._compute_all_rows(node, len(batch))

    def is_complete(self, node: Expr) -> bool:
        """Whether the node has a value for every row."""
        return id(node) in self.values and id(node) not in self._partial

    def demand(self, wanted: Sequence[tuple[Expr, pa.Array]]) -> Recursion[None]:
        """The second pass: computes each of these nodes on the rows of its mask.

        Masks are merged on the way down, so a node that several branches use is visited once.
        """
        needs: dict[int, pa.Array] = {}

        def add_need(node: Expr, rows: pa.Array) -> None:
            needs[id(node)] = pc.or_(needs[id(node)], rows) if id(node) in needs else rows

        def is_boundary(node: Expr) -> bool:
            return self.is_complete(node) or isinstance(node, Case | Logic)

        for node, rows in wanted:
            add_need(node, rows)
        order = post_order([node for node, _ in wanted], is_boundary)
        for node in reversed(order):
            for arg in () if is_boundary(node) else node.args:
                add_need(arg, needs[id(node)])
        for node in order:
            rows = needs[id(node)]
            if self.is_complete(node) or not self._uses[id(node)]:
                continue  # An inner call has computed it, and may have dropped it again.
            if id(node) in self._partial:
                rows = pc.and_not(rows, self._partial[id(node)])
                if not rows.true_count:
                    continue
            if isinstance(node, Case | Logic):
                yield self._demand_branches(node, rows)
            if rows.false_count:
                self._compute_some_rows(node, rows)
            else:
                self._compute_all_rows(node, len(rows))

    def _demand_branches(self, node: Case | Logic, rows: pa.Array) -> Recursion[None]:
        """Computes each condition on the rows still undecided, and each branch on its own rows."""
        branches = []
        for place in range(0, len(node.args) - 1, 2):
            yield self.demand([(node.args[place], rows)])
            holds = as_mask(self.values[id(node.args[place])])
            is_and = isinstance(node, Logic) and node.function == "and"
            decided = pc.and_(rows, _is_true(pc.invert(holds) if is_and else holds))
            rows = pc.and_not(rows, decided)
            if isinstance(node, Case):
                branches.append((node.args[place + 1], decided))
        yield self.demand([*branches, (node.args[-1], rows)])

    def _compute_all_rows(self, node: Expr, count: int) -> None:
        self.values[id(node)] = compute(node, [self.values[id(arg)] for arg in node.args], count)
        self._partial.pop(id(node), None)
        # Dropping each value after its last use keeps a long chain's memory constant.
        for key in map(id, node.args):
            self._uses[key] -= 1
            if not self._uses[key]:
                del self.values[key]

    def _compute_some_rows(self, node: Expr, rows: pa.Array) -> None:
        """Computes a node on the rows of a mask, and merges them with those that it has already."""
        whole = (self.values[id(arg)] for arg in node.args)
        operands = [v if isinstance(v, pa.Scalar) else v.filter(rows) for v in whole]
        found = as_array(compute(node, operands, rows.true_count), rows.true_count)
        places = pc.subtract(pc.cumulative_sum(rows.cast(pa.int64())), 1)
        values = found.take(pc.if_else(rows, places, None))
        if id(node) in self._partial:
            values = pc.if_else(rows, values, self.values[id(node)])
            rows = pc.or_(rows, self._partial[id(node)])
        self.values[id(node)], self._partial[id(node)] = values, rows


def _is_true(condition: Datum) -> Datum:
    return pc.coalesce(as_mask(condition), False)
