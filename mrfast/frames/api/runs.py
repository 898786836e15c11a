"""Runs a Frame's plan so that its result is the one that the whole input's schema would give.

A plan that reads its inputs to the end checks their inferred types as it goes. So it is simply
run, and run again if it meets an unforeseen value. Two kinds of plan have their inputs checked by
a job of its own beforehand: one that reads only a part of an input, and one with user code, which
must neither run twice nor see types that turn out to be wrong.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import pyarrow as pa

from mrfast.errors import RerunError, TaskError
from mrfast.frames.api.inferred import InferredInput
from mrfast.frames.api.recipes import Doubt, Recipe, resolve
from mrfast.frames.formats.format import UnforeseenError
from mrfast.frames.interchange.schemas import UnknownColumnError
from mrfast.frames.optimizer import rewrites
from mrfast.frames.relations.basic import Project, Relation, Scan, ScanNode
from mrfast.frames.relations.ordering import Limit
from mrfast.frames.sources.file_source import FileSource
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Demand, Node
from mrfast.runtime.engine import current_engine
from mrfast.runtime.reruns import current_action, rerunnable

T = TypeVar("T")


class _Read(NamedTuple):
    """One scan of an input, and what the result needs to be true of that input."""

    input: InferredInput
    columns: Sequence[str]
    column_list: bool
    """Whether the input must have no further columns."""


class _Plan(NamedTuple):
    node: Node
    schema: pa.Schema
    unconfirmed: list[_Read]
    """What the run itself will confirm."""


def run(recipe: Recipe, action: Callable[[Node, pa.Schema], T]) -> T:
    """Calls `action` with the plan and its schema; again, each time that an input widens.

    The action must leave nothing behind if it fails.
    """
    return _attempt(recipe, action, set())


@rerunnable
def _attempt(
    recipe: Recipe, action: Callable[[Node, pa.Schema], T], widened: set[InferredInput]
) -> T:
    plan = _settled(recipe, rewrites.planned, for_user_code=False)
    try:
        result = action(plan.node, plan.schema)
    except UnforeseenError as error:
        input = next((i for i in recipe.inputs() if i.source.number == error.source), None)
        if input is None or input in widened:
            raise
        widened.add(input)
        input.widen()
    except TaskError:
        # A sum of integers may overflow before any task has met the first float, for instance.
        if not _check(plan.unconfirmed):
            raise
    except UnknownColumnError:  # A writer's `partition_by` may name a late column.
        if not resolve(Doubt.COLUMN_LIST, [recipe]):
            raise
    else:
        for input, columns, column_list in plan.unconfirmed:
            input.confirm(columns, column_list)
        return result
    raise RerunError("; ".join(_take_notes(recipe.inputs())) or "an input had changed")


def glance(recipe: Recipe, count: int, action: Callable[[Node, pa.Schema], T]) -> T:
    """Like `run`, for the first rows, which are to be shown to a person.

    If the plan only chooses columns of files, its types cannot change a value. So the rest of the
    input is not checked, unless those rows need a wider type.
    """
    relation = recipe.relation
    is_copy = isinstance(relation, Project) and not any(step.computed for step in relation.steps)
    if isinstance(relation.inputs[0] if is_copy else relation, Scan):
        with suppress(UnforeseenError):
            return action(rewrites.planned(Limit(relation, 0, count)), relation.schema)
    return run(Recipe(lambda source: Limit(source, 0, count), [recipe]), action)


class SettledNode(Node):
    """Hands a Frame's rows to user code. Before each job it settles their types, and plans anew.

    `lower` makes the node that it stands for, from the Frame's relation.
    """

    calls_user_code = True
    incidental = (*Node.incidental, "_recipe", "_lower")

    def __init__(self, recipe: Recipe, lower: Callable[[Relation], Node]) -> None:
        self._recipe, self._lower = recipe, lower
        self.parents = (lower(recipe.relation),)
        self.stream_type = self.parents[0].stream_type

    def prepare(self) -> None:
        self.parents = (_settled(self._recipe, self._lower, for_user_code=True).node,)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return flows[0]


def _settled(recipe: Recipe, lower: Callable[[Relation], Node], for_user_code: bool) -> _Plan:
    """Plans, after checking whatever the run itself cannot be left to check."""
    inputs = recipe.inputs()
    by_number = {input.source.number: input for input in inputs}
    while True:
        widenings, relation = InferredInput.widenings, recipe.relation
        root = lower(relation)
        nodes = list(_nodes_to_run(root)) if inputs else []
        is_native = not for_user_code and not any(node.calls_user_code for node, _ in nodes)
        beforehand: list[_Read] = []
        meanwhile: list[_Read] = []
        for node, to_the_end in nodes:
            if isinstance(node, ScanNode) and isinstance(source := node.scan.source, FileSource):
                input = by_number[source.number]
                read = _Read(input, node.scan.schema.names, inputs[input])
                if read.column_list and len(read.columns) < len(source.schema):
                    source.watches_for_columns = True
                reads_all = to_the_end and not source.may_skip_rows(node.scan.hints)
                (meanwhile if is_native and reads_all else beforehand).append(read)
        _check(beforehand)
        if widenings == InferredInput.widenings:
            with current_action() as action:
                action.report.notes += _take_notes(inputs)
            return _Plan(root, relation.schema, meanwhile)


def _take_notes(inputs: Iterable[InferredInput]) -> list[str]:
    return [note for input in inputs for note in input.take_notes()]


def _check(reads: Sequence[_Read]) -> bool:
    """Runs at most one check of each input. Returns whether any schema changed."""
    columns: dict[InferredInput, dict[str, None]] = {}
    for read in reads:
        columns.setdefault(read.input, {}).update(dict.fromkeys(read.columns))
    whole = {read.input for read in reads if read.column_list}
    changed = [input.check(names, input in whole) for input, names in columns.items()]
    return any(changed)


def _nodes_to_run(root: Node) -> Iterator[tuple[Node, bool]]:
    """Each with whether it is read to its end. What lies behind a SettledNode is left to that."""
    cache, pending = current_engine().cache, [(root, True)]
    seen = set(pending)
    while pending:
        node, to_the_end = pending.pop()
        if node in cache:
            continue
        to_the_end |= node.cached
        yield node, to_the_end
        if not isinstance(node, SettledNode):
            drains = to_the_end if node.demand is Demand.AS_READ else node.demand is Demand.ALL
            visits = [(parent, drains) for parent in node.parents if (parent, drains) not in seen]
            pending += visits
            seen.update(visits)
