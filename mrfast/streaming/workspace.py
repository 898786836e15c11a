"""The folders in which commands run. Side files reach workers as blocks, as any data does."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Any

from mrfast.errors import InputError, reporting_full_disk
from mrfast.io.cleanup import TemporaryFolder
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.sources import Parallelize
from mrfast.plan.storing import store
from mrfast.streaming.side_files import Entry, SideFile, entries


class Shipment(Node):
    """The plan node that stores the side files' entries as blocks, which any worker can read."""

    def __init__(self, sides: Sequence[SideFile]) -> None:
        self._sides = sides

    def input_names(self) -> Iterable[str]:
        return [side.path for side in self._sides]

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        if not self._sides:
            return Flow.reading(self.stream_type, [], self.stream_type, 0, "")
        spooled = Parallelize(entries(self._sides), None, runner.temp_dir)
        return store(runner, spooled.expand(runner), "ship files").flow


@dataclass(frozen=True)
class Workspace:
    """Creates the working folders of one job's commands."""

    job_id: str
    temp_dir: str
    open: Callable[[Any], Iterable[Entry]] = field(compare=False)
    parts: Sequence[Any] = field(compare=False)
    """The partitions of the Shipment's flow, which `open` reads."""

    @contextmanager
    def task_folders(self) -> Iterator[tuple[str, str]]:
        """Creates a command's working folder, with a link to each side file, and its TMPDIR."""
        shared = _worker_folder(self)
        new_folder = partial(TemporaryDirectory, dir=shared.folder.path, ignore_cleanup_errors=True)
        with new_folder() as folder, new_folder() as temporary:
            for name in os.listdir(shared.files):
                os.symlink(os.path.join(shared.files, name), os.path.join(folder, name))
            yield folder, temporary


class _WorkerFolder:
    """One worker's copy of a job's side files, which its tasks share."""

    def __init__(self, workspace: Workspace) -> None:
        near = workspace.temp_dir if os.path.isdir(workspace.temp_dir) else None
        self.folder = TemporaryFolder("streaming", near)
        self.files = os.path.join(self.folder.path, "files")
        os.mkdir(self.files)
        with reporting_full_disk(f"the temporary folder {workspace.temp_dir}"):
            _lay_out(chain.from_iterable(map(workspace.open, workspace.parts)), self.files)


_worker_folder = lru_cache(maxsize=1)(_WorkerFolder)


def _lay_out(shipped: Iterable[Entry], folder: str) -> None:
    """Creates the entries in `folder`. Links come last, so nothing is written through one."""
    links, files = {}, set()
    try:
        for action, name, data in shipped:
            path = os.path.join(folder, name)
            os.makedirs(path if action == "folder" else os.path.dirname(path), exist_ok=True)
            if action == "link":
                links[path] = data
            elif action != "folder":
                with open(path, "wb" if action == "write" else "ab") as file:
                    file.write(data)
                files.add(path)
        for path in files:
            os.chmod(path, 0o555)  # Tasks share them.
        for path, target in links.items():
            os.symlink(target, path)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        name = os.path.relpath(path, folder)
        raise InputError(f"an archive holds {name!r} twice, or inside a link or a file") from None
