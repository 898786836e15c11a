"""Turns a plan into the flow of its last node, running each stage as soon as it is known."""

from collections import Counter
from collections.abc import Container, Iterable, MutableMapping
from contextlib import suppress

from mrfast import shipping
from mrfast.errors import InputError
from mrfast.io.reading.listing import matches
from mrfast.plan.exchange import Exchange
from mrfast.plan.flow import Flow, Runner, Stage
from mrfast.plan.nodes import Node, upstream_first
from mrfast.plan.storing import store, with_original_type

# More than this in one task would leave each too little memory.
_MOST_MEMORY_CONSUMERS = 4


def prepare(root: Node, cache: Container[Node]) -> None:
    """Prepares the nodes that a job will run, each before its parents."""
    pending, seen = [root], {root}
    while pending:
        if (node := pending.pop()) not in cache:
            node.prepare()
            parents = [parent for parent in dict.fromkeys(node.parents) if parent not in seen]
            pending += parents
            seen.update(parents)


def plan(root: Node, runner: Runner, cache: MutableMapping[Node, Flow]) -> Flow:
    nodes = upstream_first(root, stop_at=cache.__contains__)
    fresh = [node for node in nodes if node not in cache]
    for node in fresh:
        _check(node)
    readers = Counter(parent for node in fresh for parent in node.parents)
    flows = {node: cache[node] for node in nodes if node in cache}
    for node in fresh:
        inputs = [flows[parent] for parent in node.parents]
        flow = node.expand(runner, *inputs)
        if node.cached:
            flow = cache[node] = with_original_type(flow, store(runner, flow, "cache").flow)
        elif _is_overgrown(flow, runner) and not isinstance(node, Exchange):
            # Never straight after a shuffle, where a record may be a group larger than memory.
            flow = with_original_type(flow, store(runner, flow, "stored").flow)
        flows[node] = flow
        for parent in node.parents:
            readers[parent] -= 1
            if not readers[parent]:
                del flows[parent]
        if flow.inputs != _stages_read(inputs):
            runner.free_all_but(_stages_read(flows.values()))
    return flows[root]


def input_paths(root: Node) -> list[str]:
    """Every file or folder that the plan names."""
    paths: list[str] = []
    for node in upstream_first(root):
        for name in node.input_names():
            with suppress(InputError):  # Behind a cache, an input may well be gone by now.
                paths += matches(name)
    return paths


def _is_overgrown(flow: Flow, runner: Runner) -> bool:
    return (
        flow.depth >= runner.tuning.deepest_fusion or flow.memory_consumers > _MOST_MEMORY_CONSUMERS
    )


def _stages_read(flows: Iterable[Flow]) -> frozenset[Stage]:
    return frozenset().union(*(flow.inputs for flow in flows))


def _check(node: Node) -> None:
    for name in node.input_names():
        matches(name)
    if (functions := node.functions()) is not None:
        shipping.pack(functions, what=node.label or "a function")
