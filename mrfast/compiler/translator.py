"""What a call means: a rule from the library, or a function to inline."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Sequence
from functools import partial
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
)
from typing import Any

from mrfast.compiler import bindings, library
from mrfast.compiler.attributes import Attributes, is_named_tuple
from mrfast.compiler.errors import NotCompilable
from mrfast.compiler.frontend.builder import Builder, is_default_marker
from mrfast.compiler.frontend.frame import CallFrame, OnYield, generator_loop
from mrfast.compiler.frontend.symbols import (
    NONE,
    Callee,
    CapturedCell,
    Method,
    Partial,
    Symbol,
    Tuple,
    Unknown,
    constant_of,
    items_of,
)
from mrfast.compiler.instructions import Constant, Register
from mrfast.compiler.library import prelude
from mrfast.compiler.library.instances import by_class, new_instance
from mrfast.compiler.library.patterns import call_pattern_method
from mrfast.compiler.library.rules import rule, to_interpreter
from mrfast.compiler.machine.classes import named_tuple_tag
from mrfast.compiler.machine.machine import Loading
from mrfast.compiler.members import MISSING, class_attribute
from mrfast.compiler.origins import is_installed, is_ours, qualified_name
from mrfast.compiler.primitives.control import KINDS
from mrfast.errors import name_of

_DEEPEST_CALLS = 40
_COROUTINE = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_GETTERS = (operator.itemgetter, operator.attrgetter, operator.methodcaller)
# These check their arguments, change their class by them, or mean something to a generator.
_SPECIAL_EXCEPTIONS = (UnicodeError, OSError, SyntaxError, StopIteration, BaseExceptionGroup)


class Translator(Attributes):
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
        signature = self._signature(function)
        if signature is None or any(signature.values()):
            raise self.refuse("uses * in a call whose number of arguments is not known")
        count = len(signature)
        spread = Partial(Constant(_spread), [function, Constant(count)])
        return self.apply(prelude.from_star, spread, arguments, Constant(count))

    def call_with_mapping(self, function: Symbol, arguments: Symbol, keywords: Symbol) -> Symbol:
        if isinstance(function, Method) and function.name == "format":
            return self.python(_formatted, function.owner, self.collected(arguments), keywords)
        items, signature = items_of(arguments), self._signature(function)
        if items is None or signature is None:
            raise self.refuse("uses ** in a call whose parameters are not known")
        given: dict[str, Symbol] = {}
        used: Symbol = Constant(0)
        for name, default in list(signature.items())[len(items) :]:
            is_given = self.apply(operator.contains, keywords, Constant(name))
            if default is None or is_default_marker(default):
                self.leave_unless(is_given)
                default = NONE
            given[name] = self.call(Method(keywords, "get"), Constant(name), default)
            used = self.apply(operator.add, used, is_given)
        self.leave_unless(self.apply(operator.eq, used, self.apply(len, keywords)))
        return self.call(function, *items, **given)

    def _signature(self, function: Symbol) -> dict[str, Symbol | None] | None:
        """The parameters and their defaults, if each can be given both by position and by name."""
        if kind := constant_of(function, type):
            maker = "__new__" if is_named_tuple(kind) else "__init__"
            function = self.bindings.read(bindings.any_attribute, Constant(kind), maker)
        if isinstance(function, Constant) and type(function.value) is FunctionType:
            function = self._function(function)
        if not isinstance(function, Callee):
            return None
        code, first = function.code, 1 if kind else 0
        if code.co_flags & inspect.CO_VARARGS or code.co_posonlyargcount > first:
            return None
        names = code.co_varnames[first : code.co_argcount]
        defaults = dict(zip(names[::-1], function.defaults[::-1], strict=False))
        return {name: defaults.get(name) for name in names}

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
        if type(class_attribute(type(function), "__call__")) is FunctionType:
            return self._class_member(type(function), constant, "__call__")
        raise self.refuse(f"calls {qualified_name(function) or name_of(function)}")

    def _construct(
        self, kind: type, arguments: Sequence[Symbol], keywords: dict[str, Symbol]
    ) -> Symbol:
        if is_named_tuple(kind):
            return self._named_tuple(kind, arguments, keywords)
        if (
            issubclass(kind, Exception)
            and not issubclass(kind, _SPECIAL_EXCEPTIONS)
            and not keywords
        ):
            makers = (class_attribute(kind, name) for name in ("__init__", "__new__"))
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
        self.guess_classes(constant)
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


def _spread() -> None:
    """Only a name for the rule below."""


@rule(f"{__name__}._spread")
def _spread_arguments(
    builder: Builder, _: Any, function: Symbol, count: Symbol, arguments: Symbol, /
) -> Symbol:
    return builder.call(function, *builder.items(arguments, constant_of(count, int)))


def _formatted(template: str, arguments: Any, keywords: dict[str, Any]) -> str:
    return template.format(*arguments, **keywords)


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
