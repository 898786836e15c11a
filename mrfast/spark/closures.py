"""Takes a snapshot of the variables that a function captures, at the moment when PySpark would.

Loops rely on this. If a loop rebinds `rate` and applies `lambda x: x * rate` before each shuffle,
the function must use that round's rate, even though it runs later.
"""

import re
from functools import cached_property
from operator import itemgetter
from types import CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any

from mrfast import shipping
from mrfast.compiler.transforms import Function
from mrfast.errors import name_of


def frozen(function: Function) -> Function:
    """Returns a snapshot of a function and of the variables that it captures.

    A function that captures nothing is returned as it is, so that the planner can recognize it.
    """
    if not callable(function) or _captures_nothing(function):
        return function
    return _Pickled(function)


class _Pickled:
    """A pickled function. It unpickles as the function itself, so calls in workers cost no more."""

    def __init__(self, function: Function) -> None:
        self.__qualname__ = name_of(function)
        self._parcel = shipping.pack(function)

    def __reduce__(self) -> tuple[Any, ...]:
        # The whole parcel, so that the classes and broadcasts that it names are sent along.
        return _unpacked, (self._parcel,)

    @cached_property
    def _function(self) -> Function:
        return _unpacked(self._parcel)

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)


def _unpacked(parcel: shipping.Parcel) -> Function:
    function: Function = shipping.unpack(parcel.data)
    return function


def _captures_nothing(function: Function) -> bool:
    if isinstance(function, FunctionType):
        code = function.__code__
        return not (
            function.__closure__
            or function.__defaults__
            or function.__kwdefaults__
            or any(name in function.__globals__ for name in code.co_names)
            or any(isinstance(constant, CodeType) for constant in code.co_consts)
        )
    owner = getattr(function, "__self__", None)
    return isinstance(function, MethodDescriptorType | itemgetter) or isinstance(
        owner, ModuleType | re.Pattern
    )
