"""The plan node of a checkpoint: it reads a saved folder, after making it anew if it must."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mrfast.errors import InputError, OutputError, RerunError
from mrfast.graphs import inputs_first
from mrfast.io.filesystems.locations import STANDARD_STREAM, inside
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile, MissingInputError, matches
from mrfast.io.saved import classes
from mrfast.io.saved.blocks import DamagedError
from mrfast.io.saved.manifest import NotSavedError, SavedFolder, SavedPart, read_manifest
from mrfast.io.writing.replacing import SKIPPED, SUCCESS
from mrfast.kernels.memory.column import Column
from mrfast.plan import planner
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node, upstream_first
from mrfast.plan.saved import VALUES, Load, RowFormat, read_part
from mrfast.runtime.checkpoints import effects
from mrfast.runtime.checkpoints.dependencies import Dependencies
from mrfast.runtime.checkpoints.watching import Reads, TaskWatch, merged
from mrfast.runtime.engine import current_engine
from mrfast.runtime.reruns import ActionRun, current_action
from mrfast.runtime.saving import save_on_the_way


class DamagedCheckpointError(RerunError):
    """A task has found a checkpoint to be damaged. The action is run again, and makes it anew."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.path = path


class _Provenance(NamedTuple):
    """What a cache depended on when a checkpoint's job filled it."""

    stages: frozenset[int]
    hashes: dict[str, str | None]
    reads: Reads


_provenance: WeakKeyDictionary[Node, _Provenance] = WeakKeyDictionary()


class Checkpoint(Load):
    """Gives the rows of its origin from a folder. Each action first checks that it is current."""

    def __init__(self, origin: Node, path: str, rows: RowFormat = VALUES) -> None:
        if path in ("", STANDARD_STREAM):
            raise ValueError("checkpoint needs a folder")
        super().__init__(path, rows)
        self.origins, self.label = (origin,), f"checkpoint({path})"
        self._has_counted = False
        self._damage: DamagedCheckpointError | None = None

    def input_names(self) -> Iterable[str]:
        """Includes those of its origin, which an output must not replace either."""
        nodes: list[Node] = inputs_first([self], _upstream)
        for node in nodes:
            yield from [node.path] if isinstance(node, Checkpoint) else node.input_names()

    def prepare(self) -> None:
        with current_action() as action:

            def unchecked_upstream(node: Node) -> Sequence[Node]:
                is_done = node in action.checkpoints.values() or node in cache
                return _upstream(node) if node is self or not is_done else ()

            cache = current_engine().cache
            # Earliest first, so that a long chain of checkpoints needs no recursion.
            nodes: list[Node] = inputs_first([self], unchecked_upstream)
            for node in nodes:
                if isinstance(node, Checkpoint) and node not in cache and node._claim(action):
                    node._with_origin(partial(node._bring_up_to_date, action))

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        return self._flow(partial(_read_part, str(self.path)))

    def _with_origin(self, use: Callable[[Node], None]) -> None:
        use(self.origins[0])

    def _claim(self, action: ActionRun) -> bool:
        """Notes that this run of the action uses the folder. Returns False if it already did."""
        place = str(self.path) if isinstance(self.path, Remote) else os.path.realpath(self.path)
        if (owner := action.checkpoints.get(place)) is None:
            action.checkpoints[place] = self
        elif owner is not self:
            raise OutputError(
                f"two checkpoints of one job are both in {self.path!r}; give each its own folder"
            )
        return owner is None

    def _bring_up_to_date(self, action: ActionRun, origin: Node) -> None:
        planner.prepare(origin, ())
        depends = Dependencies(origin)
        reason = self._reported_damage(action) or self._why_outdated(depends)
        if reason is None:
            action.report.notes.append(f"The checkpoint {self.path} is current, and was used.")
        else:
            self._make(action, origin, depends)
            again = f" again, because {reason}" if reason else ""
            action.report.notes.append(f"The checkpoint {self.path} was made{again}.")
        if reason is not None or not self._has_counted:
            record = self.folder.manifest.checkpoint or {}
            temp_dir = current_engine().temp_dir
            effects.take_over(action, depends.plan, record["effects"], self.path, temp_dir)
            self._has_counted = True
            action.undo.append(partial(setattr, self, "_has_counted", False))

    def _reported_damage(self, action: ActionRun) -> str | None:
        errors = [e for e in action.rerun_errors if isinstance(e, DamagedCheckpointError)]
        errors = [error for error in errors if error.path == self.path]
        if len(errors) > 1:
            raise InputError(f"{errors[-1]}, though it has just been written again")
        if not errors or errors[0] is self._damage:
            return None
        self._damage = errors[0]
        return str(self._damage)

    def _why_outdated(self, depends: Dependencies) -> str | None:
        """Opens the folder. Returns why it cannot be used: None if it can, "" if there is none."""
        try:
            record = read_manifest(self.path).checkpoint
        except MissingInputError:
            return ""
        except NotSavedError:
            record = None
            if not _exists(inside(self.path, SUCCESS)):
                return ""  # It is empty or half committed. The commit refuses anything else.
        except DamagedError as error:
            return str(error)
        if record is None:
            raise OutputError(
                f"{self.path!r} holds an output that is not a checkpoint, so it is not replaced"
            )
        if change := depends.change_since(record):
            return change
        try:
            return self._open(depends, record)
        except DamagedError as error:
            return str(error)

    def _open(self, depends: Dependencies, record: dict[str, Any]) -> str | None:
        """Gets ready to read the folder that has this record. Returns why it cannot, or None."""
        self.folder = SavedFolder.open(self.path)
        if self.folder.manifest.checkpoint != record:
            return "another run has replaced it"
        if record["effects"]["skipped"] and not _exists(inside(self.path, SKIPPED)):
            return f"its {SKIPPED} is missing"
        found = classes.find_exactly(self.folder.manifest, depends.plan.classes)
        if found is None:
            return "the class of some of its records cannot be identified"
        self.classes = found
        return None

    def _make(self, action: ActionRun, origin: Node, depends: Dependencies) -> None:
        making = _Making(action, origin, depends)
        # What a module has loaded for an earlier job came from files that nobody noted.
        current_engine()._forget_modules()
        with effects.counted_apart(action):
            action.before_stage = making.watch
            try:
                save_on_the_way(origin, self, overwrite=True, checkpoint=making.conclude)
            finally:
                action.before_stage = None
        if problem := self._open(depends, making.record):
            raise OutputError(f"the checkpoint {self.path!r} cannot be read back: {problem}")


@dataclass
class _Making:
    """One job that makes a checkpoint, and the record of what its rows depend on."""

    action: ActionRun
    origin: Node
    depends: Dependencies
    record: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.watch = TaskWatch(self.depends.plan.cached_functions)
        self._reads, self._doubt = self.depends.named_files(), self.depends.doubt()
        self._to_fill: dict[Node, dict[str, str | None]] = {}
        cache = current_engine().cache
        for node in upstream_first(self.origin, stop_at=cache.__contains__):
            if node in cache:
                self._check_cache(node, cache[node])
            elif node.cached:
                self._to_fill[node] = Dependencies(node).hashes

    def conclude(self) -> dict[str, Any]:
        """Returns the record for the manifest. It is called once the job's tasks have ended."""
        reads = merged(self._reads, self.action.accumulated.get(self.watch.reads._number, {}))
        counted = effects.to_json(self.action, self.depends.plan)
        if counted.pop("unknown classes"):
            self._doubt = "an accumulator holds an object whose class cannot be identified"
        self.record = {**self.depends.to_json(reads, self._doubt), "effects": counted}
        cache = current_engine().cache
        for node, hashes in self._to_fill.items() if not self.record["doubt"] else ():
            if node in cache:
                _provenance[node] = _Provenance(_stages_of(cache[node]), hashes, reads)
        return self.record

    def _check_cache(self, node: Node, flow: Flow) -> None:
        known = _provenance.get(node)
        if known and (known.stages, known.hashes) == (_stages_of(flow), Dependencies(node).hashes):
            merged(self._reads, known.reads)
        else:
            self._doubt = (
                "it was made from a cache() that an earlier action had filled, perhaps from other "
                "inputs; use a checkpoint in place of that cache"
            )


def _stages_of(flow: Flow) -> frozenset[int]:
    return frozenset(stage.number for stage in flow.inputs)


def _upstream(node: Node) -> Sequence[Node]:
    return (*node.parents, *node.origins)


def _exists(path: str) -> bool:
    try:
        return bool(matches(path))
    except MissingInputError:
        return False


def _read_part(path: str, file: InputFile, part: SavedPart) -> Iterator[Column]:
    try:
        yield from read_part(file, part)
    except DamagedError as error:
        raise DamagedCheckpointError(str(error), path) from None
