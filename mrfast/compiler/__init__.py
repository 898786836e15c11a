"""Compiles users' Python functions into programs that run over the engine's own buffers.

    function -> frontend (bytecode, symbols) -> instructions -> program -> machine
                   library (rules for calls)                     primitives

`chains.running.run_chain` is the way in. docs/compiler.md says what compiles, and why it is exact.

The planner takes the compiler's modules from here. Each is imported only when it is first used, so
that `import mrfast` does not wait for the compiler.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["column_kernels", "explaining", "folds", "outputs", "rows", "running", "sinks"]


class _OnFirstUse(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self.__name__), name)


if TYPE_CHECKING:
    from mrfast.compiler.chains import column_kernels, explaining, folds, outputs, running
    from mrfast.compiler.machine import rows, sinks
else:
    for _name in __all__:
        _folder = "machine" if _name in ("rows", "sinks") else "chains"
        globals()[_name] = _OnFirstUse(f"{__name__}.{_folder}.{_name}")
