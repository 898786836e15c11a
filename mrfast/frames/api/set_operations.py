"""Plans INTERSECT and EXCEPT, as a grouping of both sides' rows.

Grouping, unlike a join, takes two nulls to be the same.
"""

from mrfast.frames.api.operations import united
from mrfast.frames.expressions.aggregates import Request, aggregated
from mrfast.frames.expressions.tree import Col, lit, when
from mrfast.frames.relations.basic import Relation, extended, filtered, selected, spare_names
from mrfast.frames.relations.repeat import Repeat


def compared(left: Relation, right: Relation, *, in_right: bool, duplicates: bool) -> Relation:
    """The rows of `left` that are, or are not, in `right`.

    With `duplicates`, each row of `right` matches just one of `left`. Otherwise rows are distinct.
    """
    if not (names := left.schema.names):
        raise ValueError("intersect and subtract need at least one column")
    spare = spare_names(*names, *right.schema.names)
    mark, total, on_right, times = (next(spare) for _ in range(4))
    both = united(extended(left, {mark: lit(None, "bool")}), extended(right, {mark: lit(True)}))
    requests = {total: Request(None, "count"), on_right: Request(Col(mark), "count")}
    counted = aggregated(both, names, requests)
    ours, theirs = Col(total) - Col(on_right), Col(on_right)
    if not duplicates:
        return selected(
            filtered(counted, [ours > 0, theirs > 0 if in_right else theirs == 0]), names
        )
    copies = when(ours < theirs, ours).otherwise(theirs) if in_right else ours - theirs
    kept = filtered(extended(counted, {times: copies}), [Col(times) > 0])
    return selected(Repeat(kept, times), names)
