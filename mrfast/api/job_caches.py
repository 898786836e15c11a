"""Makes a Job's `cached_property` and `lru_cache` methods last as long as the worker.

Each partition has a fresh copy of its job, on which Python would compute them again. Here, copies
that have the same code and attributes share the result.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from functools import cached_property
from types import MethodType
from typing import Any

from mrfast.context import KB, running_task
from mrfast.worker_caches import (
    CachedFunction,
    FunctionPickler,
    contents_kept,
    kept_for,
    name_in_module,
    shared_cache,
    version_of,
)

_LARGEST_COPIED = 64 * KB


def share_caches(job: type) -> None:
    """Replaces the cached properties and methods that a class defines."""
    for name, member in list(vars(job).items()):
        if type(member) is cached_property:
            setattr(job, name, SharedProperty(name, member.func))
        elif type(member) is CachedFunction:
            setattr(job, name, SharedMethod(name, member))


class SharedProperty:
    """A `cached_property` that a worker computes once."""

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        self._name, self.func = name, function

    def __get__(self, job: Any, owner: type | None = None) -> Any:
        if job is None:
            return self
        vars(job)[self._name] = value = self._value(job)
        return value

    def is_shared(self, value: object) -> bool:
        """Whether other copies of the job have this very object."""
        results = contents_kept(name_in_module(self.func))
        return value is not None and any(result.shared is value for result in results)

    def _value(self, job: Any) -> Any:
        state = _State(job)
        if not (running_task() and (version := version_of(state()))):
            return self.func(job)
        kept = kept_for(name_in_module(self.func), version)
        with kept.lock:
            if kept.content:
                return kept.content.value_for(job)
            value = self.func(job)
            # If it has changed the job, then it must run on every copy of the job.
            if version_of(state()) == version:
                kept.content = _Result(value, job)
            return value


class SharedMethod:
    """A method with `cache` or `lru_cache`, whose results a worker keeps."""

    def __init__(self, name: str, cached: Any) -> None:
        self._name, self._cached = name, cached

    def __get__(self, job: Any, owner: type | None = None) -> Any:
        if job is None or not running_task():
            return self._cached.__get__(job, owner)
        method = MethodType(self._cached.__wrapped__, job)
        bound = shared_cache(method, **self._cached.cache_parameters(), state=_State(job))
        is_overridden = _member(job, self._name) is not self
        return bound if is_overridden else vars(job).setdefault(self._name, bound)


class _State:
    """Returns what a result may depend on: the job's class and attributes.

    Cached attributes that appear after it was made are left out, since they follow from the rest.
    """

    def __init__(self, job: Any) -> None:
        self._job, self._names = job, set(vars(job))

    def __call__(self) -> object:
        attributes = vars(self._job).copy()
        return type(self._job), {n: v for n, v in attributes.items() if self._counts(n, v)}

    def _counts(self, name: str, value: object) -> bool:
        if isinstance(member := _member(self._job, name), SharedProperty):
            return name in self._names and not member.is_shared(value)
        return not (isinstance(member, SharedMethod) and isinstance(value, CachedFunction))


class _Result:
    """The value of a property.

    A small one, such as an empty Counter, may be a partition's own state, so each job gets a copy
    of it as it was made. A large or unpicklable one, such as a model, is shared.
    """

    def __init__(self, value: object, job: Any) -> None:
        pickler = _Pickler(stream := _SmallStream(), job)
        self._classes = pickler.classes
        try:
            pickler.dump(value)
            self._pickled, self.shared = stream.getvalue(), None
        except Exception:
            self._pickled, self.shared = b"", value

    def value_for(self, job: Any) -> Any:
        if not self._pickled:
            return self.shared
        return _Unpickler(self._pickled, job, self._classes).load()


class _SmallStream(io.BytesIO):
    def write(self, content: Any) -> int:
        if self.tell() + memoryview(content).nbytes > _LARGEST_COPIED:
            raise OverflowError
        return super().write(content)


class _Pickler(FunctionPickler):
    """Leaves out classes, and the job and its attributes: a copy refers to its own job's."""

    def __init__(self, stream: _SmallStream, job: Any) -> None:
        super().__init__(stream)
        self.classes: list[type] = []
        self._names = {id(job): "", **{id(v): name for name, v in vars(job).copy().items()}}

    def persistent_id(self, item: object) -> str | int | None:
        if isinstance(item, type):
            self.classes.append(item)
            return len(self.classes) - 1
        return self._names.get(id(item))


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, job: Any, classes: list[type]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._job, self._classes = job, classes

    def persistent_load(self, name: str | int) -> Any:
        if isinstance(name, int):
            return self._classes[name]
        return getattr(self._job, name) if name else self._job


def _member(job: Any, name: str) -> object:
    return next((vars(kind)[name] for kind in type(job).__mro__ if name in vars(kind)), None)
