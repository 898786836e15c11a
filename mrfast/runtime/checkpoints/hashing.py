"""Hashes a plan, with all the code and data that its functions can reach.

A pickle would not do: its bytes depend on the process, on line numbers and on the hash seed, and it
only names what comes from a module. Each function, class and variable gets a hash of its own, so
that a report can say which one has changed.
"""

from __future__ import annotations

import dis
import enum
import hashlib
import marshal
import os
import re
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pickle import PickleBuffer
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any, TypeVar

import cloudpickle

from mrfast import shipping
from mrfast.accumulators import Accumulator
from mrfast.context import global_generators
from mrfast.installation import is_engine_module, is_library, is_library_module
from mrfast.io.filesystems.remote_path import Connection
from mrfast.io.saved.links import PartSaving
from mrfast.kernels.objects.saved_rows import join_rows
from mrfast.plan.saved import Load
from mrfast.plan.sources import Parallelize
from mrfast.worker_caches import CachedFunction, is_importable

PLAN = "the plan"

_SCALARS = frozenset([NoneType, bool, int, float, complex, str, bytes, type(...)])
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# With any of these, code can reach an attribute or a global that it does not name.
_REFLECTION = frozenset(
    ["getattr", "attrgetter", "methodcaller", "getmembers", "vars", "dir", "__dict__"]
) | {"__getattribute__", "globals", "eval", "exec"}
_BOOKKEEPING = frozenset(
    ["__dict__", "__weakref__", "__firstlineno__", "__static_attributes__"]
) | {"__slotnames__", "__annotations_cache__", "_abc_impl", "_value2member_map_"}
_HEAP_TYPE = 1 << 9
_RANK_DEPTH = 3
_MOST_STRINGS_NOTED = 10_000  # for each ingredient
_LONGEST_STRING_NOTED = 4096


class PlanHashes:
    """The hashes of a plan's ingredients, and what was met on the way to them."""

    def __init__(self) -> None:
        self.hashes: dict[str, str] = {}
        """By title, such as "the function parse"."""
        self.opaque: list[str] = []
        """The titles of those that hold something which cannot be looked into."""
        self.names: set[str] = set()
        """The globals and attributes that the user's code names."""
        self.strings: set[str] = set()
        """Short strings, which may name files or environment variables."""
        self.classes: list[type] = []
        self.accumulators: list[Accumulator[Any]] = []
        self.cached_functions: list[Any] = []
        self.collections: list[Parallelize] = []
        self._queue: deque[tuple[str, Callable[[], object]]] = deque()
        self._if_named: list[tuple[str, str, object, object]] = []
        self._titles: dict[Hashable, str] = {}
        self._namesakes: Counter[str] = Counter()
        # Each entry keeps its object alive, so that no other gets the same id.
        self._seen: dict[int, tuple[bytes, object]] = {}
        self._generators = {id(g): name for name, g in global_generators().items()}

    @classmethod
    def of(cls, plan: object) -> PlanHashes:
        """Hashes a plan, and then whatever its code names, until nothing new is reached."""
        hashes = cls()
        hashes._later(PLAN, PLAN, lambda: plan)
        while hashes._queue:
            title, content = hashes._queue.popleft()
            hashes.hashes[title] = hashes._hash(title, content()).hex()[:32]
            if not hashes._queue:
                hashes._queue_named()
        return hashes

    def _later(self, key: Hashable, title: str, content: Callable[[], object]) -> str:
        """Queues an ingredient, once for each key. Returns a title that no other one has."""
        if key not in self._titles:
            self._namesakes[title] += 1
            number = self._namesakes[title]
            self._titles[key] = title if number == 1 else f"{title} ({number})"
            self._queue.append((self._titles[key], content))
        return self._titles[key]

    def _variable(self, key: Hashable, name: str, value: object) -> object:
        if isinstance(value, FunctionType | type | ModuleType):
            return value
        return ("variable", self._later(key, f"the value of {name}", lambda: value))

    def _queue_named(self) -> None:
        """Queues those members of modules and Jobs that the code hashed so far may use."""
        reflects = not self.names.isdisjoint(_REFLECTION)
        waiting, self._if_named = self._if_named, []
        for name, title, owner, member in waiting:
            if reflects or name in self.names or name in self.strings:
                self._later((id(owner), name, title), title, partial(tuple, [owner, member]))
            else:
                self._if_named.append((name, title, owner, member))

    def _hash(self, title: str, root: object) -> bytes:
        """Hashes an object's graph, depth first. It loops, since a plan can be very deep."""
        digest, pending, count = hashlib.sha256(), [root], 0
        most_strings = len(self.strings) + _MOST_STRINGS_NOTED
        while pending:
            item: Any = pending.pop()
            if type(item) in _SCALARS:
                item = (item,)
                digest.update(b"=")
            if type(item) is not tuple:
                if id(item) in self._seen:
                    digest.update(self._seen[id(item)][0])
                    continue
                self._seen[id(item)] = marshal.dumps([title, count := count + 1], 2), item
                digest.update(b"<")
                pending.append(self._described(title, item))
            elif _SCALARS.issuperset(map(type, item)):
                digest.update(marshal.dumps(item, 2))  # Later versions depend on reference counts.
                self._note_strings(item if len(self.strings) < most_strings else ())
            else:
                digest.update(b"[%d:" % len(item))
                pending += reversed(item)
        return digest.digest()

    def _note_strings(self, items: tuple[object, ...]) -> None:
        for item in items[:_MOST_STRINGS_NOTED]:
            if type(item) is str and len(item) < _LONGEST_STRING_NOTED:
                self.strings.add(item)

    def _described(self, title: str, item: Any) -> object:
        try:
            return self._describe(title, item)
        except Exception:  # Pickling runs the user's methods, which may raise anything.
            self.opaque.append(title)
            return ("#opaque",)

    def _describe(self, title: str, item: Any) -> object:
        """Returns simpler things that stand for an object."""
        kind = type(item)
        if kind is list:
            return "#list", tuple(item)
        if kind is dict:
            return "#dict", tuple(item), tuple(item.values())
        if kind is set or kind is frozenset:
            return kind, _in_fixed_order(item)
        if kind is bytearray or kind is PickleBuffer:
            return kind, hashlib.sha256(item.raw() if kind is PickleBuffer else item).digest()
        if kind is CodeType:
            return _code(item)
        if kind is FunctionType:
            return self._function(item)
        if kind is MethodType:
            return kind, item.__func__, item.__self__
        if kind is CachedFunction:
            self.cached_functions.append(item)
            return kind, item.__wrapped__, item.cache_parameters()
        if isinstance(item, type):
            return self._class(item)
        if isinstance(item, ModuleType):
            return self._module(item)
        if isinstance(item, cached_property):
            return kind, item.func
        if isinstance(item, enum.Enum):
            return kind, item._name_, item._value_
        if kind is TypeVar:
            return kind, item.__name__
        if item is os.environ or id(item) in self._generators or isinstance(item, _LOCKS):
            self.names.update(["environ"] if item is os.environ else [])
            return (kind,)
        if isinstance(item, os.PathLike):
            self._note_strings((os.fspath(item),))
        return self._engine_object(item) if is_engine_module(kind.__module__) else _reduced(item)

    def _engine_object(self, item: Any) -> object:
        kind = type(item)
        if isinstance(item, Load):
            return kind, item.folder.manifest.content_hash, tuple(item.classes)
        if isinstance(item, Parallelize):
            self.collections.append(item)
            saving, digest = PartSaving(), hashlib.sha256()
            for column in item.columns():
                digest.update(memoryview(join_rows(saving(column))))
            return kind, item.partitions, item.range, digest.digest(), tuple(saving.classes)
        if isinstance(item, shipping.Broadcast):
            # Workers get the value as it was broadcast, whatever has been done to it since.
            is_as_sent = shipping.pack(item.value).data == item.parcel.data
            content = item.value, b"" if is_as_sent else item.parcel.data
            return kind, self._later(id(item), "a broadcast value", lambda: content)
        if isinstance(item, Accumulator):
            self.accumulators.append(item)
            return kind, item._zero, item._add
        if isinstance(item, Connection):  # Its credentials may change. The files are checked.
            return (kind,)
        make, arguments, state, *items = _reduced(item)
        if type(state) is dict:
            state = {name: value for name, value in state.items() if _decides_rows(kind, name)}
        return make, arguments, state, *items

    def _function(self, function: FunctionType) -> object:
        if is_library_module(function.__module__ or "") and is_importable(function):
            return "#named", function.__module__, function.__qualname__
        if is_library_module(function.__globals__.get("__name__", "")):
            return self._body(function)  # Such as a decorator's wrapper, around the user's code.
        title = f"the function {function.__qualname__.rpartition('<locals>.')[2]}"
        return "#function", self._later(id(function), title, lambda: self._own_body(function))

    def _body(self, function: FunctionType) -> tuple[object, ...]:
        cells = []
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # It is empty.
                cells.append((name, self._variable(id(cell), name, cell.cell_contents)))
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__name__, function.__code__, defaults, tuple(cells), vars(function)

    def _own_body(self, function: FunctionType) -> object:
        """Describes a function of the user's, with the globals and modules that it uses."""
        namespace, used = function.__globals__, list[object]()
        for code in _with_nested(function.__code__):
            self.names.update(code.co_names)
            self.names.update(_attributes_in_templates(code))
            self._note_strings(code.co_consts)
            for name in _globals_read(code):
                if name == "__file__" and name in namespace:
                    # Were the script noted as a file that is read, any edit of it would count.
                    used.append(os.path.dirname(os.path.abspath(namespace[name])))
                elif name in namespace:
                    variable = self._variable((id(namespace), name), name, namespace[name])
                    used.append((name, variable))
            used += _own_modules_imported(code, namespace.get("__package__"))
            if not {"globals", "eval", "exec"}.isdisjoint(code.co_names):
                used.append(sys.modules.get(namespace.get("__name__", "")))
        with suppress(NameError):  # From Python 3.14 on, they are evaluated only now.
            used.append(function.__annotations__)
        return self._body(function), function.__doc__, tuple(used)

    def _class(self, kind: type) -> object:
        is_installed = is_library_module(kind.__module__) and is_importable(kind)
        if is_installed or not kind.__flags__ & _HEAP_TYPE:
            return "#named", kind.__module__, kind.__qualname__
        self.classes.append(kind)
        title = f"the class {kind.__name__}"
        return "#class", self._later(id(kind), title, lambda: self._members(kind))

    def _members(self, kind: type) -> object:
        """Describes a class. Of a Job's methods, a step depends only on those that it uses."""
        foreign = [base for base in kind.__mro__[:-1] if is_library_module(base.__module__)]
        is_job = bool(foreign) and all("_calls_only_its_steps" in vars(base) for base in foreign)
        # A method that the class never names may be called by a library, as `write` is by `print`.
        optional = {"steps"}.union(*map(_names_in, vars(kind).values())) if is_job else set()
        members = {}
        for name, member in sorted(vars(kind).items()):
            if name in optional and hasattr(member, "__get__") and not name.startswith("__"):
                self._if_named.append((name, f"the method {kind.__name__}.{name}", kind, member))
            elif name not in _BOOKKEEPING:
                members[name] = member
        if str(kind.__doc__).startswith(f"{kind.__name__}("):
            members.pop("__doc__", None)  # A dataclass's shows its defaults, with their addresses.
        return type(kind), kind.__name__, kind.__bases__, members

    def _module(self, module: ModuleType) -> object:
        if not is_library_module(name := module.__name__):
            for attribute, value in vars(module).items():
                if not attribute.startswith("__") or attribute == "__getattr__":
                    title = f"the value of {name}.{attribute}"
                    self._if_named.append((attribute, title, module, value))
        return "#module", name


def _decides_rows(kind: type, attribute: str) -> bool:
    """An engine class lists as `incidental` the attributes that have no bearing on the rows."""
    is_derived = isinstance(getattr(kind, attribute, None), cached_property)
    return not is_derived and attribute not in getattr(kind, "incidental", ())


def _reduced(item: Any) -> tuple[Any, ...]:
    """Takes an object apart as pickle would."""
    reduce = cloudpickle.Pickler.dispatch_table.get(type(item))
    reduced = reduce(item) if reduce else item.__reduce_ex__(5)
    if isinstance(reduced, str):
        module, wrapped = (getattr(item, name, None) for name in ("__module__", "__wrapped__"))
        return "#named", module, reduced, wrapped
    make, arguments, state, items, entries = (*reduced, None, None, None)[:5]
    return make, arguments, state, tuple(items or ()), tuple(entries or ())


def _in_fixed_order(items: set[Any] | frozenset[Any]) -> tuple[Any, ...]:
    """Orders a set in a way that does not depend on the hash seed, as far as that is quick."""
    if set(map(type, items)) in ({str}, {bytes}, {int}):
        return tuple(sorted(items))
    return tuple(sorted(items, key=_rank))


def _rank(item: Any, depth: int = _RANK_DEPTH) -> str:
    """Returns a sort key from the outer levels of an object. A tie only costs a recomputation."""
    if type(item) in _SCALARS or isinstance(item, enum.Enum):
        return repr(item)
    if isinstance(item, type | FunctionType):
        return item.__qualname__
    if not depth:
        return ""
    if isinstance(item, dict):
        item = tuple(item.values())
    parts = item if isinstance(item, tuple | list | set | frozenset) else _reduced(item)[1:3]
    ranks = [_rank(part, depth - 1) for part in parts]
    return str(sorted(ranks) if isinstance(item, set | frozenset) else ranks)


def _code(code: CodeType) -> object:
    """Describes what code does, leaving out where it stands in its file."""
    names = " ".join(code.co_names), " ".join(code.co_varnames), " ".join(code.co_freevars)
    shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    return (
        code.co_code,
        code.co_exceptiontable,
        repr((names, code.co_cellvars)),
        shape,
        code.co_consts,
    )


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _names_in(member: object) -> Iterator[str]:
    if isinstance(member, FunctionType):
        for code in _with_nested(member.__code__):
            yield from code.co_names


def _attributes_in_templates(code: CodeType) -> Iterator[str]:
    """Yields the attributes that `str.format` would read, as in "{job.name}"."""
    for text in code.co_consts:
        if isinstance(text, str) and "{" in text:
            yield from re.findall(r"\.(\w+)", text)


def _globals_read(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            yield instruction.argval


def _own_modules_imported(code: CodeType, package: str | None) -> Iterator[object]:
    """Imports those of the user's modules that the code imports when it runs."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield _LateImport("." * level.argval + step.argval, package, members.argval or ())


class _LateImport:
    """An import statement inside a function. It is described by the modules that it gives."""

    def __init__(self, name: str, package: str | None, members: tuple[str, ...]) -> None:
        self._name, self._package, self._members = name, package, members

    def __reduce__(self) -> tuple[Any, ...]:
        name = resolve_name(self._name, self._package)
        top = name.partition(".")[0]
        spec = None if is_library_module(top) else find_spec(top)
        places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
        if all(map(is_library, places)):
            return tuple, ()
        __import__(name, fromlist=self._members)
        return tuple, (import_module(top), import_module(name))
