"""Describes a plan without running it."""

from mrfast.plan.exchange import Exchange
from mrfast.plan.nodes import Node, upstream_first


def explain(root: Node) -> str:
    """One line a step, sources first. A step reads the one above unless it names others."""
    lines: list[str] = []
    last_line: dict[Node, int] = {}
    for node in upstream_first(root):
        sources = [last_line[parent] for parent in node.parents]
        for position, text in enumerate(_steps(node)):
            elsewhere = not position and sources and sources != [len(lines)]
            reads = f" <- {', '.join(map(str, sources))}" if elsewhere else ""
            lines.append(f"{len(lines) + 1:>3} {text}{reads}")
            sources = [len(lines)]
        last_line[node] = sources[0]
    return "\n".join(lines)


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
