"""Keeps the results of a script's `functools.cache` and `lru_cache` functions in each worker.

Every task unpickles its own copy of such a function. Copies that pickle alike, which means that
they have the same code and capture the same values, share one cache for as long as the worker
lives.
"""

from __future__ import annotations

import hashlib
import pkgutil
import sys
import threading
import weakref
from collections.abc import Callable
from functools import cached_property, lru_cache, reduce
from types import SimpleNamespace
from typing import Any

import cloudpickle

from mrfast.context import TaskContext, global_generators, running_task

CachedFunction: Any = type(lru_cache(print))

_CACHE_METHODS = ("cache_clear", "cache_info", "cache_parameters")

_kept: dict[str, dict[bytes, Kept]] = {}
_lock = threading.RLock()


class Kept:
    """What a worker keeps for one version of a function."""

    def __init__(self) -> None:
        self.content: Any = None
        self.lock = threading.RLock()
        self.last_task: Callable[[], TaskContext | None] = lambda: None


def kept_for(name: str, version: bytes) -> Kept:
    """Returns the entry for a version of a function, and drops those that this task has not used.

    So a model is freed before the one that replaces it is loaded.
    """
    context = running_task()
    with _lock:
        versions = _kept.get(name, {})
        if version not in versions:
            in_use = {v: kept for v, kept in versions.items() if kept.last_task() is context}
            versions = _kept[name] = {**in_use, version: Kept()}
        versions[version].last_task = weakref.ref(context)
        return versions[version]


def contents_kept(name: str) -> list[Any]:
    """Returns what is kept for each version of a function."""
    with _lock:
        return [kept.content for kept in _kept.get(name, {}).values() if kept.content]


def forget_all() -> None:
    """Drops everything that this process has kept."""
    with _lock:
        _kept.clear()


def version_of(thing: object) -> bytes | None:
    """Returns a hash of a thing's code and data, or None if it cannot be pickled."""
    digest = hashlib.sha256()
    try:
        _VersionPickler(SimpleNamespace(write=digest.update)).dump(thing)
    except Exception:
        return None
    return digest.digest()


def name_in_module(function: Any) -> str:
    """Returns the name under which the versions of a function are kept."""
    return f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', '')}"


def shared_cache(
    function: Callable[..., Any],
    maxsize: int | None,
    typed: bool,
    state: Callable[[], object] | None = None,
) -> Any:
    """Returns `lru_cache(maxsize, typed)(function)`, backed by the worker's own cache.

    `state()` gives all that the results depend on besides the arguments. By default that is the
    function itself.
    """
    misses = _Misses(function, maxsize, typed, state or (lambda: function))
    cached: Any = lru_cache(maxsize, typed)(misses)
    clear_own, own_info = cached.cache_clear, cached.cache_info

    def cache_clear() -> None:
        clear_own()
        if shared := misses.shared():
            shared.results.cache_clear()

    def cache_info() -> Any:
        shared, own = misses.shared(), own_info()
        info = shared.results.cache_info() if shared else None
        return info._replace(hits=info.hits + own.hits) if info else own

    cached.cache_clear, cached.cache_info, cached.__wrapped__ = cache_clear, cache_info, function
    return cached


class _SharedResults:
    """The worker's cache for one version of a function. A miss calls the latest task's copy."""

    def __init__(self, maxsize: int | None, typed: bool) -> None:
        self.compute: Callable[..., Any]
        self.results = lru_cache(maxsize, typed)(self._computed)
        self.in_progress: dict[object, Any] = {}

    def _computed(self, /, *arguments: Any, **options: Any) -> Any:
        return self.compute(*arguments, **options)


class _Misses:
    """Answers the calls that one task's copy of a cached function has not seen."""

    def __init__(
        self,
        function: Callable[..., Any],
        maxsize: int | None,
        typed: bool,
        state: Callable[[], object],
    ) -> None:
        self._function, self._parameters, self._state = function, (maxsize, typed), state
        self._is_looked_up = False
        self._version: bytes | None = None
        self._shared: _SharedResults | None = None

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        shared = self._shared or self.shared()
        if shared is None or not all(map(_outlives_task, (*arguments, *options.values()))):
            return self._function(*arguments, **options)
        # Concurrent calls with the same arguments wait for the first, and load one model.
        call = arguments, *options.items()
        try:
            with shared.in_progress.setdefault(call, threading.RLock()):
                return shared.results(*arguments, **options)
        finally:
            shared.in_progress.pop(call, None)

    def shared(self) -> _SharedResults | None:
        """Finds the worker's cache at the first call, when an init method has set its values."""
        with _lock:
            if not self._is_looked_up and running_task():
                self._is_looked_up, self._version = True, self._current_version()
                if self._version:
                    kept = kept_for(name_in_module(self._function), self._version)
                    self._shared = kept.content = kept.content or _SharedResults(*self._parameters)
                    kept.content.compute = self._first_miss
        return self._shared

    def _first_miss(self, /, *arguments: Any, **options: Any) -> Any:
        """Calls the function. One that sets a global must run in every task, so it is not kept."""
        assert self._shared and self._version
        self._shared.compute = self._function
        try:
            return self._function(*arguments, **options)
        finally:
            if self._current_version() != self._version:
                with _lock:
                    _kept.get(name_in_module(self._function), {}).pop(self._version, None)

    def _current_version(self) -> bytes | None:
        return version_of((self._state(), self._parameters))


def _outlives_task(argument: object) -> bool:
    """Whether another task could pass an equal argument. If not, keeping the result is a leak."""
    if type(argument) is tuple:
        return all(map(_outlives_task, argument))
    return argument is None or type(argument).__hash__ is not object.__hash__


class FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also pickles cached functions and properties, and leaves global generators where they are."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._generator_names = {id(g): name for name, g in global_generators().items()}

    def reducer_override(self, item: Any) -> Any:
        if name := self._generator_names.get(id(item)):
            return pkgutil.resolve_name, (name,)
        if type(item) is CachedFunction and not is_importable(item):
            parameters = item.cache_parameters()
            state = {k: v for k, v in vars(item).items() if k not in _CACHE_METHODS}
            arguments = item.__wrapped__, parameters["maxsize"], parameters["typed"]
            return shared_cache, arguments, state
        if isinstance(item, cached_property):  # In Python 3.11 it holds a lock.
            state = {k: v for k, v in vars(item).items() if k != "lock"}
            return _new_property, (type(item),), state
        return super().reducer_override(item)


class _VersionPickler(FunctionPickler):
    def reducer_override(self, item: Any) -> Any:
        reduced = super().reducer_override(item)
        if isinstance(item, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # Pickling an instance adds this to its class.
            reduced[2][0].pop("__slotnames__", None)
        return reduced


def is_importable(definition: Any) -> bool:
    """Whether a worker finds this very function or class under its name."""
    module = getattr(definition, "__module__", None) or "__main__"
    by_value = cloudpickle.list_registry_pickle_by_value()
    if module == "__main__" or any(f"{module}.".startswith(f"{name}.") for name in by_value):
        return False
    return defined_as(module, getattr(definition, "__qualname__", "")) is definition


def defined_as(module: str, qualified_name: str) -> Any:
    """Returns what an imported module has under a dotted name, or None."""
    path = qualified_name.split(".")
    return reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module))


def _new_property(kind: type[cached_property[Any]]) -> cached_property[Any]:
    made = kind.__new__(kind)
    cached_property.__init__(made, print)
    return made
