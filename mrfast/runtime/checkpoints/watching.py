"""Notes what tasks read while they make a checkpoint: files, folders and the user's modules.

A function may open a list of stop words, or load a model. No plan shows that, so Python's audit
events are used to see it.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import source_from_cache
from itertools import islice
from typing import Any

from mrfast import worker_caches
from mrfast.accumulators import Accumulator
from mrfast.installation import is_library, is_library_module
from mrfast.io import reading
from mrfast.plan.stages import Part, Pipeline, Stage
from mrfast.runtime.checkpoints import commands, versions

Reads = dict[tuple[str, str], str]
"""The version of each thing that was read, by its kind and its name."""

_ENVIRONMENT = "environment of"
VERSION_OF: dict[str, Callable[[str], str]] = {
    "file": versions.of_file,
    "folder": versions.of_folder,
    "module": versions.of_module,
    _ENVIRONMENT: commands.of_environment,
}
WRITTEN = "written"
"""The kind of a file that a task has written. Such a file is no input, even if it is read."""

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_INPUT_READERS = os.path.dirname(reading.__file__)
_EVENTS = frozenset(["open", "os.listdir", "os.scandir", "sqlite3.connect", "subprocess.Popen"])
_MOST_REPEATED = 1000


def merged(reads: Reads, more: Reads) -> Reads:
    """Adds to `reads`. A thing that was seen in two versions gets one that nothing will match."""
    for key, version in more.items():
        if reads.setdefault(key, version) != version:
            reads[key] = "changed while it was being read"
    return reads


class TaskWatch:
    """Makes the tasks of stages add what they read to an accumulator."""

    def __init__(self, cached_functions: Sequence[Any]) -> None:
        self.reads = Accumulator[Reads]({}, {}, merged)
        self.name = os.urandom(16)
        self.cached_functions = cached_functions

    def __getstate__(self) -> dict[str, Any]:
        # Only tasks that run in the driver use these very objects.
        return {**vars(self), "cached_functions": ()}

    def __call__(self, stage: Stage) -> None:
        pipeline = stage.pipeline
        stage.pipeline = _Watched(pipeline.source, pipeline.operators, pipeline.sink, watch=self)


@dataclass(frozen=True, kw_only=True)
class _Watched(Pipeline):
    watch: TaskWatch

    def __call__(self, part: Part) -> Any:
        observer = _observer()
        observer.begin(self.watch)
        try:
            summary = super().__call__(part)
        finally:
            observer.is_active = False
        self.watch.reads.add(observer.take_reads())
        return summary


class _Observer:
    """The audit hook of one process. A hook cannot be removed, so between tasks it is inactive."""

    def __init__(self) -> None:
        self.is_active = False
        self._watch = b""
        self._reads: Reads = {}
        self._reported = 0
        self._sources: dict[str, str] = {}
        self._busy = threading.local()

    def begin(self, watch: TaskWatch) -> None:
        """Starts to observe a task."""
        if watch.name != self._watch:
            self._watch, self._reads, self._reported, self._sources = watch.name, {}, 0, {}
            # What was loaded before this watch began came from files that nobody noted.
            worker_caches.forget_all()
            for function in watch.cached_functions:
                function.cache_clear()
            self._note_modules()
        self.is_active = True

    def take_reads(self) -> Reads:
        """Returns what is new, and the earliest reads again, in case their task was discarded."""
        self._note_modules()
        reads = list(self._reads.items())
        start, self._reported = max(self._reported, _MOST_REPEATED), len(reads)
        return {
            (kind, name): version
            for (kind, name), version in [*islice(reads, _MOST_REPEATED), *reads[start:]]
            # One that has come and gone was a temporary file.
            if kind in ("module", WRITTEN) or version == versions.MISSING or os.path.exists(name)
        }

    def _note_modules(self) -> None:
        unclaimed = dict(self._sources)
        for name, path in _own_modules():
            unclaimed.pop(path, None)
            if ("module", name) not in self._reads:
                self._reads["module", name] = self._sources.get(path) or versions.of_source(path)
        for path in unclaimed:  # Loaded by its path, and not imported.
            self._note("file", path)

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.is_active and event in _EVENTS and not getattr(self._busy, "is_set", False):
            self._busy.is_set = True  # Finding a file's version opens it.
            try:
                self._observe(event, arguments, sys._getframe(1).f_code.co_filename)
            finally:
                self._busy.is_set = False

    def _observe(self, event: str, arguments: tuple[Any, ...], caller: str) -> None:
        if event == "subprocess.Popen":
            self._note_command(arguments[0], arguments[1], os.fsdecode(arguments[2] or ""))
            return
        target = "." if arguments[0] is None else arguments[0]
        if caller.startswith(_INPUT_READERS) or not isinstance(target, str | bytes | os.PathLike):
            return
        path = os.fsdecode(target)
        if "importlib" in caller:
            with suppress(ValueError):
                path = source_from_cache(path)
            if event == "open" and path.endswith(".py") and not is_library(path):
                self._sources.setdefault(path, versions.of_source(path))
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            self._reads[WRITTEN, os.path.abspath(path)] = ""
        elif event == "sqlite3.connect":
            path = path.removeprefix("file:").partition("?")[0]
            self._note("file", path)
            if versions.of_file(log := f"{path}-wal", 0).partition(" ")[0] not in ("0", "missing"):
                self._note("file", log)
        else:
            self._note("file" if event == "open" else "folder", path)

    def _note_command(self, program: Any, arguments: Any, folder: str) -> None:
        pending = list(commands.files_in_command(program, arguments, folder))
        while pending:
            if (_ENVIRONMENT, path := pending.pop()) not in self._reads and is_users_file(path):
                self._note("file", path)
                self._note(_ENVIRONMENT, path)
                pending += commands.files_in_script(path, folder)

    def _note(self, kind: str, path: str) -> None:
        if (kind, path) not in self._reads and is_users_file(path):
            self._reads[kind, path] = VERSION_OF[kind](path)


@cache
def _observer() -> _Observer:
    sys.addaudithook(observer := _Observer())
    return observer


def is_users_file(path: str) -> bool:
    """Whether a path is neither the system's nor that of an installed package."""
    return not (is_library(path) or f"{os.path.abspath(path)}/".startswith(_SYSTEM_FOLDERS))


def _own_modules() -> Iterator[tuple[str, str]]:
    """Yields the name and file of each of the user's modules that is loaded, but for the script."""
    for name, module in list(sys.modules.items()):
        members = getattr(module, "__dict__", {})
        is_own = members.get("__name__") == name != "__main__" and not is_library_module(name)
        if is_own and isinstance(path := members.get("__file__"), str):
            yield name, path
