"""Refuses a plan that would give a wrong answer because dates or numbers were read as text.

Such a column, with values like 31/01/2024 or 1,234, can be copied, grouped, searched and parsed.
But its texts do not sort as its values do, and a lenient cast makes nulls of them.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mrfast.errors import InputError
from mrfast.frames.expressions.graph import post_order
from mrfast.frames.expressions.tree import Call, Col, Expr
from mrfast.frames.formats.lookalikes import Lookalike
from mrfast.frames.kernels.type_tests import is_moment, is_number
from mrfast.frames.optimizer.join_order import InnerJoins
from mrfast.frames.relations.basic import Project, Relation, Scan
from mrfast.frames.relations.grouping import Aggregate
from mrfast.frames.relations.joins import TableJoin
from mrfast.frames.relations.ordering import Sort
from mrfast.frames.sources.file_source import FileSource
from mrfast.frames.windows.relation import Window
from mrfast.plan.nodes import upstream_first

_BY_ORDER = {"less", "less_equal", "greater", "greater_equal", "greatest", "least", "min", "max"}


class _Origin(NamedTuple):
    """The column of a file from which a column of the plan was copied."""

    label: str
    name: str
    lookalike: Lookalike

    def refusal(self, outcome: str) -> InputError:
        return InputError(
            f"{self.label}: column {self.name!r} holds {self.lookalike.holds}, which are read as "
            f"text, so {outcome}; {self.lookalike.advice}; if they are meant as text, pass "
            f"schema={ ({self.name: 'string'}) }"
        )


def check_text_columns(root: Relation) -> None:
    """Raises InputError if the plan orders such a column, or casts it leniently."""
    origins: dict[Relation, dict[str, _Origin]] = {}
    for relation in upstream_first(root):
        found = {n: origin for source in relation.inputs for n, origin in origins[source].items()}
        if isinstance(relation, Scan) and isinstance(source := relation.source, FileSource):
            found = {n: _Origin(source.label, n, kind) for n, kind in source.lookalikes.items()}
        elif found and isinstance(relation, Project):
            for step in relation.steps:
                _check_calls(step.values, found)
                copied = {n: v.name for n, v in step.columns.items() if isinstance(v, Col)}
                copies = {n: found[old] for n, old in copied.items() if old in found}
                found = {n: origin for n, origin in found.items() if n not in step.columns} | copies
        elif found:
            _check_calls(_conditions(relation), found)
            _check_order(_ordered_columns(relation), found)
        if isinstance(relation, Aggregate):
            found = {name: found[name] for name in relation.keys if name in found}
        origins[relation] = {n: o for n, o in found.items() if n in relation.schema.names}


def _conditions(relation: Relation) -> Iterable[Expr]:
    if isinstance(relation, TableJoin) and relation.condition is not None:
        return [relation.condition]
    return relation.conditions if isinstance(relation, InnerJoins) else relation.predicates


def _ordered_columns(relation: Relation) -> Iterator[str | None]:
    if isinstance(relation, Sort):
        yield from (key.name for key in relation.keys)
    elif isinstance(relation, Window):
        yield from (key.name for key in relation.order)
        yield from (f.column for f in relation.functions.values() if f.how in _BY_ORDER)
    elif isinstance(relation, Aggregate):
        for total in relation.totals:
            yield from total.inputs() if total.how in _BY_ORDER else (k.name for k in total.order)


def _check_order(names: Iterable[str | None], origins: Mapping[str, _Origin]) -> None:
    for name in names:
        if name and name in origins and origins[name].lookalike.misorders:
            raise origins[name].refusal("they would be put in the wrong order")


def _check_calls(values: Iterable[Expr], origins: Mapping[str, _Origin]) -> None:
    for call in (node for node in post_order(values) if isinstance(node, Call)):
        names = [arg.name for arg in call.args if isinstance(arg, Col) and arg.name in origins]
        if call.function in _BY_ORDER:
            _check_order(names, origins)
        elif names and call.function == "sql_cast" and origins[names[0]].lookalike.miscasts:
            kind, rules = call.options
            if rules.lenient and (is_moment(kind) or is_number(kind)):
                raise origins[names[0]].refusal(f"a cast to {kind} would make them null")
