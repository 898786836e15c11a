"""Describes a plan without running it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from mrfast.compiler.chains.explaining import chain_refusals, fold_refusal
from mrfast.compiler.chains.segments import Input
from mrfast.compiler.transforms import Ending, Shape
from mrfast.context import Tuning
from mrfast.kernels.shuffle.fold import Operation
from mrfast.plan.exchange import Exchange
from mrfast.plan.nodes import Apply, Node, upstream_first
from mrfast.plan.operators import Operator
from mrfast.plan.reducers import Reducer
from mrfast.plan.streams import Groups, Stream

_OUTLINE_STEPS = 6
_NATIVE, _PYTHON = "[native]", "[python]"


def explain(root: Node, compiles: bool = True) -> str:
    """One line a step, sources first. A step reads the one above unless it names others."""
    nodes = upstream_first(root)
    marks = _marks_of_chains(nodes) if compiles else {}
    lines: list[str] = []
    last_line: dict[Node, int] = {}
    for node in nodes:
        sources = [last_line[parent] for parent in node.parents]
        for position, text in enumerate(_steps(node, marks.get(node), compiles)):
            elsewhere = not position and sources and sources != [len(lines)]
            reads = f" <- {', '.join(map(str, sources))}" if elsewhere else ""
            lines.append(f"{len(lines) + 1:>3} {text}{reads}")
            sources = [len(lines)]
        last_line[node] = sources[0]
    return "\n".join(lines)


def outline(node: Node) -> str:
    """One line: the source and the last few steps."""
    labels: list[str] = []
    while True:
        shuffle = "shuffle" if isinstance(node, Exchange) else ""
        labels += filter(None, ["cache" if node.cached else "", node.label or shuffle])
        if not node.parents:
            break
        node = node.parents[0]
    if len(labels) > _OUTLINE_STEPS:
        labels[_OUTLINE_STEPS - 2 : -1] = ["..."]
    return " > ".join(reversed(labels))


def _steps(node: Node, mark: str | None, compiles: bool) -> list[str]:
    steps = []
    if isinstance(node, Exchange):
        if node.combiner:
            steps.append(f"{node.combiner.label} {_mark_in_shuffle(node.combiner, compiles)}")
        steps.append(f"shuffle by {node.partitioning.label}")
        mark = _mark_in_shuffle(node.reducer, compiles)
    if node.label:
        steps.append(f"{node.label} {mark or (_NATIVE if node.native else _PYTHON)}")
    return [*steps, "cache"] if node.cached else steps


def _mark(refusal: str | None) -> str:
    return f"{_PYTHON} {refusal}" if refusal else _NATIVE


def _mark_in_shuffle(step: Operator | Reducer, compiles: bool) -> str:
    if compiles and step.fold and step.fold.operation == Operation.CALL:
        return _mark(fold_refusal(step.fold.create, step.fold.add))
    if compiles and isinstance(step, Operator) and step.transform:
        return _marks(Groups, [step])[0]
    return _NATIVE if step.native else _PYTHON


def _marks_of_chains(nodes: Sequence[Node]) -> dict[Node, str]:
    """Functions that follow one another are compiled together, as they will be in a task."""
    readers = Counter(parent for node in nodes for parent in node.parents)
    chains: dict[Node, list[Apply]] = {}
    for node in nodes:
        if isinstance(node, Apply) and (node.operator.transform or node.operator.ending):
            (parent,) = node.parents
            goes_on = (
                parent in chains
                and not parent.cached
                and not chains[parent][-1].operator.ending
                and len(chains[parent]) < Tuning.deepest_fusion
            )
            earlier = (
                []
                if not goes_on
                else chains.pop(parent)
                if readers[parent] == 1
                else chains[parent]
            )
            chains[node] = [*earlier, node]
    marks: dict[Node, str] = {}
    for chain in chains.values():
        (source,) = chain[0].parents
        kind = source.stream_type.stored_type() if source.cached else source.stream_type
        marks |= zip(chain, _marks(kind, [node.operator for node in chain]), strict=True)
    return marks


def _marks(source: type[Stream], operators: Sequence[Operator]) -> list[str]:
    transforms = [operator.transform for operator in operators if operator.transform]
    ending = operators[-1].ending or Ending(Shape.RECORD)
    refusals = chain_refusals(Input(source.is_objects, source.are_pairs), transforms, ending)
    return [_mark(refusals.get(index)) for index in range(len(operators))]
