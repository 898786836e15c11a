"""What a call or an attribute means: a rule from the library, or a function to inline."""

from __future__ import annotations

import inspect
import io
import operator
import re
from collections.abc import Sequence
from functools import cached_property, partial
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

from mrfast.compiler import bindings, library
from mrfast.compiler.bindings import CONTAINERS, Bindings, is_immutable
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.frame import CallFrame, OnYield, generator_loop
from mrfast.compiler.frontend.symbols import (
    NONE,
    Callee,
    CapturedCell,
    Collector,
    Method,
    Namespace,
    Partial,
    Symbol,
    Tuple,
    TypeOf,
    Unknown,
    constant_of,
    items_of,
)
from mrfast.compiler.instructions import MISSING, Constant, Register
from mrfast.compiler.library import prelude
from mrfast.compiler.library.instances import by_class, new_instance
from mrfast.compiler.library.patterns import call_pattern_method
from mrfast.compiler.library.rules import rule, to_interpreter
from mrfast.compiler.machine.classes import is_shared_member, named_tuple_tag
from mrfast.compiler.machine.machine import Loading
from mrfast.compiler.origins import is_installed, is_ours, qualified_name
from mrfast.compiler.primitives.control import KINDS
from mrfast.errors import name_of

_DEEPEST_CALLS = 40
_COROUTINE = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_GETTERS = (operator.itemgetter, operator.attrgetter, operator.methodcaller)
# These check their arguments, change their class by them, or mean something to a generator.
_SPECIAL_EXCEPTIONS = (UnicodeError, OSError, SyntaxError, StopIteration, BaseExceptionGroup)


class Translator(Builder):
    def __init__(self, bound: Bindings, set_later: frozenset[str] | None = None) -> None:
        super().__init__(bound)
        self._set_later = set_later
        """For `explain`: the attributes that a Job's init method assigns, if it has one."""
        self._calls: list[CodeType] = []

    # Calls

    def call(self, function: Symbol, /, *arguments: Symbol, **keywords: Symbol) -> Symbol:
        if isinstance(function, Constant):
            return self._call_object(function, arguments, keywords)
        if isinstance(function, Callee):
            return self._inline(function, arguments, keywords)
        if isinstance(function, Partial):
            keywords = function.keywords | keywords
            return self.call(function.function, *function.arguments, *arguments, **keywords)
        if isinstance(function, Unknown):
            return function
        if not isinstance(function, Method):
            raise self.refuse("calls a function that is not known in advance")
        if pattern := constant_of(function.owner, re.Pattern):
            return call_pattern_method(self, function.name, pattern, *arguments, **keywords)
        return self._call_method(function.owner, function.name, arguments, keywords)

    def _call_method(
        self, owner: Symbol, name: str, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> Symbol:
        built_in = partial(library.call_method, self, name, owner, *arguments, **keywords)
        if not isinstance(owner, Register) or not (classes := self._classes_defining(name)):
            return built_in()

        def own(kind: type) -> Symbol:
            return self.call(self._class_member(kind, owner, name), *arguments, **keywords)

        otherwise = built_in if name in library.METHOD_NAMES else None
        return by_class(self, owner, name, classes, own, otherwise)

    def _classes_defining(self, name: str) -> list[type]:
        """Leaves out one whose own code is asking, as when a property `year` reads a date's."""

        def is_asking(kind: type) -> bool:
            member = bindings.class_attribute(kind, name)
            return getattr(getattr(member, "fget", member), "__code__", None) in self._calls

        return [kind for kind in self.classes_with(name) if not is_asking(kind)]

    def call_for_items(self, function: Symbol, argument: Symbol) -> Symbol:
        is_plain = isinstance(function, Constant) and type(function.value) is FunctionType
        if not isinstance(function, Constant) or not is_plain or is_installed(function.value):
            return self.call(function, argument)
        return self._inline(self._function(function), [argument], {}, as_generator=True)

    def call_with_star(self, function: Symbol, arguments: Symbol) -> Symbol:
        if (items := items_of(arguments)) is not None:
            return self.call(function, *items)
        arguments = self.collected(arguments)
        if constant_of(function, type) is zip:
            return self.apply(prelude.zipped, self.primitive("iterate_each", None, arguments))
        if isinstance(function, Method) and function.name == "format":
            return self.python(lambda text, rest: text.format(*rest), function.owner, arguments)
        if (count := self._parameter_count(function)) is None:
            raise self.refuse("uses * in a call whose number of arguments is not known")
        spread = Partial(Constant(_spread), [function, Constant(count)])
        return self.apply(prelude.from_star, spread, arguments, Constant(count))

    def _parameter_count(self, function: Symbol) -> int | None:
        if (kind := constant_of(function, type)) and _is_named_tuple(kind):
            return None if kind._field_defaults else len(kind._fields)
        if isinstance(function, Constant) and type(function.value) is FunctionType:
            function = self._function(function)
        if not isinstance(function, Callee) or function.defaults:
            return None
        return None if function.code.co_flags & inspect.CO_VARARGS else function.code.co_argcount

    def _call_object(
        self, constant: Constant, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> Symbol:
        function = constant.value
        if (found := library.rule_for(function)) is not None:
            try:
                return found(self, function, *arguments, **keywords)
            except (TypeError, KeyError, ValueError):
                name = qualified_name(function)
                raise self.refuse(f"calls {name} in a way that is not supported") from None
        if type(function) is FunctionType:
            return self._call_function(constant, arguments, keywords)
        if isinstance(function, type):
            return self._construct(function, arguments, keywords)
        is_store = function is object.__setattr__ and len(arguments) == 3 and not keywords
        if is_store and (name := constant_of(arguments[1], str)):
            self.set_field(arguments[0], name, arguments[2], "object.__setattr__")
            return NONE
        if arguments and _is_plain_method(function):
            owner, *rest = arguments
            self.expect(owner, 1 << KINDS[function.__objclass__], None)
            return self.call(Method(owner, function.__name__), *rest, **keywords)
        return self.call(self._unwrapped(constant), *arguments, **keywords)

    def _unwrapped(self, constant: Constant) -> Symbol:
        """A callable object, in terms of the function that does its work."""
        function, read = (
            constant.value,
            partial(self.bindings.read, bindings.any_attribute, constant),
        )
        if isinstance(function, MethodType):
            return Partial(read("__func__"), [read("__self__")])
        if isinstance(function, BuiltinFunctionType | MethodWrapperType) and not constant.is_fixed:
            return self.attribute(read("__self__"), read("__name__").value)
        if type(function) is partial:
            arguments, keywords = self._items(read("args")), self._entries(read("keywords"))
            return Partial(read("func"), arguments, keywords)
        if type(function) in _GETTERS:
            made = self.bindings.read(bindings.result_of, constant, _how_it_was_made)
            if (parts := items_of(made)) is not None:
                return self.apply(type(function), *parts)
        if type(bindings.class_attribute(type(function), "__call__")) is FunctionType:
            return self._class_member(type(function), constant, "__call__")
        raise self.refuse(f"calls {qualified_name(function) or name_of(function)}")

    def _construct(
        self, kind: type, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> Symbol:
        if _is_named_tuple(kind):
            return self._named_tuple(kind, arguments, keywords)
        if (
            issubclass(kind, Exception)
            and not issubclass(kind, _SPECIAL_EXCEPTIONS)
            and not keywords
        ):
            makers = (bindings.class_attribute(kind, name) for name in ("__init__", "__new__"))
            if not any(isinstance(maker, FunctionType | staticmethod) for maker in makers):
                return Constant(kind, loading=Loading.AS_EXCEPTION)
        if issubclass(kind, BaseException) and kind.__module__ == "builtins":
            return to_interpreter(self, kind)
        if made := new_instance(self, kind, *arguments, **keywords):
            return made
        raise self.refuse(f"calls {qualified_name(kind) or kind.__qualname__}")

    def _named_tuple(
        self, kind: Any, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> Symbol:
        make = self.bindings.read(bindings.any_attribute, Constant(kind), "__new__")
        fields = self._bound(self._function(make), [NONE, *arguments], keywords)[1:]
        return self.named_tuple(kind, named_tuple_tag(kind) or 0, fields)

    # Python functions

    def _call_function(
        self, constant: Constant, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> Symbol:
        line = self.line
        try:
            return self._inline(self._function(constant), arguments, keywords)
        except NotCompilable as error:
            if is_installed(constant.value) and not is_ours(constant.value):
                # A line of a library would mean nothing to the user.
                error.line, error.reason = line, f"calls {qualified_name(constant.value)}"
            raise

    def _function(self, constant: Constant) -> Callee:
        function = constant.value
        cells: list[Symbol] = [
            CapturedCell(constant, index) for index in range(len(function.__code__.co_freevars))
        ]
        found = Callee(function.__code__, constant, cells)
        if not is_ours(function) or function.__defaults__:
            read = partial(self.bindings.read, bindings.any_attribute, constant)
            found.defaults = self._items(read("__defaults__"))
            found.keyword_defaults = self._entries(read("__kwdefaults__"))
        return found

    def _items(self, sequence: Constant) -> list[Symbol]:
        if sequence.value is None:
            return []
        count = self.bindings.read(bindings.result_of, sequence, len).value
        return [self.bindings.read(bindings.item, sequence, index) for index in range(count)]

    def _entries(self, mapping: Constant) -> dict[str, Symbol]:
        if mapping.value is None:
            return {}
        names = self.bindings.read(bindings.result_of, mapping, tuple).value
        return {name: self.bindings.read(bindings.item, mapping, name) for name in names}

    def _inline(
        self,
        function: Callee,
        arguments: Sequence[Symbol],
        keywords: dict[str, Symbol],
        as_generator: bool = False,
    ) -> Symbol:
        code, transform = function.code, self.bindings.transform
        if code.co_flags & (_COROUTINE | inspect.CO_VARKEYWORDS):
            raise self.refuse(f"calls {code.co_name}, which is async or takes **keywords")
        given, line = self._bound(function, arguments, keywords), self.line

        def run(on_yield: OnYield | None = None) -> Symbol:
            ours = is_ours(function.module.value)
            if len(self._calls) > _DEEPEST_CALLS or (not ours and self._calls.count(code) > 2):
                raise self.refuse(f"calls {code.co_name}, which is recursive")
            self._calls.append(code)
            with self.keeping_context():
                self.line, self.bindings.transform = line, transform
                result = CallFrame(self, function, given, on_yield).run(shows_lines=not ours)
            self._calls.pop()
            return result

        if as_generator or code.co_flags & inspect.CO_GENERATOR:
            return self.lazy(partial(generator_loop, self, run))
        return run()

    def _bound(
        self, function: Callee, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> list[Symbol]:
        """The values of the function's parameters, in order."""
        code = function.code
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        positional, has_star = names[: code.co_argcount], code.co_flags & inspect.CO_VARARGS
        defaults = dict(zip(positional[::-1], function.defaults[::-1], strict=False))
        given = dict(zip(positional, arguments, strict=False))
        values = defaults | function.keyword_defaults | given | keywords
        extra = list(arguments[code.co_argcount :])
        may_be_named = set(names[max(len(given), code.co_posonlyargcount) :])
        if (
            values.keys() != set(names)
            or keywords.keys() - may_be_named
            or (extra and not has_star)
        ):
            raise self.refuse(f"calls {code.co_name} with the wrong arguments")
        return [*(values[name] for name in names), *([Tuple(extra)] if has_star else [])]

    # Attributes

    def attribute(self, owner: Symbol, name: str) -> Symbol:
        if isinstance(owner, Unknown):
            return owner
        if isinstance(owner, Namespace):
            if name not in owner.attributes:
                raise self.refuse(f"uses the attribute {name} of a digest")
            return owner.attributes[name]
        if isinstance(owner, Register) and (classes := self._classes_defining(name)):
            return self._attribute_of_instance(owner, name, classes)
        if isinstance(owner, Constant) and not _is_data(owner.value, name):
            if name in (self._set_later or ()):
                return Unknown()
            found = self._attribute_of_object(owner, name)
            if not isinstance(found, Constant) or found.value is not MISSING:
                return found
            if self._set_later is not None:
                return Unknown()
            raise self.refuse(f"reads the attribute {name}, which is not set")
        if isinstance(owner, TypeOf) and name == "__name__":
            return self.python(lambda instance: type(instance).__name__, owner.instance)
        if isinstance(owner, Collector) or constant_of(owner, re.Pattern):
            return Method(owner, name)
        if name in library.METHOD_NAMES:
            if isinstance(operand := self.operand(owner), Register):
                return self.looked_up(operand, name)
            if hasattr(operand.value, name):
                return Method(owner, name)
        if name in ("__contains__", "__getitem__"):
            return Partial(Constant(getattr(operator, name)), [owner])
        return self.field(owner, name)

    def _attribute_of_instance(self, owner: Register, name: str, classes: list[type]) -> Symbol:
        members = [bindings.class_attribute(kind, name) for kind in classes]
        if any(type(member) in (FunctionType, staticmethod, classmethod) for member in members):
            return self.looked_up(owner, name)
        # A pattern or a table is of use only as a constant, which a choice of two would not be.
        is_choice = all(type(member) is property or is_immutable(member) for member in members)
        own = partial(self._class_member, instance=owner, name=name)
        otherwise = partial(self.field, owner, name) if is_choice else None
        return by_class(self, owner, name, classes, own, otherwise)

    def _attribute_of_object(self, owner: Constant, name: str) -> Symbol:
        value = owner.value
        if isinstance(value, ModuleType):
            return self.bindings.read(bindings.own_attribute, owner, name)
        if isinstance(value, type):
            return self._attribute_of_class(owner, name)
        if isinstance(value, io.IOBase) and name in ("write", "flush"):
            return Partial(Constant(print), [])
        member = bindings.class_attribute(type(value), name)
        if isinstance(member, property | cached_property) and is_ours(type(value)):
            return self.bindings.read(bindings.any_attribute, owner, name)  # A broadcast's value.
        if type(bindings.class_attribute(type(value), "__getattribute__")) is FunctionType:
            raise self.refuse(f"reads {name} through __getattribute__")
        if isinstance(member, MemberDescriptorType):
            return self.bindings.read(bindings.any_attribute, owner, name)
        if not hasattr(type(member), "__set__"):
            own = self.bindings.read(bindings.own_attribute, owner, name)
            if own.value is not MISSING:
                return own
        return self._class_member(type(value), owner, name)

    def _attribute_of_class(self, kind: Constant, name: str) -> Symbol:
        if name == "_make" and _is_named_tuple(kind.value):
            return Partial(Constant(_call_with_star), [kind])
        if (
            type(kind.value) is not type
            and not is_ours(kind.value)
            and hasattr(type(kind.value), name)
        ):
            raise self.refuse(f"reads {name} from a metaclass")
        member = bindings.class_attribute(kind.value, name)
        if hasattr(member, "__get__") and type(member).__module__ != "builtins":
            raise self.refuse(f"reads {name}, which is a {type(member).__name__}")
        return (
            self.bindings.read(bindings.any_attribute, kind, name)
            if member is not MISSING
            else Constant(MISSING)
        )

    def _class_member(self, of_class: type, instance: Symbol, name: str) -> Symbol:
        kind = Constant(of_class)
        member = self.bindings.read(bindings.class_attribute, kind, name)
        if type(member.value) is FunctionType:
            return Partial(member, [instance])
        if type(member.value) is property:
            return self.call(self.bindings.read(bindings.any_attribute, member, "fget"), instance)
        if type(member.value) in (staticmethod, classmethod):
            return self._attribute_of_class(kind, name)
        if hasattr(type(member.value), "__get__"):
            raise self.refuse(f"uses {kind.value.__name__}.{name}")
        return member


def _spread() -> None:
    """Only a name for the rule below."""


@rule(f"{__name__}._spread")
def _spread_arguments(
    builder: Builder, _: Any, function: Symbol, count: Symbol, arguments: Symbol, /
) -> Symbol:
    return builder.call(function, *builder.items(arguments, constant_of(count, int)))


def _call_with_star(function: Any, arguments: Any) -> Any:
    return function(*arguments)


def _how_it_was_made(getter: Any) -> object:
    made_by, arguments = getter.__reduce__()
    return arguments if made_by is type(getter) else MISSING


def _is_plain_method(function: object) -> bool:
    """Whether it is a method such as `str.strip`, which no value of its kind overrides."""
    return (
        isinstance(function, MethodDescriptorType)
        and function.__objclass__ in KINDS
        and function not in (dict.copy, dict.update, tuple.count, tuple.index)
    )


def _is_data(value: object, name: str) -> bool:
    """Whether the machine can read this attribute of the value by itself."""
    if isinstance(value, tuple):
        return named_tuple_tag(type(value)) is not None and not is_shared_member(type(value), name)
    return type(value) in (*CONTAINERS, re.Pattern) or is_immutable(value)


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and bool(named_tuple_tag(kind))
