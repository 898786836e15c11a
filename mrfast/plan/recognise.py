"""Tells whether a user's function is certain to do what a reference function does."""

import builtins
import dis
import inspect
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from types import CodeType, FunctionType, MethodType
from typing import Any

_LITERALS = (int, float, str, bytes, type(None))
_BUILTINS = frozenset(vars(builtins))
_LONGEST_CODE = 128


def matches(function: object, *references: str) -> bool:
    """Whether the function compiles to the same bytecode as one of the references.

    A reference is a function's parameters and body, as in "(a, b): return a + b".
    """
    return any(_same_code(function, reference) for reference in references)


def constant_in(function: object, reference: str) -> tuple[Any] | None:
    """The literal that, put in place of `{}`, makes the reference match the function."""
    for constant in _constants(function):
        if _same_code(function, reference.format(repr(constant))):
            return (constant,)
    return None


def slice_in(function: object) -> slice | None:
    """The slice, if the function returns `a[i:j]` for literals i and j."""
    bounds = ["", *(repr(c) for c in _constants(function) if type(c) is int)][:4]
    for start in bounds:
        for stop in bounds:
            if _same_code(function, f"(a): return a[{start}:{stop}]"):
                return slice(int(start) if start else None, int(stop) if stop else None)
    return None


def required_literal(function: object) -> tuple[str | bytes, bool]:
    """For a pattern's `search`, `match` or `fullmatch`: the longest string that every match holds.

    Also whether holding it is enough. The string is empty if there is none.
    """
    pattern, name = getattr(function, "__self__", None), getattr(function, "__name__", None)
    if not isinstance(pattern, re.Pattern) or name not in ("search", "match", "fullmatch"):
        return "", False
    if pattern.flags & re.IGNORECASE:
        return "", False
    parser: Any = vars(re)["_parser"]
    steps = parser.parse(pattern.pattern, pattern.flags)
    runs = groupby(steps, key=lambda step: step[0] is parser.LITERAL)
    codes = max(([code for _, code in run] for plain, run in runs if plain), key=len, default=[])
    literal = "".join(map(chr, codes)) if isinstance(pattern.pattern, str) else bytes(codes)
    return literal, name == "search" and len(codes) == len(steps)


def _constants(function: object) -> Iterator[Any]:
    for step in dis.get_instructions(plain) if (plain := _plain(function)) else ():
        if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            value = step.argval
            parts = (value.start, value.stop) if isinstance(value, slice) else (value,)
            yield from (part for part in parts if type(part) in _LITERALS)


def _plain(function: object) -> FunctionType | None:
    """The Python function behind it, if that is short and depends on nothing it has captured."""
    plain = function.__func__ if isinstance(function, MethodType) else function
    if not isinstance(plain, FunctionType) or plain.__closure__ or plain.__defaults__:
        return None
    return plain if len(plain.__code__.co_code) <= _LONGEST_CODE else None


def _same_code(function: object, reference: str) -> bool:
    if (plain := _plain(function)) is None:
        return False
    if plain is not function:
        reference = reference.replace("(", "(self, ", 1)
    shadowed = any(
        name in plain.__globals__ for name in plain.__code__.co_names if name in _BUILTINS
    )
    return not shadowed and _behaviour(plain.__code__) == _reference_behaviour(reference)


@lru_cache(maxsize=512)
def _reference_behaviour(reference: str) -> tuple[object, ...]:
    return _behaviour(compile(f"def reference{reference}", "<reference>", "exec").co_consts[0])


def _behaviour(code: CodeType) -> tuple[object, ...]:
    """What a code object does, apart from its names for its variables and its docstring."""
    steps = [
        (step.opname, repr(step.argval) if step.opcode in dis.hasconst else step.arg)
        for step in dis.get_instructions(code)
        if step.opname != "NOP"
    ]
    varargs = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    return steps, code.co_names, code.co_argcount, code.co_kwonlyargcount, varargs
