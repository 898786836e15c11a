"""Describes a plan without running it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from mrfast.compiler import explaining
from mrfast.compiler.transforms import Ending, Shape
from mrfast.context import Tuning
from mrfast.errors import printable
from mrfast.graphs import inputs_first
from mrfast.plan.nodes import Apply, Node, upstream_first
from mrfast.plan.operators import Operator
from mrfast.plan.rewrite import rewrite
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.reducers import FoldByKey
from mrfast.plan.streams import Groups, Stream

_OUTLINE_STEPS = 6


def explain(root: Node, compiles: bool = True) -> str:
    """Returns one line for each step, sources first.

    A step reads the one above it, unless it names others after "<-". It is marked [python] if the
    interpreter runs some of the user's code for it, and [native] otherwise.
    """
    plans = inputs_first([root], lambda end: [o for n in upstream_first(end) for o in n.origins])
    steps = {node: step for end in plans for node, step in rewrite(end).items()}
    refusals = _refusals_in_chains(steps) if compiles else {}
    lines: list[str] = []
    last_line: dict[Node, int] = {}
    for node, step in steps.items():
        texts = _shuffle_lines(step, compiles) if isinstance(step, Exchange) else []
        if step.label and not isinstance(step, Exchange):
            texts.append(_marked(step.label, step.calls_user_code, refusals.get(node, "")))
        sources = [last_line[parent] for parent in (*step.parents, *step.origins)]
        for text in [*texts, "cache"] if node.cached else texts:
            is_above = not sources or sources == [len(lines)]
            reads = "" if is_above else f" <- {', '.join(map(str, sources))}"
            lines.append(f"{len(lines) + 1:>3} {printable(text)}{reads}")
            sources = [len(lines)]
        last_line[node] = sources[0]
    return "\n".join(lines)


def outline(node: Node) -> str:
    """Returns a plan's source and last few steps in one line, for a Dataset's `repr`."""
    labels: list[str] = []
    while True:
        shuffle = "shuffle" if isinstance(node, Exchange) else ""
        labels += filter(None, ["cache" if node.cached else "", node.label or shuffle])
        if not (upstream := node.parents or node.origins):
            break
        node = upstream[0]
    if len(labels) > _OUTLINE_STEPS:
        labels[_OUTLINE_STEPS - 2 : -1] = ["..."]
    return printable(" > ".join(reversed(labels)))


def _marked(label: str, calls_user_code: bool, refusal: str | None) -> str:
    """`refusal` is None if the code compiles, and otherwise the reason why not, or ""."""
    if refusal is None or not calls_user_code:
        return f"{label} [native]"
    return f"{label} [python] {refusal}".rstrip()


def _shuffle_lines(shuffle: Exchange, compiles: bool) -> list[str]:
    def line(label: str, operator: Operator) -> str:
        refusal: str | None = ""
        if compiles and operator.calls_user_code and isinstance(operator, FoldByKey):
            refusal = explaining.fold_refusal(operator.fold.create, operator.fold.add)
        elif compiles and operator.transform:
            (refusal,) = _refusals(Groups, [operator])
        return _marked(label, operator.calls_user_code, refusal)

    before = [line(shuffle.combiner.label, shuffle.combiner)] if shuffle.combiner else []
    after = [line(shuffle.label, shuffle.reducer)] if shuffle.label else []
    return [*before, f"shuffle by {shuffle.partitioning.label}", *after]


def _refusals_in_chains(steps: dict[Node, Node]) -> dict[Node, str | None]:
    """Compiles the functions that follow one another together, as their task will."""
    readers = Counter(parent for step in steps.values() for parent in step.parents)
    # Each chain is kept under its last node.
    chains: dict[Node, dict[Node, Operator]] = {}
    refusals: dict[Node, str | None] = {}
    for node, step in steps.items():
        if isinstance(step, Apply) and step.operator.refusal:
            refusals[node] = step.operator.refusal()
        if not isinstance(step, Apply) or not (step.operator.transform or step.operator.ending):
            continue
        (parent,) = step.parents
        earlier = chains.get(parent, {})
        if earlier and (
            parent.cached or earlier[parent].ending or len(earlier) >= Tuning.deepest_fusion
        ):
            earlier = {}
        elif earlier and readers[parent] == 1:
            del chains[parent]
        chains[node] = {**earlier, node: step.operator}
    for chain in chains.values():
        (source,) = next(iter(chain)).parents
        given = steps[source].stream_type
        given = given.stored_type() if source.cached else given
        refusals |= zip(chain, _refusals(given, list(chain.values())), strict=True)
    return refusals


def _refusals(source: type[Stream], operators: Sequence[Operator]) -> list[str | None]:
    from mrfast.compiler.chains.segments import Input

    transforms = [own for operator in operators if (own := operator.transform_for(0))]
    ending = operators[-1].ending or Ending(Shape.RECORD)
    given = Input(source.is_objects, source.are_pairs)
    refusals = explaining.chain_refusals(given, transforms, ending)
    return [refusals.get(index) for index in range(len(operators))]
