"""Where code is installed: which copy of mrfast to import, and which files are libraries."""

import glob
import os
import site
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

_LIBRARY_FOLDERS = os.path.dirname(os.__file__), site.getusersitepackages(), *site.getsitepackages()
# Run as ../venv/bin/python, Python 3.14 keeps the ".." in these, but not in sys.path.
_LIBRARIES = (
    "<frozen",
    *(os.path.join(os.path.abspath(folder), "") for folder in _LIBRARY_FOLDERS),
)


def is_library(path: str) -> bool:
    """Whether a file or folder belongs to Python or to an installed package, not to the user."""
    return os.path.join(path, "").startswith(_LIBRARIES)


def is_engine_module(name: str) -> bool:
    """Whether a module is part of mrfast. The examples count as users' code."""
    return name.partition(".")[0] == "mrfast" and not name.startswith("mrfast.examples")


def is_library_module(name: str) -> bool:
    """Whether an imported module is mrfast's, Python's or an installed package's."""
    if name == "__main__" or is_engine_module(name):
        return name != "__main__"
    top = name.partition(".")[0]
    for members in (getattr(sys.modules.get(each), "__dict__", {}) for each in (name, top)):
        if place := members.get("__file__") or next(iter(members.get("__path__", ())), None):
            return is_library(place)
    return top in sys.stdlib_module_names


def built_copy(package: str) -> str:
    """Returns the folder to import mrfast from: `package` itself, if it has been built.

    Otherwise it is an installed copy with the very same source, so two versions are never mixed.
    That serves anyone who runs `pip install .` and then starts Python inside the clone.
    """
    if _is_built(package):
        return package
    for entry in sys.path:
        folder = os.path.abspath(os.path.join(entry, "mrfast"))
        if _is_built(folder) and _sources(folder) == _sources(package):
            return folder
    raise ImportError(
        f"mrfast in {package} has not been compiled for this Python, and no installed copy has "
        f"the same source; run `pip install .` in {os.path.dirname(package)}, or start Python "
        "in another folder"
    )


def _is_built(package: str) -> bool:
    return bool(glob.glob(f"kernels/*{EXTENSION_SUFFIXES[0]}", root_dir=package))


def _sources(package: str) -> dict[Path, bytes]:
    return {path.relative_to(package): path.read_bytes() for path in Path(package).rglob("*.py")}
