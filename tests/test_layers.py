"""Imports go down the layers, never up."""

import ast
import re
from pathlib import Path

import mrfast

PACKAGE = Path(mrfast.__file__).parent

LAYERS = [
    {"__main__"},
    {"cli"},
    {"examples", "spark", "streaming"},
    {"__init__"},
    {"sql"},
    {"api"},
    {"runtime"},
    {"plan"},
    {"io"},
    {"shuffle"},
    {"kernels"},
    {"accumulators", "context", "errors", "installation", "shipping"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported_names(path):
    """Dotted names. Imports that only a type checker makes are left out."""
    if path.suffix != ".py":
        yield from re.findall(r"^\s*(?:from|import) (mrfast\S*)", path.read_text(), re.MULTILINE)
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


def test_imports_only_go_down():
    upward = []
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyx")]:
        relative = path.relative_to(PACKAGE)
        own = relative.parts[0].removesuffix(".py")
        assert own in DEPTH, f"{own} has no place in LAYERS"
        for name in imported_names(path):
            package, _, inside = name.partition(".")
            # A bare `import mrfast` names nothing above: any import of a submodule does as much.
            target = DEPTH.get(inside.partition(".")[0], DEPTH["__init__"])
            if package == "mrfast" and inside and target < DEPTH[own]:
                upward.append(f"{relative} imports {name}")
    assert not upward
