"""The layout of the package: imports go down the layers, and never round in a circle."""

import ast
import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import mrfast

PACKAGE = Path(mrfast.__file__).parent

LAYERS = [
    {"__main__"},
    {"cli"},
    {"hive"},
    {"examples", "mrjob", "spark", "streaming"},
    {"__init__"},
    {"sql"},
    {"frames"},
    {"api"},
    {"runtime"},
    {"plan"},
    {"compiler"},
    {"io"},
    {"shuffle"},
    {"kernels"},
    {"accumulators", "context", "errors", "graphs", "installation", "shipping", "worker_caches"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}

# The one import that goes up: Dataset.to_frame makes a Frame, and imports it only when called.
TO_FRAME = ("mrfast.api.dataset", "mrfast.frames.api.frame")

MOST_MODULES_IN_A_FOLDER = 15

# The Spark adapter must give these classes PySpark's names.
PYSPARK_NAMES = {"Accumulator", "Broadcast"}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


SOURCES = [path for suffix in ("py", "pyx", "pxd") for path in PACKAGE.rglob(f"*.{suffix}")]
MODULES = {module_name(path) for path in SOURCES}


def imported_names(path):
    """Dotted names. Imports that only a type checker makes are left out."""
    if path.suffix != ".py":
        text = path.read_text()
        yield from re.findall(r"^\s*c?import ([\w.]+)", text, re.MULTILINE)
        for module, names in re.findall(
            r"^\s*from (\S+) c?import (\([^)]*|.*)", text, re.MULTILINE
        ):
            yield from (f"{module}.{name}" for name in re.findall(r"(?:^\(?|,)\s*(\w+)", names))
        return
    pending = [ast.parse(path.read_text())]
    for node in pending:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            pending += ast.iter_child_nodes(node)


def defining_module(name):
    """The module that a dotted name is, or else the one that it is taken from."""
    parent = name.rpartition(".")[0]
    candidates = name, f"{name}.__init__", parent, f"{parent}.__init__"
    return next(candidate for candidate in candidates if candidate in MODULES)


def imports():
    """Pairs of a module and one of ours that it imports."""
    # A bare `import mrfast` names nothing above: any import of a submodule does as much.
    pairs = {
        (module_name(path), defining_module(name))
        for path in SOURCES
        for name in imported_names(path)
        if name.startswith("mrfast.")
    }
    return {(user, used) for user, used in pairs if user != used}


def type_names(path):
    """The classes and aliases that other modules could import. Type variables are left out."""
    patterns = [r"^(?:cdef )?class (\w+)", r"^([A-Z][a-z]\w*)(?:: TypeAlias)? = (?!TypeVar)"]
    if path.suffix == ".pxd":
        patterns.append(r"^(?:cp?def|ctypedef) (?:struct|enum) (\w+)")
    return {name for p in patterns for name in re.findall(p, path.read_text(), re.MULTILINE)}


def depth(module):
    return DEPTH[module.split(".")[1]]


def test_every_module_has_a_layer():
    assert {module.split(".")[1] for module in MODULES} <= set(DEPTH)


def test_imports_only_go_down():
    assert {(user, used) for user, used in imports() if depth(used) < depth(user)} == {TO_FRAME}


def test_no_modules_import_each_other_or_form_a_circle():
    graph = defaultdict(set)
    for user, used in imports() - {TO_FRAME}:
        graph[user].add(used)
    TopologicalSorter(graph).prepare()  # Raises CycleError, which lists the circle.


def test_no_folder_is_crowded():
    sizes = Counter(m.rpartition(".")[0] for m in MODULES if not m.endswith(".__init__"))
    assert not {folder: n for folder, n in sizes.items() if n > MOST_MODULES_IN_A_FOLDER}


def test_a_type_name_has_one_meaning():
    modules = defaultdict(set)
    for path in SOURCES:
        for name in type_names(path):
            modules[name].add(module_name(path))
    assert {name for name in modules if len(modules[name]) > 1} == PYSPARK_NAMES
