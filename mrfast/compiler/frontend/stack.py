"""The operations of bytecode.py that only work on the stack and the variables."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

from mrfast.compiler import bindings
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.flow_graph import flow_graph
from mrfast.compiler.frontend.joins import may_be_unbound
from mrfast.compiler.frontend.symbols import (
    ABSENT,
    NONE,
    NULL,
    Callee,
    CapturedCell,
    Cell,
    Method,
    Slice,
    Symbol,
    Tuple,
    constant_of,
    items_of,
)
from mrfast.compiler.instructions import Constant, Register
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives.control import KINDS

_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor", "@": "matmul",
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "[]": "getitem",
}  # fmt: skip
_DEFAULTS, _KEYWORD_DEFAULTS, _CLOSURE = 1, 2, 8


class StackOperations:
    """Runs operations on symbols, emitting instructions for what cannot be known until later."""

    def __init__(self, builder: Builder, function: Callee, arguments: Sequence[Symbol]) -> None:
        self._builder, self._function = builder, function
        self._graph = flow_graph(function.code)
        unset = len(self._graph.local_names) - len(arguments) - len(function.cells)
        self._locals: list[Symbol] = [*arguments, *[ABSENT] * unset, *function.cells]
        self._stack: list[Symbol] = []
        self._keywords: tuple[str, ...] = ()
        self._latest_method: Method | None = None

    def _push(self, symbol: Symbol) -> None:
        self._stack.append(symbol)

    def _take(self, count: int) -> list[Symbol]:
        taken = self._stack[len(self._stack) - count :]
        del self._stack[len(self._stack) - count :]
        return taken

    def _apply(self, function: Callable[..., Any], count: int) -> None:
        self._push(self._builder.apply(function, *self._take(count)))

    # The stack

    def nothing(self) -> None:
        pass

    def unsupported(self, what: str) -> None:
        raise self._builder.refuse(f"uses {what}")

    def constant(self, value: object) -> None:
        if isinstance(value, slice):
            self._push(Slice(*map(Constant, (value.start, value.stop, value.step))))
        else:
            self._push(Constant(value))

    def null(self) -> None:
        self._push(NULL)

    def pop(self) -> None:
        self._stack.pop()

    def copy(self, depth: int) -> None:
        self._push(self._stack[-depth])

    def swap(self, depth: int) -> None:
        self._stack[-1], self._stack[-depth] = self._stack[-depth], self._stack[-1]

    # Variables

    def load_local(self, index: int) -> None:
        symbol = self._locals[index]
        self._push(self._assigned(symbol) if may_be_unbound(symbol) else symbol)

    def store_local(self, index: int) -> None:
        self._locals[index] = self._stack.pop()

    def delete_local(self, index: int) -> None:
        self.load_local(index)
        self._stack.pop()
        self._locals[index] = ABSENT

    def save_local(self, index: int) -> None:
        """An inlined comprehension puts aside a variable of the same name as its own."""
        self._push(self._locals[index])
        self._locals[index] = ABSENT

    def make_cell(self, index: int) -> None:
        initial, stores = self._locals[index], self._graph.cell_stores[self._name(index)]
        if initial is not ABSENT and not stores:
            self._locals[index] = Cell(None, 0, initial)
            return
        register = Register(is_carried=True)
        self._builder.move(register, initial)
        self._locals[index] = Cell(register, stores + (initial is not ABSENT))

    def load_cell(self, index: int) -> None:
        cell = self._locals[index]
        if isinstance(cell, CapturedCell):
            found = self._builder.bindings.read(bindings.cell_content, cell.function, cell.index)
            self._push(self._defined(found, self._name(index)))
            return
        assert isinstance(cell, Cell)
        cell.was_loaded = True
        content = self._assigned(cell.register) if cell.register else NONE
        self._push(cell.known or content)

    def store_cell(self, index: int) -> None:
        cell, symbol = self._locals[index], self._stack.pop()
        if not isinstance(cell, Cell):
            self.load_cell(index)
            self._store_outside(self._name(index), symbol)
            return
        assert cell.register
        is_static = isinstance(symbol, Constant) or (
            isinstance(symbol, Callee) and not (symbol.defaults or symbol.keyword_defaults)
        )
        if is_static and cell.stores == 1 and not cell.was_loaded:
            cell.known, symbol = symbol, NONE
        self._builder.move(cell.register, symbol)

    def load_global(self, name: str) -> None:
        found = self._builder.bindings.read(bindings.global_name, self._function.module, name)
        self._push(self._defined(found, name))

    def store_global(self, name: str) -> None:
        symbol = self._stack.pop()
        self._push(self._builder.bindings.read(bindings.global_name, self._function.module, name))
        self._store_outside(name, symbol)

    def store_attribute(self, name: str) -> None:
        item, owner = self._take(2)
        self._builder.set_field(owner, name, item, "set_attribute")

    def import_module(self, name: str) -> None:
        level, names = self._take(2)
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        if constant_of(level, int) or not (is_standard or name in sys.modules):
            raise self._builder.refuse(f"imports {name}")
        self._push(Constant(__import__(name, fromlist=constant_of(names, tuple) or ())))

    def import_from(self, name: str) -> None:
        self._push(self._builder.attribute(self._stack[-1], name))

    def _name(self, index: int) -> str:
        return self._graph.local_names[index]

    def _assigned(self, symbol: Symbol) -> Symbol:
        return self._builder.primitive("assigned", None, symbol)

    def _defined(self, found: Constant, name: str) -> Constant:
        if found.value is MISSING:
            raise self._builder.refuse(f"reads {name}, which is not defined")
        return found

    def _store_outside(self, name: str, symbol: Symbol) -> None:
        """Only `accumulator += n` does no harm, since it assigns what was already there."""
        if self._stack.pop() is not symbol:
            raise self._builder.refuse(f"assigns {name}, which outlives the record")

    # Operators

    def apply(self, function: Callable[..., Any]) -> None:
        self._apply(function, 1)

    def binary(self, sign: str) -> None:
        name = _OPERATORS.get(sign) or f"i{_OPERATORS[sign[:-1]]}"
        self._apply(getattr(operator, f"__{name}__"), 2)

    def slice(self) -> None:
        self.build_slice(2)
        self._apply(operator.getitem, 2)

    def contains(self, negated: int) -> None:
        self.swap(2)
        self._apply(operator.contains, 2)
        if negated:
            self._apply(operator.not_, 1)

    def is_same(self, negated: int) -> None:
        self._apply(operator.is_not if negated else operator.is_, 2)

    def store_item(self) -> None:
        item, container, index = self._take(3)
        self._builder.change("setitem", container, index, item)

    def delete_item(self) -> None:
        self._builder.change("delitem", *self._take(2))

    def format(self, has_spec: bool) -> None:
        self._apply(format, 1 + has_spec)

    def get_iterator(self) -> None:
        self._push(self._builder.iterator(self._stack.pop()))

    def match_sequence(self) -> None:
        """Whether the subject of a `match` statement can match a pattern such as `[a, b]`."""
        subject, kinds = self._stack[-1], sum(1 << KINDS[kind] for kind in (list, tuple, range))
        if isinstance(subject, Tuple):
            self._push(Constant(True))
        else:
            self._push(
                self._builder.primitive("isinstance", _is_sequence, subject, Constant(kinds))
            )

    def unpack(self, count: int) -> None:
        builder, sequence = self._builder, self._stack.pop()
        items = items_of(sequence)
        if items is None or len(items) != count:
            items = builder.items(builder.unpacked(sequence, count), count)
        self._stack += reversed(items)

    def unpack_with_star(self, before: int, after: int) -> None:
        builder = self._builder
        items = builder.apply(list, self._stack.pop())
        ends = Slice(NONE, Constant(before + after), NONE)
        builder.unpacked(builder.apply(operator.getitem, items, ends), before + after)
        self._stack += [builder.item(items, -1 - index) for index in range(after)]
        middle = Slice(Constant(before), Constant(-after or None), NONE)
        self._push(builder.apply(operator.getitem, items, middle))
        self._stack += reversed(builder.items(items, before))

    # Containers

    def build_tuple(self, count: int) -> None:
        self._push(self._builder.tuple_of(self._take(count)))

    def build_list(self, count: int) -> None:
        builder = self._builder
        if builder.collector and not count:
            self._push(builder.collector)
            builder.collector = None
        else:
            self._push(builder.list_of(self._take(count)))

    def build_set(self, count: int) -> None:
        self._push(self._builder.primitive("new_set", None, Tuple(self._take(count))))

    def build_dict(self, count: int) -> None:
        self._push(self._builder.dict_of(self._take(2 * count)))

    def build_keyed_dict(self, count: int) -> None:
        keys = items_of(self._stack.pop()) or []
        entries = zip(keys, self._take(count), strict=True)
        self._push(self._builder.dict_of([part for entry in entries for part in entry]))

    def build_slice(self, count: int) -> None:
        self._push(Slice(*self._take(count), *[NONE] * (3 - count)))

    def build_string(self, count: int) -> None:
        self._push(self._builder.concatenated(self._take(count)))

    def list_append(self, depth: int) -> None:
        self._add_to(depth, "append")

    def list_extend(self, depth: int) -> None:
        self._add_to(depth, "extend")

    def set_add(self, depth: int) -> None:
        self._add_to(depth, "add")

    def set_update(self, depth: int) -> None:
        self._add_to(depth, "update")

    def dict_update(self, depth: int) -> None:
        """`{**more}` takes only a mapping, where `update` would take pairs as well."""
        self._builder.expect(self._stack[-1], 1 << KINDS[dict], None)
        self._add_to(depth, "update")

    def dict_merge(self, depth: int) -> None:
        """For `f(**more)`, where a name that is given twice is an error."""
        builder, target, more = self._builder, self._stack[-depth - 1], self._stack[-1]
        builder.expect(more, 1 << KINDS[dict], None)
        count = builder.apply(operator.add, builder.apply(len, target), builder.apply(len, more))
        self._add_to(depth, "update")
        builder.leave_unless(builder.apply(operator.eq, builder.apply(len, target), count))

    def dict_add(self, depth: int) -> None:
        key, item = self._take(2)
        self._builder.change("setitem", self._stack[-depth], key, item)

    def _add_to(self, depth: int, method: str) -> None:
        item = self._stack.pop()
        self._builder.call(Method(self._stack[-depth], method), item)

    # Functions

    def attribute(self, name: str) -> None:
        self._push(self._builder.attribute(self._stack.pop(), name))

    def method(self, name: str) -> None:
        builder, owner = self._builder, self._stack.pop()
        if not isinstance(owner, Register | Method | Tuple):
            self._push(builder.attribute(owner, name))
            return
        register = builder.operand(owner)
        assert isinstance(register, Register)
        # Python looks a method up before it works out the arguments, and either may raise.
        found = builder.looked_up(register, name) if builder.handler else Method(register, name)
        self._push(found)
        self._latest_method = found

    def name_arguments(self) -> None:
        self._keywords = constant_of(self._stack.pop(), tuple)

    def call(self, count: int) -> None:
        names, self._keywords = self._keywords, ()
        function, *arguments = [each for each in self._take(count + 2) if each is not NULL]
        emitted = self._builder.block.instructions
        if isinstance(function, Method) and emitted and emitted[-1] is function.lookup:
            # Nothing came between, so the call itself raises what the lookup would.
            emitted[-1].is_optional = function is self._latest_method
        split = len(arguments) - len(names)
        keywords = dict(zip(names, arguments[split:], strict=True))
        self._push(self._builder.call(function, *arguments[:split], **keywords))

    def call_with_star(self, has_keywords: bool) -> None:
        keywords = self._stack.pop() if has_keywords else NULL
        function, arguments = (each for each in self._take(3) if each is not NULL)
        if keywords is NULL:
            self._push(self._builder.call_with_star(function, arguments))
        else:
            self._push(self._builder.call_with_mapping(function, arguments, keywords))

    def make_function(self) -> None:
        code = self._stack.pop()
        assert isinstance(code, Constant)
        self._push(Callee(code.value, self._function.module))

    def set_function_part(self, part: int) -> None:
        value, function = self._take(2)
        assert isinstance(function, Callee)
        if part == _KEYWORD_DEFAULTS:
            self.unsupported("an inner function with keyword-only defaults")
        elif part == _DEFAULTS:
            function.defaults = items_of(value) or []
        elif part == _CLOSURE:
            function.cells = items_of(value) or []
        self._push(function)

    # Exceptions

    def enter_handler(self) -> None:
        self._stack[-1:] = [NONE, self._builder.compute(Opcode.MOVE, self._stack[-1:])]

    def match_exception(self) -> None:
        builder, classes = self._builder, self._stack.pop()
        known = constant_of(classes, type, tuple)
        kinds = known if isinstance(known, tuple) else [known]
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
            raise builder.refuse("catches exceptions whose class is not known in advance")
        caught = builder.foreign(Constant(known))
        self._push(builder.primitive("is_caught", None, self._stack[-1], caught))


def _is_sequence(subject: object, kinds: int) -> bool:
    match subject:
        case [*_]:
            return True
    return False
