"""The checkpoint of a Frame. Its rows are saved as Arrow record batches, in their exact types."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from mrfast.context import task
from mrfast.errors import RerunError
from mrfast.frames.api.inferred import InferredInput
from mrfast.frames.api.recipes import NewColumns, Recipe, derived
from mrfast.frames.api.runs import run
from mrfast.frames.kernels.arrow_codec import serialized
from mrfast.frames.operators.batches import resized
from mrfast.frames.optimizer import rewrites
from mrfast.frames.relations.basic import Opaque
from mrfast.frames.relations.streams import Tables, record_batches
from mrfast.kernels.memory.column import Column
from mrfast.plan.nodes import Node
from mrfast.plan.saved import RowFormat
from mrfast.plan.streams import Stream
from mrfast.runtime.checkpoints.checkpoint import Checkpoint


def checkpointed(recipe: Recipe, path: str) -> Recipe:
    """Returns the recipe of a Frame that reads this one's rows from a checkpoint."""
    node = _TableCheckpoint(recipe, path)
    return derived(lambda source: Opaque(node, source.schema), [recipe], NewColumns.USED)


class _TableCheckpoint(Checkpoint):
    """Its origin is planned anew for each action, since an inferred schema may have widened."""

    def __init__(self, recipe: Recipe, path: str) -> None:
        super().__init__(rewrites.planned(recipe.relation), path, _BATCHES)
        self._recipe = recipe

    def _with_origin(self, use: Callable[[Node], None]) -> None:
        def use_plan(origin: Node, schema: pa.Schema) -> None:
            # The steps that follow the checkpoint were planned for the narrower types.
            if InferredInput.widenings != widenings:
                raise RerunError(f"the types in {self.label} were widened to suit its whole input")
            self.origins: Sequence[Node] = (origin,)
            use(origin)

        widenings = InferredInput.widenings
        run(self._recipe, use_plan)


def _to_rows(stream: Stream, saving: object) -> Iterator[Column]:
    for batch in filter(len, resized(record_batches(stream))):
        task().metrics.records_out += len(batch)
        yield Column.single(serialized(batch))


def _from_rows(columns: Iterable[Column], loading: object) -> Stream:
    contents = (content for column in columns for content in column.to_list())
    return Tables(resized(batch for content in contents for batch in pa.ipc.open_stream(content)))


_BATCHES = RowFormat("arrow", Tables, _to_rows, _from_rows)
