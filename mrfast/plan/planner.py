"""Turns a plan into the flow of its last node, running each stage as soon as it is known."""

from collections import Counter
from collections.abc import Container, MutableMapping
from contextlib import suppress

from mrfast import shipping
from mrfast.errors import InputError
from mrfast.io.reading.listing import for_each_input, matches
from mrfast.plan.flow import Flow, Runner, stages_read
from mrfast.plan.nodes import Node, upstream_first
from mrfast.plan.rewrite import rewrite
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.storing import materialized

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
    """Runs every stage of a plan but the last. Returns the flow to which the action adds a sink.

    Each shuffle is planned from the real sizes of the stages before it. Blocks are freed as soon
    as no node is left to read them.
    """
    steps = rewrite(root, cache)
    for step in steps.values():
        _check(step)
    readers = Counter(parent for step in steps.values() for parent in step.parents)
    flows = {node: cache[node] for node in (root, *readers) if node not in steps}
    for node, step in steps.items():
        inputs = [flows[parent] for parent in step.parents]
        flow = step.expand(runner, *inputs)
        if node.cached:
            flow = cache[node] = materialized(runner, flow, "cache")
        elif _is_overgrown(flow, runner) and not isinstance(step, Exchange):
            # Never straight after a shuffle, where a record may be a group larger than memory.
            flow = materialized(runner, flow, "stored")
        flows[node] = flow
        for parent in step.parents:
            readers[parent] -= 1
            if not readers[parent]:
                del flows[parent]
        if flow.inputs != stages_read(inputs):
            runner.free_all_but(stages_read(flows.values()))
    return flows[root]


def input_paths(root: Node) -> list[str]:
    """Returns every file or folder that the plan names."""

    def found(name: str) -> list[str]:
        with suppress(InputError):  # Behind a cache, an input may well be gone by now.
            return matches(name)
        return []

    names = (name for node in upstream_first(root) for name in node.input_names())
    return [path for paths in for_each_input(found, names) for path in paths]


def _is_overgrown(flow: Flow, runner: Runner) -> bool:
    """Whether so much is fused into one task that the flow should be cut by storing it."""
    return (
        flow.depth >= runner.tuning.deepest_fusion or flow.memory_consumers > _MOST_MEMORY_CONSUMERS
    )


def _check(node: Node) -> None:
    """Raises, before any stage has run, if an input is missing or a function cannot be sent."""
    for_each_input(matches, node.input_names())
    if (functions := node.functions()) is not None:
        shipping.pack(functions, what=node.label or "a function")
