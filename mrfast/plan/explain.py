"""Describes a plan without running it."""

from mrfast.errors import printable
from mrfast.plan.exchange import Exchange
from mrfast.plan.nodes import Node, upstream_first

_OUTLINE_STEPS = 6


def explain(root: Node) -> str:
    """One line a step, sources first. A step reads the one above unless it names others."""
    lines: list[str] = []
    last_line: dict[Node, int] = {}
    for node in upstream_first(root):
        sources = [last_line[parent] for parent in node.parents]
        for position, text in enumerate(_steps(node)):
            elsewhere = not position and sources and sources != [len(lines)]
            reads = f" <- {', '.join(map(str, sources))}" if elsewhere else ""
            lines.append(f"{len(lines) + 1:>3} {printable(text)}{reads}")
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
    return printable(" > ".join(reversed(labels)))


def _steps(node: Node) -> list[str]:
    steps = []
    if isinstance(node, Exchange):
        if node.combiner:
            steps.append(_marked(node.combiner.label, node.combiner.native))
        steps.append(f"shuffle by {node.partitioning.label}")
    if node.label:
        steps.append(_marked(node.label, node.native))
    return [*steps, "cache"] if node.cached else steps


def _marked(label: str, native: bool) -> str:
    return f"{label} [{'native' if native else 'python'}]"
