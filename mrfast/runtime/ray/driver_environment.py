"""What a node needs of the driver's program: its own modules, its folder and its variables."""

import hashlib
import importlib
import os
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray

from mrfast import worker_caches
from mrfast.installation import is_library
from mrfast.io.cleanup import TemporaryFolder
from mrfast.runtime.settings import INHERITED_ENVIRON


class Root(NamedTuple):
    """A folder on `sys.path` that holds the program's own modules, and their source."""

    folder: str
    comes_first: bool
    """Whether it lies before the installed packages on the path."""
    sources: dict[str, bytes]

    def is_here(self) -> bool:
        """Whether this node has the same modules in that folder."""
        with suppress(OSError):
            return all(Path(self.folder, n).read_bytes() == s for n, s in self.sources.items())
        return False

    def copy(self) -> TemporaryFolder:
        """Writes the modules to a temporary folder on this node."""
        copy = TemporaryFolder("modules")
        for name, source in self.sources.items():
            Path(copy.path, name).parent.mkdir(parents=True, exist_ok=True)
            Path(copy.path, name).write_bytes(source)
        return copy


class DriverEnvironment(NamedTuple):
    """The driver's working folder, environment variables and own modules."""

    folder: str
    environ: dict[str, str]
    """Only what the program has set itself. The rest belongs to the driver's machine."""
    version: bytes
    roots: Any
    """A Ray object: the list of Roots."""
    reimports: int

    @classmethod
    def here(
        cls, previous: "DriverEnvironment | None", reimport: bool = False
    ) -> "DriverEnvironment":
        """Captures this process's state, reusing the uploaded modules if none has changed.

        With `reimport`, workers import those modules again even so.
        """
        environ = {
            name: value
            for name, value in os.environ.items()
            if INHERITED_ENVIRON.get(name) != value and not name.startswith("RAY_")
        }
        listing = [(folder, first, _pure_python(folder)) for folder, first in _own_folders()]
        stamps = [_stamp(folder, name) for folder, _, names in listing for name in names]
        reimports = (previous.reimports if previous else 0) + reimport
        version = hashlib.sha256(pickle.dumps((listing, stamps, reimports))).digest()
        if previous and previous.version == version:
            return cls(os.getcwd(), environ, version, previous.roots, reimports)
        roots = [
            Root(folder, first, {name: Path(folder, name).read_bytes() for name in names})
            for folder, first, names in listing
        ]
        return cls(os.getcwd(), environ, version, ray.put(roots), reimports)


class Host:
    """Makes a Ray worker resemble the driver whose task it is about to run."""

    def __init__(self) -> None:
        self._path, self._environ = list(sys.path), dict(os.environ)
        self._version = b""
        self._modules: set[str] = set()
        self._copies: dict[str, TemporaryFolder] = {}
        self._variables: dict[str, str] = {}

    def adopt(self, driver: DriverEnvironment) -> None:
        """Takes on the driver's folder and variables, and its modules if they have changed."""
        with suppress(OSError):
            os.chdir(driver.folder)
        if driver.environ != self._variables:
            for name in self._variables:
                os.environ.pop(name, None)
            self._variables = driver.environ
            os.environ.update(self._environ | self._variables)
            time.tzset()
        if driver.version != self._version:
            self._load(ray.get(driver.roots))
            self._version = driver.version

    def _load(self, roots: list[Root]) -> None:
        self._modules |= {Path(Path(n).parts[0]).stem for root in roots for n in root.sources}
        self._modules -= sys.stdlib_module_names
        for name in [name for name in sys.modules if name.partition(".")[0] in self._modules]:
            if not is_library(getattr(sys.modules[name], "__file__", None) or ""):
                del sys.modules[name]
        worker_caches.forget_all()  # What they hold may have come from the old modules.
        self._copies = {root.folder: root.copy() for root in roots if not root.is_here()}
        before, after = list[str](), list[str]()
        for root in roots:
            copy = self._copies.get(root.folder)
            (before if root.comes_first else after).append(copy.path if copy else root.folder)
        sys.path[:] = [*before, *self._path, *after]
        importlib.invalidate_caches()


def _own_folders() -> Iterator[tuple[str, bool]]:
    """Yields each folder of `sys.path` that is not installed, and whether it precedes those."""
    comes_first = True
    for folder in dict.fromkeys(os.path.abspath(entry) for entry in sys.path):
        if is_library(folder):
            comes_first = False
        elif os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK):
            yield folder, comes_first


def _pure_python(root: str) -> list[str]:
    """Lists the modules to ship.

    A package with compiled parts is left out whole, since a copy would hide a node's working one.
    """
    names = list(_modules(root))
    compiled = {name.split(os.sep)[0] for name in names if name.endswith(".so")}
    return [name for name in names if name.split(os.sep)[0] not in compiled]


def _modules(root: str, package: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields the modules in a folder and in the packages below it, as relative paths."""
    for entry in sorted(os.scandir(os.path.join(root, *package)), key=lambda entry: entry.name):
        parts = (*package, entry.name)
        stem, extension = entry.name.partition(".")[0], os.path.splitext(entry.name)[1]
        if not stem.isidentifier() or stem == "__main__" or parts == ("mrfast",):
            continue
        if extension in (".py", ".so") and entry.is_file() and os.access(entry, os.R_OK):
            yield os.path.join(*parts)
        elif ".".join(parts) in sys.modules or os.path.exists(os.path.join(entry, "__init__.py")):
            with suppress(OSError):
                yield from _modules(root, parts)


def _stamp(folder: str, name: str) -> tuple[int, int]:
    status = os.stat(os.path.join(folder, name))
    return status.st_size, status.st_ctime_ns
