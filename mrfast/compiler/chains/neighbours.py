"""Finds what interpreted functions could change while a compiled one runs beside them.

A program reads its globals once, and may copy the containers that it captures. That is right only
if no other function of the chain assigns those names or can reach those containers.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable, Set
from types import CodeType, FunctionType, ModuleType

from mrfast.compiler import bindings
from mrfast.compiler.bindings import CONTAINERS, are_immutable, is_fixed
from mrfast.compiler.compiling import Compiled
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.frontend.bytecode import operations
from mrfast.compiler.frontend.flow_graph import flow_graph
from mrfast.compiler.origins import is_installed, is_ours, module_of

_MOST_OBJECTS = 20_000
_CHANGE_ANY_NAME = frozenset(["setattr", "globals", "vars", "__dict__", "exec"])
_DECIMAL_CONTEXT = frozenset(["getcontext", "setcontext", "localcontext"])


def check_neighbours(compiled: Compiled, neighbours: Iterable[object], start: int) -> None:
    """Refuses a program, whose transforms begin at `start`, if they could change what it reads."""
    inlined = (each for each in compiled.values if isinstance(each, FunctionType))
    packages = {_package_of(each) for each in inlined if not is_ours(each)}
    reach = Reach(neighbours, packages - sys.stdlib_module_names)
    if reach.uses_decimal_context and any(step.primitive for step in compiled.program.code):
        # The machine runs ahead of its neighbours, and sets none of the context's flags.
        reason = "is beside an interpreted function that uses the decimal context"
        raise NotCompilable(reason, None, start)
    for binding, value in zip(compiled.bindings, compiled.values[1:], strict=True):
        name = binding.key
        if binding.read is bindings.cell_content:
            name = compiled.values[binding.owner or 0].__code__.co_freevars[name]
        if not isinstance(name, str) or name.startswith("__"):
            name = f"a {type(value).__name__}"
        is_mutable = isinstance(value, CONTAINERS) and not bindings.is_immutable(value)
        if reach.assigns(name) or (is_mutable and reach.holds(value)):
            reason = f"reads {name}, which an interpreted function beside it could change"
            raise NotCompilable(reason, None, start + binding.transform)


def _package_of(definition: object) -> str:
    return module_of(definition).partition(".")[0]


class Reach:
    """The objects that some functions can get at, and the names that they assign.

    An installed library names none of the user's objects, so its code is not followed. But the
    user's code may be installed too, and `own_packages` says where it is.
    """

    def __init__(self, functions: Iterable[object], own_packages: Set[str]) -> None:
        self._own_packages = own_packages
        self._seen: dict[int, object] = {}
        self._assigned: set[str] = set()
        self._assigns_anything = self.uses_decimal_context = False
        pending = list(functions)
        while pending and len(self._seen) < _MOST_OBJECTS:
            if id(thing := pending.pop()) not in self._seen:
                self._seen[id(thing)] = thing
                pending += self._referents(thing)
        self._is_complete = not pending

    def holds(self, container: object) -> bool:
        """Whether they can reach the container, or a list, dict or set inside it."""
        inside = Reach([container], self._own_packages)
        shared = (inside._seen[each] for each in inside._seen.keys() & self._seen.keys())
        is_sure = self._is_complete and inside._is_complete
        return not is_sure or any(isinstance(each, dict | list | set) for each in shared)

    def assigns(self, name: str) -> bool:
        return name in self._assigned or self._assigns_anything

    def _is_library(self, definition: FunctionType | type) -> bool:
        return is_installed(definition) and _package_of(definition) not in self._own_packages

    def _referents(self, thing: object) -> list[object]:
        if isinstance(thing, FunctionType):
            named = [] if self._is_library(thing) else self._named_by(thing.__code__, thing)
            return [*named, *(thing.__closure__ or ()), thing.__defaults__, thing.__kwdefaults__]
        if isinstance(thing, type):
            return [] if self._is_library(thing) else [*vars(thing).values(), *thing.__bases__]
        if is_fixed(thing):
            return []
        if isinstance(thing, dict | list | set | tuple) and type(thing) in CONTAINERS:
            items = thing.values() if isinstance(thing, dict) else thing
            return [] if are_immutable(items) else list(items)
        return [*gc.get_referents(thing), type(thing)]

    def _named_by(self, code: CodeType, function: FunctionType) -> list[object]:
        self._assigned |= names_assigned_by(code)
        self._assigns_anything |= not _CHANGE_ANY_NAME.isdisjoint(code.co_names)
        self.uses_decimal_context |= not _DECIMAL_CONTEXT.isdisjoint(code.co_names)
        found: list[object] = []
        namespaces = [function.__globals__]
        for namespace in namespaces:
            for value in (namespace[name] for name in code.co_names if name in namespace):
                if not isinstance(value, ModuleType):
                    found.append(value)
                elif not any(vars(value) is known for known in namespaces):
                    namespaces.append(vars(value))
        for inner in code.co_consts:
            found += self._named_by(inner, function) if isinstance(inner, CodeType) else ()
        return found


def names_assigned_by(code: CodeType) -> frozenset[str]:
    """The globals, attributes and outer variables that it assigns."""
    stores = ("store_global", "store_attribute")
    names = {step.arguments[0] for step in operations(code) if step.name in stores}
    return frozenset(names | flow_graph(code).cell_stores.keys() & set(code.co_freevars))
