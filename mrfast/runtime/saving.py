"""Runs a plan into a saved folder."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from mrfast.io.saved import classes
from mrfast.io.saved.manifest import PYTHON, Manifest, SavedPart, WithManifest
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.replacing import Extras
from mrfast.plan.nodes import Node
from mrfast.plan.saved import VALUES, Load, RowFormat, Written, save_part
from mrfast.runtime import jobs
from mrfast.runtime.reruns import current_action


def save(
    node: Node,
    action: str,
    path: str,
    overwrite: bool,
    rows: RowFormat = VALUES,
    checkpoint: Callable[[], dict[str, Any] | None] = lambda: None,
) -> None:
    """Saves a node's output. `checkpoint()` is called after the last task, for the manifest."""

    def conclude(written: Sequence[Written]) -> tuple[Iterable[PartFile], Extras]:
        kinds = list(dict.fromkeys(kind for part in written for kind in part.classes))
        parts = [
            SavedPart(file.name, size, checksum, list(map(kinds.index, own)))
            for file, size, checksum, own, _ in written
        ]
        python = PYTHON if any(part.has_code for part in written) else None
        described = list(map(classes.describe, kinds))
        manifest = Manifest(rows.name, parts, described, python, checkpoint())
        classes.remember(manifest, kinds)
        return [part.file for part in written], WithManifest(manifest=manifest.to_bytes())

    jobs.write_with(
        node, action, partial(save_part, rows), path, overwrite, None, conclude=conclude
    )


def save_on_the_way(node: Node, reader: Load, **options: Any) -> None:
    """Saves a node's output for `reader`. The report still names the action's own output."""
    with current_action() as action:
        output = action.report.output
        save(node, reader.label, reader.path, rows=reader.rows, **options)
        action.report.output = output


class SavedOnce(Load):
    """Saves its source before the first job that reads it, and from then on forgets that plan."""

    def __init__(self, source: Node, path: str) -> None:
        super().__init__(path, VALUES)
        self.origins, self.label = (source,), f"checkpoint({path})"

    def prepare(self) -> None:
        if self.origins:
            save_on_the_way(self.origins[0], self, overwrite=False)
            self.origins = ()
        super().prepare()
