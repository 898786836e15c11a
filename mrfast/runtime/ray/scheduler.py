"""The scheduler for a cluster. It gives each task only its own input, merged first if need be."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from mrfast.context import Dependency
from mrfast.errors import BlockLostError, InputError
from mrfast.io.filesystems.locations import is_local
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Split
from mrfast.plan.sources import pieces_in
from mrfast.plan.stages import Part, Pipeline, Stage
from mrfast.runtime.ray import worker
from mrfast.runtime.ray.backend import ClusterLaunch, RayBackend
from mrfast.runtime.ray.merging import Bundle, BundleSplit, hull, split
from mrfast.runtime.ray.nodes import SharedPath
from mrfast.runtime.ray.objects import Feed, Shard
from mrfast.runtime.scheduler import Absorb, Scheduler
from mrfast.runtime.settings import Settings, task_share

# How many of a stage's input files are checked on every node before it starts. If a node lacks
# one of the others, the task that reads it fails.
_FILES_EXAMINED = 64


class ClusterScheduler(Scheduler):
    """A Scheduler that routes objects to tasks, and recovers from the loss of whole nodes."""

    backend: RayBackend

    def __init__(self, settings: Settings, backend: RayBackend, *rest: Any) -> None:
        super().__init__(settings, backend, *rest)
        assert settings.cluster
        self.workers, nodes = backend.workers, backend.nodes.alive.values()
        # Any task may run on any node, so the smallest sets the shares.
        self.task_memory = min(
            task_share(settings.cluster.memory or node.memory // 2, min(node.cpus, self.workers))
            for node in nodes
        )
        # A merge has its input and its output in the store at once, and so may its neighbours.
        store_share = min(node.store_bytes // node.cpus for node in nodes)
        self._merge_bytes = min(self.tuning.merge_bytes, store_share // 3)

    def require_shared(self, name: str, folder: str) -> None:
        if is_local(folder):
            self.backend.require([SharedPath.output(name, folder)])

    def drop_lost(self, stage: Stage, lost: BlockLostError) -> None:
        super().drop_lost(stage, lost)
        self.backend.refresh()
        self._drop_blocks_of_dead_nodes([stage])

    def _missing_inputs(self, stage: Stage, tasks: list[int]) -> tuple[Stage, list[int]] | None:
        self._drop_blocks_of_dead_nodes(stage.inputs)
        return super()._missing_inputs(stage, tasks)

    def _drop_blocks_of_dead_nodes(self, stages: Iterable[Stage]) -> None:
        """Drops all such blocks at once, since each would otherwise cost a round to discover."""
        if dead := self.backend.nodes.dead:
            for stage in stages:
                for task in [t for t in stage.blocks if any(s.node in dead for s in _of(stage, t))]:
                    del stage.blocks[task]

    def _run_round(self, stage: Stage, tasks: list[int], absorb: Absorb | None) -> None:
        self.backend.require(_sample_of_files([stage.parts[task] for task in tasks]))
        dependencies = [part.dependencies for part in stage.parts]
        feeds: dict[int, dict[int, Sequence[Shard]]] = {task: {} for task in tasks}
        for needed in sorted(stage.inputs, key=lambda needed: needed.number):
            number = needed.number
            own = {task: [c for c in dependencies[task] if c.stage == number] for task in tasks}
            if (shards := self._gather(needed, {t: c for t, c in own.items() if c})) is None:
                return
            for task in tasks:
                feeds[task][number] = shards.get(task, ())
        self._run_fed(stage, tasks, feeds.__getitem__, absorb)

    def _gather(
        self, source: Stage, dependencies: dict[int, list[Dependency]]
    ) -> dict[int, Sequence[Shard]] | None:
        """Returns the objects that each task needs of a stage, or None if some are lost."""
        everything = [shard for task in sorted(source.blocks) for shard in _of(source, task)]
        shards: dict[int, Sequence[Shard]] = {}
        lanes: dict[int, range] = {}
        for task, own in dependencies.items():
            producers = [dependency.task for dependency in own if dependency.task is not None]
            ranges = [dependency.buckets for dependency in own if dependency.buckets is not None]
            if len(ranges) == len(own):
                lanes[task] = hull(ranges)
            elif len(producers) == len(own):
                shards[task] = [
                    s for producer in sorted(set(producers)) for s in _of(source, producer)
                ]
            else:
                shards[task] = everything
        distinct = sorted(set(filter(None, lanes.values())), key=lambda r: (r.start, r.stop))
        if (pieces := self._merged(source, Bundle(distinct, everything, False))) is None:
            return None
        return shards | {task: pieces.get(lane, ()) for task, lane in lanes.items()}

    def _merged(self, source: Stage, whole: Bundle) -> dict[range, Sequence[Shard]] | None:
        """Runs rounds of merges, and returns the pieces for each lane, or None after a loss.

        Pieces have no lineage of their own. After a loss, all of them are merged again.
        """
        settled: dict[range, Sequence[Shard]] = {}
        bundles = [whole] if whole.lanes else []
        while bundles:
            splits = []
            for bundle in bundles:
                if step := split(bundle, self._merge_bytes, self.tuning):
                    splits.append(step)
                else:
                    settled |= dict.fromkeys(bundle.lanes, bundle.shards)
            if (outputs := self._merge(source, splits)) is None:
                return None
            blocks, bundles = iter(outputs), []
            for step in splits:
                by_group = zip(*(next(blocks) for _ in step.runs), strict=True)
                bundles += [
                    Bundle(lanes, [piece for piece in pieces if piece.size], True)
                    for lanes, pieces in zip(step.groups, by_group, strict=True)
                ]
        return settled

    def _merge(self, source: Stage, splits: list[BundleSplit]) -> list[list[Shard]] | None:
        """Runs one round of merges. Returns the pieces of each run, or None after a loss."""
        runs, inputs = [], []
        for step in splits:
            runs += step.runs
            inputs += [(source.number, [hull(lanes) for lanes in step.groups])] * len(step.runs)
        if not runs:
            return []
        parts = [Part(number, input) for number, input in enumerate(inputs)]
        stage = Stage("merge", Pipeline(worker.merge), parts, frozenset([source]), 1)
        try:
            tasks = range(len(runs))
            self._run_fed(stage, tasks, lambda task: {source.number: runs[task]}, lambda *_: None)
            return [_of(stage, task) for task in tasks] if len(stage.blocks) == len(runs) else None
        finally:
            stage.blocks.clear()

    def _run_fed(
        self, stage: Stage, tasks: Iterable[int], feed: Callable[[int], Feed], absorb: Absorb | None
    ) -> None:
        plain = self._launch(stage)
        is_merge = stage.pipeline.source is worker.merge
        room = self._merge_bytes if is_merge else self.task_memory
        setup = plain.setup._replace(inputs={})
        launch = ClusterLaunch(stage, plain.parcel, setup, feed, self._attempt, room, is_merge)
        self._run_launch(launch, tasks, absorb)
        self._reports[stage].backups += launch.backups


def _of(stage: Stage, task: int) -> list[Shard]:
    return cast("list[Shard]", stage.blocks[task])


def _sample_of_files(parts: list[Part]) -> list[SharedPath]:
    """Picks local input files to check: the first of each folder, then the second, and so on."""
    by_folder: defaultdict[str, dict[InputFile, None]] = defaultdict(dict)
    for piece in pieces_in(parts):
        if isinstance(piece, Split) and is_local(piece.file.location):
            by_folder[os.path.dirname(piece.file.location)][piece.file] = None
    ranked = sorted(rank for files in by_folder.values() for rank in enumerate(files))
    try:
        return [
            SharedPath.input(file.name, file.location, file.size or 0)
            for _, file in ranked[:_FILES_EXAMINED]
        ]
    except OSError as error:
        raise InputError(f"cannot read {error.filename!r}: {error.strerror}") from None
