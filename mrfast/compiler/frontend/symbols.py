"""What the translator knows about a value while it compiles.

Only registers and constants exist when the program runs. The other symbols are taken apart at
compile time, which is why a tuple that is unpacked at once, or a lambda, costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeAlias

from mrfast.compiler.instructions import Block, Constant, Instruction, Register
from mrfast.compiler.members import MISSING


@dataclass(eq=False)
class Tuple:
    items: list[Symbol]


@dataclass(eq=False)
class Slice:
    start: Symbol
    stop: Symbol
    step: Symbol


@dataclass(eq=False)
class Method:
    """An attribute, of a value such as a str or a dict, whose name is that of a method."""

    owner: Symbol
    name: str
    lookup: Instruction | None = None
    """Checks that the owner has it. It reads a field instead, if the attribute is used as one."""


@dataclass(eq=False)
class TypeOf:
    """`type(instance)`, which can only be compared with classes."""

    instance: Symbol


@dataclass(eq=False)
class Callee:
    """A Python function, which is inlined wherever it is called."""

    code: CodeType
    module: Constant
    """A function that has the same globals."""
    cells: list[Symbol] = field(default_factory=list)
    defaults: list[Symbol] = field(default_factory=list)
    keyword_defaults: dict[str, Symbol] = field(default_factory=dict)


@dataclass(eq=False)
class Partial:
    """A function with some of its arguments, such as a method with its `self`."""

    function: Symbol
    arguments: list[Symbol]
    keywords: dict[str, Symbol] = field(default_factory=dict)


@dataclass(eq=False)
class Namespace:
    """An object of which only these attributes can be used, such as what `hashlib.md5` returns."""

    attributes: dict[str, Symbol]


@dataclass(eq=False)
class Cell:
    """A variable that inner functions share. `known` is its one value, if it only has one."""

    register: Register | None
    stores: int
    known: Symbol | None = None
    was_loaded: bool = False


@dataclass(eq=False)
class CapturedCell:
    """A variable of a function that has already returned, or that lies outside the job."""

    function: Constant
    index: int


@dataclass(eq=False)
class Loop:
    """A loop that has been started. The code that follows runs for each `item`."""

    item: Symbol
    again: Block
    """Where to jump for the next item."""


@dataclass(eq=False)
class Lazy:
    """An iterator, such as a generator, whose code is compiled into the one loop that reads it."""

    start: Callable[[Block], Loop]
    """Takes the block to go to when there are no more items."""
    loops: frozenset[object]
    """The loops around the place where it was made."""
    is_started: bool = False


@dataclass(eq=False)
class Collector:
    """The list that a function over a partition fills and returns. Appending to it is a yield."""

    add: Callable[[Symbol], None]


@dataclass(eq=False)
class Unknown:
    """An attribute that a Job's init method has yet to set. Only `explain` meets one."""


Symbol: TypeAlias = (
    Register
    | Constant
    | Tuple
    | Slice
    | Method
    | TypeOf
    | Callee
    | Partial
    | Namespace
    | Cell
    | CapturedCell
    | Loop
    | Lazy
    | Collector
    | Unknown
)

NONE = Constant(None)
ABSENT = Constant(MISSING)
NULL = Constant(None)
"""The empty slot that CPython pushes beside a function."""


def constant_of(symbol: Symbol, *kinds: type) -> Any:
    """The symbol's value if it is known now and has one of these types, else MISSING."""
    if isinstance(symbol, Constant) and symbol.is_plain and isinstance(symbol.value, kinds):
        return symbol.value
    return MISSING


def is_none(symbol: Symbol) -> bool:
    """Whether it is known now to be None."""
    return constant_of(symbol, type(None)) is None


def is_function(symbol: Symbol) -> bool:
    """Whether it is known now to be something that can be called."""
    return isinstance(symbol, Callee | Partial) or callable(getattr(symbol, "value", MISSING))


def items_of(symbol: Symbol) -> list[Symbol] | None:
    """The items of a plain tuple whose length is known now."""
    if isinstance(symbol, Tuple):
        return symbol.items
    known = constant_of(symbol, tuple)
    return [Constant(item) for item in known] if type(known) is tuple else None
