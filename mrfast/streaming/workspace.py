"""The folders in which commands run. Side files reach workers as blocks, as any data does."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

from mrfast.errors import InputError, reporting_full_disk
from mrfast.io.cleanup import TemporaryFolder
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.sources import Collection
from mrfast.plan.storing import store
from mrfast.streaming.side_files import Entry, SideFile, entries


class Shipment(Node):
    """The entries of the side files, stored."""

    def __init__(self, sides: Sequence[SideFile]) -> None:
        self._sides = sides

    def input_names(self) -> Iterable[str]:
        return [side.path for side in self._sides]

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        if not self._sides:
            return Flow(self.stream_type, [], self.stream_type, 0, ())
        spooled = Collection(entries(self._sides), None, runner.temp_dir)
        return store(runner, spooled.expand(runner), "ship files").flow


@dataclass(frozen=True)
class Workspace:
    job_id: str
    temp_dir: str
    open: Callable[[Any], Iterable[Entry]] = field(compare=False)
    parts: Sequence[Any] = field(compare=False)
    """Those of the Shipment's flow."""

    @contextmanager
    def task_folder(self) -> Iterator[str]:
        """A new folder that holds a link to each side file."""
        site = _site(self)
        with tempfile.TemporaryDirectory(dir=site.root, ignore_cleanup_errors=True) as folder:
            for name in os.listdir(site.files):
                os.symlink(os.path.join(site.files, name), os.path.join(folder, name))
            yield folder


class _Site:
    """One worker's folder for one job."""

    def __init__(self, workspace: Workspace) -> None:
        near = workspace.temp_dir if os.path.isdir(workspace.temp_dir) else None
        self._folder = TemporaryFolder("streaming", near)
        self.root = self._folder.path
        self.files = os.path.join(self.root, "files")
        os.mkdir(self.files)
        with reporting_full_disk(f"the temporary folder {workspace.temp_dir}"):
            _lay_out(chain.from_iterable(map(workspace.open, workspace.parts)), self.files)


_site = lru_cache(maxsize=1)(_Site)


def _lay_out(shipped: Iterable[Entry], folder: str) -> None:
    """Links are made last, so that nothing is ever written through one."""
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
