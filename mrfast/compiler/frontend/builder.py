"""Emits instructions, and turns symbols into the registers and constants that they need."""

from __future__ import annotations

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from mrfast.compiler.bindings import CONTAINERS, Bindings, is_fixed, is_immutable
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.frontend.symbols import (
    ABSENT,
    NONE,
    Callee,
    Collector,
    Lazy,
    Loop,
    Method,
    Namespace,
    Partial,
    Slice,
    Symbol,
    Tuple,
    TypeOf,
    Unknown,
    constant_of,
    items_of,
)
from mrfast.compiler.instructions import Block, Constant, Instruction, Operand, Register
from mrfast.compiler.machine.classes import BUILT_IN_METHODS, is_shared_member, named_tuple_tag
from mrfast.compiler.machine.machine import Loading, Opcode
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives import PRIMITIVES
from mrfast.compiler.primitives.control import KINDS, MATCH_KIND, SET_KIND, call_with
from mrfast.compiler.primitives.dates import FIELDS
from mrfast.errors import name_of

_FUNCTIONS = (FunctionType, BuiltinFunctionType, MethodType)
_SYMBOL_NAMES: dict[type, str] = {
    Collector: "the list that it returns",
    Lazy: "a generator",
    Namespace: "a digest",
    Slice: "a slice",
    TypeOf: "a type",
}
_MOST_INSTRUCTIONS = 20_000
_CALLS = (Opcode.CALL1, Opcode.CALL2, Opcode.CALL3)


class Builder(ABC):
    """A subclass says what calls and attributes mean, since those lead back to the translator."""

    def __init__(self, bindings: Bindings) -> None:
        self.bindings = bindings
        self.entry = self.block = Block()
        self.inputs = Register(), Register()
        self.exception = Register()
        self.counters: dict[tuple[str, str], int] = {}
        self.line: int | None = None
        self.loops: frozenset[object] = frozenset()
        """The loops around the code that is being emitted."""
        self.handler: Callable[[], Block] | None = None
        """Gives the block that an exception goes to. Without one, it leaves the machine."""
        self.collector: Collector | None = None
        """What the next empty list is to be, if anything."""
        self.guarded_loops: list[tuple[Block, Block]] = []
        """The first block and the `again` of each loop over a generator that yields in a `try`."""
        self.classes: dict[type, int] = {}
        """The tag of each class whose instances the program has made so far, or may be given."""
        self.guessed: set[type] = set()
        """Those of the classes that it does not make."""
        self.is_fold = False
        self.factories: dict[Symbol, Symbol] = {}
        """What makes the missing items of each defaultdict, where the machine cannot."""
        self._emitted = 0
        self._latest_result: Register | None = None
        self._latest_list: tuple[Instruction | None, list[Symbol]] = None, []

    @abstractmethod
    def call(self, function: Symbol, /, *arguments: Symbol, **keywords: Symbol) -> Symbol: ...

    @abstractmethod
    def call_for_items(self, function: Symbol, argument: Symbol) -> Symbol:
        """Calls a function whose result will be looped over at once, and used for nothing else."""

    @abstractmethod
    def call_with_star(self, function: Symbol, arguments: Symbol) -> Symbol: ...

    @abstractmethod
    def call_with_mapping(self, function: Symbol, arguments: Symbol, keywords: Symbol) -> Symbol:
        """function(*arguments, **keywords)"""

    @abstractmethod
    def attribute(self, owner: Symbol, name: str) -> Symbol: ...

    def apply(self, function: Callable[..., Any], *arguments: Symbol, **keywords: Symbol) -> Symbol:
        """Compiles a call of one of Python's functions, or of ours."""
        return self.call(Constant(function), *arguments, **keywords)

    def collected(self, iterable: Symbol) -> Symbol:
        """For a function that reads all the items before it does anything else."""
        return self.apply(list, iterable) if isinstance(iterable, Lazy) else iterable

    @contextmanager
    def keeping_context(self) -> Iterator[None]:
        """For code that is inlined: puts the line, loops and handler back afterwards."""
        before = self.line, self.loops, self.handler, self.bindings.transform
        try:
            yield
        finally:
            self.line, self.loops, self.handler, self.bindings.transform = before

    def refuse(self, reason: str) -> NotCompilable:
        return NotCompilable(reason, self.line, self.bindings.transform)

    def emit(self, opcode: Opcode, operands: Sequence[Symbol], **details: Any) -> Instruction:
        self._emitted += 1
        if self._emitted > _MOST_INSTRUCTIONS:
            raise self.refuse("is too long, with all the functions that it calls")
        instruction = Instruction(opcode, [self.operand(symbol) for symbol in operands], **details)
        instruction.line, instruction.transform = self.line, self.bindings.transform
        self.block.instructions.append(instruction)
        if opcode != Opcode.MOVE:
            self._latest_result = instruction.result
        return instruction

    def compute(self, opcode: Opcode, operands: Sequence[Symbol], **details: Any) -> Register:
        self.emit(opcode, operands, result=(result := Register()), **details)
        return result

    # Values

    def operand(self, symbol: Symbol) -> Operand:
        """The symbol as something that exists when the program runs."""
        if isinstance(symbol, Register):
            return symbol
        if isinstance(symbol, Unknown):
            return Register()
        if isinstance(symbol, Tuple):
            return self.compute(Opcode.TUPLE, symbol.items, is_optional=True)
        if isinstance(symbol, Method):
            return self._as_field(symbol)
        if not isinstance(symbol, Constant):
            what = _SYMBOL_NAMES.get(type(symbol), "a function")
        elif symbol.loading != Loading.COPIED or _can_be_loaded(symbol.value):
            return symbol
        elif callable(symbol.value):
            what = name_of(symbol.value)
        elif type(symbol.value) is int:
            what = "an integer of more than 64 bits"
        else:
            what = f"a {type(symbol.value).__name__}"
        objection = f"uses {what} as a value"
        return self.compute(Opcode.MOVE, [NONE], is_optional=True, objection=objection)

    def _as_field(self, method: Method) -> Register:
        """It was not a method after all, but a field such as `row.date`."""
        if (lookup := method.lookup) is None:
            with self.keeping_context():
                self.handler = None
                return self.field(method.owner, method.name, is_optional=True)
        lookup.primitive, lookup.reference = "attribute", _attribute
        lookup.operands[1] = _site(method.name)
        assert lookup.result
        return lookup.result

    def tuple_of(self, items: Sequence[Symbol]) -> Symbol:
        values = [item.value for item in items if isinstance(item, Constant) and item.is_plain]
        is_known = len(values) == len(items) and is_fixed(tuple(values))
        return Constant(tuple(values)) if is_known else Tuple(list(items))

    def list_of(self, items: Sequence[Symbol]) -> Register:
        made = self.compute(Opcode.LIST, items, is_optional=True)
        self._latest_list = self.block.instructions[-1], list(items)
        return made

    def items_of_display(self, symbol: Symbol) -> list[Symbol] | None:
        """The items of a tuple, or of a list that has only just been written out."""
        made, items = self._latest_list
        is_fresh = made and made.result is symbol and self.block.instructions[-1:] == [made]
        return items if is_fresh else items_of(symbol)

    def dict_of(self, keys_and_values: Sequence[Symbol], dict_type: int = 0) -> Symbol:
        return self.primitive("new_dict", None, Tuple(list(keys_and_values)), Constant(dict_type))

    def concatenated(self, strings: Sequence[Symbol]) -> Symbol:
        return self.primitive("join", str.join, Constant(""), self.tuple_of(strings))

    def unpacked(self, iterable: Symbol, count: int) -> Symbol:
        """A sequence of exactly so many items, or ValueError."""
        if isinstance(iterable, Lazy):
            iterable = self.collected(self.apply(islice, iterable, Constant(count + 1)))
        return self.primitive("unpack", None, iterable, Constant(count))

    def expect(self, value: Symbol, kinds: int, check: Callable[[Any], object] | None) -> None:
        """Goes on if `kinds` has the bit for the value's kind. If not, `check` may raise."""

        def reference(found: object, _: int) -> None:
            assert check
            check(found)

        self.primitive("expect", check and reference, value, Constant(kinds))

    def looked_up(self, owner: Register, name: str) -> Method:
        """A method, once it is checked that the owner has it."""
        types = {**KINDS, re.Match: MATCH_KIND, set: SET_KIND}
        kinds = sum(1 << kind for each, kind in types.items() if hasattr(each, name))
        classes, found = self.classes_with(name), Block()
        for kind in classes:
            self.branch(self.inherits(owner, kind, name), True, found)
        self.expect(owner, kinds, operator.attrgetter(name))
        if not classes:
            return Method(owner, name, self.block.instructions[-1])
        self.enter(found)
        return Method(owner, name)

    def classes_with(self, name: str) -> list[type]:
        """Those of the program's classes that have it as a method, a property or a constant."""
        # Outside a fold, a name such as `get` or `split` is far more likely a built-in method's.
        unlikely = self.guessed if name in BUILT_IN_METHODS and not self.is_fold else ()
        return [k for k in self.classes if k not in unlikely and is_shared_member(k, name)]

    def add_class(self, kind: type, tag: int) -> None:
        """Notes that the program makes instances of the class."""
        self.classes[kind] = tag
        self.guessed.discard(kind)

    def inherits(self, owner: Register, kind: type, name: str) -> Symbol:
        """Whether the owner gets the attribute from that class."""
        return self.primitive("inherits", None, owner, Constant(self.classes[kind]), Constant(name))

    def set_field(self, owner: Symbol, name: str, item: Symbol, primitive: str) -> None:
        if not isinstance(owner, Register) or not self.classes:
            raise self.refuse(f"sets the attribute {name}")
        self.change(primitive, owner, _site(name), item)

    def named_tuple(self, kind: type, tag: int, fields: Sequence[Symbol]) -> Symbol:
        self.add_class(kind, tag)
        return self.primitive("named_tuple", None, Tuple(list(fields)), Constant(tag))

    def foreign(self, constant: Constant) -> Constant:
        """The same object, which the machine will refer to and not copy."""
        return Constant(constant.value, constant.binding, False, Loading.BY_REFERENCE)

    def move(self, target: Register, source: Symbol) -> None:
        self.emit(Opcode.MOVE, [source], result=target, is_optional=True)

    def field(self, owner: Symbol, name: str, **details: Any) -> Register:
        """An attribute of an instance, a named tuple or a date."""
        found = self.primitive("attribute", _attribute, owner, _site(name), **details)
        assert isinstance(found, Register)
        return found

    # Calls of primitives

    def primitive(
        self, name: str, reference: Callable[..., Any] | None, *operands: Symbol, **details: Any
    ) -> Symbol:
        """Calls native code. `reference` gives the same result in Python, and changes nothing."""
        given = [operand for operand in operands if operand is not ABSENT]
        if reference and _is_cheap(name, given) and (folded := self.folded(reference, given)):
            return folded
        count = PRIMITIVES[name][0]
        return self.compute(
            _CALLS[count - 1],
            [*operands, *[ABSENT] * (count - len(operands))],
            primitive=name,
            reference=reference,
            handler=self.handler() if self.handler else None,
            **details,
        )

    def change(
        self,
        name: str,
        target: Symbol,
        *operands: Symbol,
        reference: Callable[..., Any] | None = None,
    ) -> Symbol:
        """Calls a primitive that changes its target, if that is a list, dict or set."""
        if isinstance(target, Constant) and not is_immutable(target.value):
            raise self.refuse(f"changes a {type(target.value).__name__} that outlives the record")
        return self.primitive(name, reference, target, *operands, changes=True)

    def python(
        self, function: Callable[..., Any] | str, /, *operands: Symbol, **keywords: Symbol
    ) -> Symbol:
        """Calls a function, or the method of that name, that changes nothing and is not native."""
        if callable(function) and not keywords and len(operands) <= 3:
            return self.primitive("python", function, *operands)
        reference = partial(call_with, function, tuple(keywords))
        return self.primitive("python", reference, Tuple([*operands, *keywords.values()]))

    def folded(self, function: Callable[..., Any], operands: Sequence[Symbol]) -> Constant | None:
        """The function's result, if it can be had now and can never change."""
        values = [each.value for each in operands if isinstance(each, Constant) and each.is_plain]
        if len(values) == len(operands):
            with suppress(Exception):  # Then it is for the program to raise.
                if is_fixed(result := function(*values)):
                    return Constant(result)
        return None

    def leave(self, reason: str | None = None) -> None:
        """Sends the record to the interpreter.

        The code after it stays linked until `effects` has seen it, since the interpreter runs it.
        """
        self.primitive("leave", None, NONE, reason=reason)
        self.enter(Block())

    def leave_unless(self, condition: Symbol) -> None:
        self.branch(condition, True, holds := Block())
        self.leave()
        self.enter(holds)

    # Control flow

    def jump(self, target: Block) -> None:
        """Ends the current block. What is emitted next cannot be reached."""
        self.block.next, self.block = target, Block()

    def enter(self, block: Block) -> None:
        """Goes on in another block, which other code may jump to as well."""
        self.block.next = block
        self.block = block

    def known_truth(self, symbol: Symbol) -> bool | None:
        if isinstance(symbol, Tuple):
            return bool(symbol.items)
        if not isinstance(symbol, Constant):
            return True if isinstance(symbol, Callee | Partial | Lazy) else None
        if callable(symbol.value):
            return True if type(symbol.value) in _FUNCTIONS else None
        return bool(symbol.value) if symbol.is_plain else None

    def branch(self, condition: Symbol, wanted: bool, target: Block) -> None:
        """Jumps if the condition's truth is the wanted one."""
        if (truth := self.known_truth(condition)) is not None:
            if truth == wanted:
                self.jump(target)
            return
        condition = self.operand(condition)
        # The machine's branch tests truth itself, so it can look past a bool() or a not.
        for last in reversed(self.block.instructions):
            if last.result is not condition or last.primitive not in ("bool", "not_"):
                break
            condition, last.is_optional = last.operands[0], True
            wanted ^= last.primitive == "not_"
        handler = self.handler() if self.handler else None
        self.emit(Opcode.BRANCH, [condition], number=wanted, target=target, handler=handler)

    def is_same(self, a: Symbol, b: Symbol) -> Symbol:
        """a is b"""
        if is_default_marker(a) or is_default_marker(b):
            return Constant(is_default_marker(a) and is_default_marker(b))
        is_unknown = any(isinstance(each, Register | Method | TypeOf | Unknown) for each in (a, b))
        if not is_unknown and any(map(_has_one_object, (a, b))):
            return Constant(getattr(a, "value", a) is getattr(b, "value", b))
        return self.primitive("is", None, a, b)

    def iterator(self, iterable: Symbol) -> Symbol:
        """iter(iterable)"""
        if isinstance(iterable, Lazy) or (isinstance(iterable, Register) and iterable.is_iterator):
            return iterable
        iterator = self.primitive("iterate", iter, iterable)
        assert isinstance(iterator, Register)
        iterator.is_iterator = True
        return iterator

    def lazy(self, start: Callable[[Block], Loop]) -> Lazy:
        return Lazy(start, self.loops)

    def loop(self, iterable: Symbol, done: Block) -> Loop:
        """Starts a loop over the items. After the last one, it goes to `done`."""
        iterator = self.iterator(iterable)
        if isinstance(iterator, Lazy):
            if iterator.is_started or not self.loops <= iterator.loops:
                raise self.refuse("reads one iterator in more than one place")
            iterator.is_started = True
            return iterator.start(done)
        if iterator is not self._latest_result:
            # A long loop frees what was allocated since this call, so nothing may come between.
            iterator = self.primitive("iterate", None, iterator)
        self.enter(again := Block())
        return Loop(self.compute(Opcode.NEXT, [iterator], target=done, number=True), again)

    def item(self, sequence: Symbol, index: int) -> Symbol:
        if isinstance(sequence, Tuple) and -len(sequence.items) <= index < len(sequence.items):
            return sequence.items[index]
        return self.primitive("getitem", operator.getitem, sequence, Constant(index))

    def items(self, sequence: Symbol, count: int) -> list[Symbol]:
        """The items of a sequence that is known to have so many."""
        found = [self.item(sequence, index) for index in range(count)]
        for instruction in self.block.instructions[-count:] if count else ():
            instruction.is_optional |= instruction.primitive == "getitem" and (
                instruction.operands[0] is sequence
            )
        return found


def _is_cheap(primitive: str, operands: Sequence[Symbol]) -> bool:
    """Whether a call on constants is safe to work out while compiling, even if it never runs."""
    if primitive in ("mod", "format"):
        layouts = operands[:1] if primitive == "mod" else operands[1:]
        return not any(re.search(r"[\d*]", str(constant_of(e, str, bytes))) for e in layouts)
    has_range = any(constant_of(each, range) for each in operands)
    return not has_range and primitive not in ("pow", "mul", "lshift", "zfill", "python")


def _site(name: str) -> Constant:
    """Where a field is looked up. The program writes to it, so it must be no other's constant."""
    return Constant((name, FIELDS.index(name) if name in FIELDS else -1, 0, 0), is_fixed=False)


def _attribute(owner: object, site: tuple[Any, ...]) -> object:
    return getattr(owner, site[0])


def is_default_marker(symbol: Symbol) -> bool:
    """Whether it is what a dataclass's `__init__` gets for a field that has a default factory."""
    kind = type(symbol.value) if isinstance(symbol, Constant) else type(None)
    return (kind.__module__, kind.__name__) == ("dataclasses", "_HAS_DEFAULT_FACTORY_CLASS")


def _has_one_object(symbol: Symbol) -> bool:
    if not isinstance(symbol, Constant) or symbol.loading != Loading.COPIED:
        return False
    value = symbol.value
    return value is None or isinstance(value, bool | type) or (callable(value) and is_fixed(value))


def _can_be_loaded(value: object) -> bool:
    if isinstance(value, tuple):
        return named_tuple_tag(type(value)) is not None
    if type(value) is int:
        return value.bit_length() < 64
    return value is MISSING or type(value) in CONTAINERS or is_immutable(value)
