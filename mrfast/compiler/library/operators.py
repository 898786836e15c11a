"""Python's operators. The translator calls them by their names in the operator module."""

import operator
from functools import partial
from typing import Any

from mrfast.accumulators import Accumulator
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import (
    NONE,
    Collector,
    Lazy,
    Method,
    Partial,
    Slice,
    Symbol,
    Tuple,
    TypeOf,
    constant_of,
    items_of,
)
from mrfast.compiler.instructions import Constant, Register
from mrfast.compiler.library import prelude
from mrfast.compiler.library.classes import has_type
from mrfast.compiler.library.rules import native, rule, worked_out_now
from mrfast.compiler.members import MISSING

for _name in "sub mul truediv floordiv mod pow lshift rshift and_ or_ xor".split():
    native(f"operator.{_name}", _name, least=2)
for _name in "lt le gt ge".split():
    native(f"operator.{_name}", _name, least=2)
native("operator.add", "+", least=2)
native("operator.index")
native("operator.neg", "neg")
native("operator.abs", "abs")
rule("operator.pos", "operator.invert")(worked_out_now)


@rule("bool", "operator.truth", "operator.not_")
def _truth(builder: Builder, function: Any, value: Symbol = NONE, /) -> Symbol:
    if (known := builder.known_truth(value)) is not None:
        return Constant(function(known))
    return builder.primitive("not_" if function is operator.not_ else "bool", function, value)


@rule("operator.eq", "operator.ne")
def _equality(builder: Builder, function: Any, a: Symbol, b: Symbol, /) -> Symbol:
    if isinstance(a, TypeOf) or isinstance(b, TypeOf):
        return builder.apply(operator.is_ if function is operator.eq else operator.is_not, a, b)
    return builder.primitive(function.__name__, function, a, b)


@rule("operator.is_")
def _is(builder: Builder, _: Any, a: Symbol, b: Symbol, /) -> Symbol:
    if isinstance(a, TypeOf):
        return has_type(builder, a, [b])
    return has_type(builder, b, [a]) if isinstance(b, TypeOf) else builder.is_same(a, b)


@rule("operator.is_not")
def _is_not(builder: Builder, _: Any, a: Symbol, b: Symbol, /) -> Symbol:
    return builder.apply(operator.not_, builder.apply(operator.is_, a, b))


@rule("operator.contains")
def _contains(builder: Builder, function: Any, container: Symbol, item: Symbol, /) -> Symbol:
    if isinstance(item, TypeOf) and (classes := items_of(container)) is not None:
        return has_type(builder, item, classes)
    if isinstance(container, Lazy):
        is_it = Partial(Constant(_holds), [item])
        return builder.apply(any, builder.apply(map, is_it, container))
    return builder.primitive("contains", function, container, item)


def _holds(sought: object, item: object) -> bool:
    return sought in (item,)


@rule("operator.getitem")
def _get_item(builder: Builder, function: Any, container: Symbol, index: Symbol, /) -> Symbol:
    if factory := builder.factories.get(container):
        builder.apply(prelude.add_if_missing, container, index, factory)
    if not isinstance(index, Slice):
        if type(place := constant_of(index, int)) is int:
            return builder.item(container, place)
        return builder.primitive("getitem", function, container, index)
    bounds = [constant_of(each, int, type(None)) for each in (index.start, index.stop, index.step)]
    if isinstance(container, Tuple) and MISSING not in bounds and bounds[2] != 0:
        return Tuple(container.items[slice(*bounds)])
    if bounds[2] is None:
        return builder.primitive("slice", _sliced, container, index.start, index.stop)
    if bounds == [None, None, -1]:
        return builder.primitive("backwards", operator.itemgetter(slice(*bounds)), container)
    return builder.python(_sliced, container, index.start, index.stop, index.step)


def _sliced(sequence: Any, start: Any, stop: Any, step: Any = None) -> Any:
    return sequence[start:stop:step]


@rule("operator.iadd")
def _add_in_place(builder: Builder, _: Any, target: Symbol, more: Symbol, /) -> Symbol:
    if isinstance(target, Collector) or isinstance(more, Lazy):
        builder.call(Method(target, "extend"), more)
        return target
    if isinstance(target, Constant) and isinstance(target.value, Accumulator):
        return builder.call(builder.attribute(target, "__iadd__"), more)
    if constant_of(more, int, float) is not MISSING:
        return _in_place(operator.add, builder, None, target, more)
    return builder.change("+=", target, more, reference=operator.add)


@rule("operator.ior")
def _or_in_place(builder: Builder, _: Any, target: Symbol, more: Symbol, /) -> Symbol:
    return builder.change("|=", target, more, reference=operator.or_)


def _in_place(plain: Any, builder: Builder, _: Any, target: Symbol, other: Symbol, /) -> Symbol:
    """On a value that cannot change, an in-place operator is the plain one."""
    if plain in (operator.mul, operator.sub, operator.and_, operator.xor):
        builder.change("unless_mutable", target)
    return builder.apply(plain, target, other)


for _name in "sub mul truediv floordiv mod pow lshift rshift and xor".split():
    rule(f"operator.i{_name}")(partial(_in_place, getattr(operator, f"__{_name}__")))


@rule("operator.itemgetter")
def _item_getter(builder: Builder, _: Any, /, *keys: Symbol) -> Symbol:
    return Partial(Constant(_each_of), [Constant(operator.getitem), Tuple(list(keys))])


@rule("operator.attrgetter")
def _attribute_getter(builder: Builder, _: Any, /, *names: Symbol) -> Symbol:
    return Partial(Constant(_each_of), [Constant(getattr), Tuple(list(names))])


@rule("operator.methodcaller")
def _method_caller(builder: Builder, _: Any, name: Symbol, /, *arguments: Symbol) -> Symbol:
    return Partial(Constant(_call_method), [name, Tuple(list(arguments))])


def _call_method(name: str, arguments: tuple[Any, ...], owner: object) -> Any:
    return getattr(owner, name)(*arguments)


def _each_of() -> None:
    """What an itemgetter or an attrgetter does. It is only a name for the rule below."""


@rule(f"{__name__}._each_of")
def _get_each(builder: Builder, _: Any, get: Symbol, keys: Symbol, owner: Symbol, /) -> Symbol:
    found = [builder.call(get, owner, _as_index(key)) for key in items_of(keys) or []]
    return found[0] if len(found) == 1 else Tuple(found)


def _as_index(key: Symbol) -> Symbol:
    if (part := constant_of(key, slice)) is MISSING:
        return key
    return Slice(*map(Constant, (part.start, part.stop, part.step)))


@rule(f"{prelude.__name__}.primitive")
def _primitive(builder: Builder, _: Any, name: Symbol, /, *operands: Symbol) -> Symbol:
    return builder.primitive(constant_of(name, str), None, *operands)


@rule(f"{prelude.__name__}.change")
def _change(builder: Builder, _: Any, name: Symbol, /, *operands: Symbol) -> Symbol:
    return builder.change(constant_of(name, str), *operands)


@rule(f"{prelude.__name__}.leave")
def _leave(builder: Builder, _: Any, /) -> Symbol:
    builder.leave()
    return Register()


@rule(f"{prelude.__name__}.in_python")
def _in_python(builder: Builder, _: Any, function: Constant, /, *arguments: Symbol) -> Symbol:
    return builder.python(function.value, *arguments)
