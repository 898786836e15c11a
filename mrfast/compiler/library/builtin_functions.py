"""The builtins."""

import operator
from functools import partial
from typing import Any

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import (
    ABSENT,
    NONE,
    Lazy,
    Loop,
    Method,
    Partial,
    Symbol,
    Tuple,
    constant_of,
    is_none,
    items_of,
)
from mrfast.compiler.instructions import Block, Constant, Register
from mrfast.compiler.library import prelude
from mrfast.compiler.library.rules import (
    in_python,
    inlined,
    native,
    on_all_items,
    rule,
    to_interpreter,
)
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.primitives.control import KINDS

for _name in "abs chr float format int ord repr round str".split():
    native(_name)
native("pow", least=2)
rule(*"ascii bin bytes hex oct int.from_bytes bytes.fromhex".split())(in_python)
rule("frozenset")(on_all_items)
rule("print")(to_interpreter)
inlined("divmod", prelude.quotient_and_remainder)
inlined("dict.fromkeys", prelude.dict_from_keys)
inlined("any", prelude.any_of)
inlined("all", prelude.all_of)


@rule("len")
def _length(builder: Builder, function: Any, sized: Symbol, /) -> Symbol:
    if isinstance(sized, Tuple):
        return Constant(len(sized.items))
    return builder.primitive("len", function, sized)


# Containers


@rule("list")
def _list(builder: Builder, function: Any, items: Symbol = Constant(()), /) -> Symbol:
    if isinstance(items, Lazy):
        return builder.apply(prelude.listed, items)
    if (known := items_of(items)) is not None:
        return builder.list_of(known)
    return builder.primitive("list", function, items)


@rule("tuple")
def _tuple(builder: Builder, function: Any, items: Symbol = Constant(()), /) -> Symbol:
    if isinstance(items, Tuple):
        return items
    return builder.primitive("tuple", function, builder.collected(items))


@rule("set")
def _set(builder: Builder, _: Any, items: Symbol | None = None, /) -> Symbol:
    return filled(builder, builder.primitive("new_set", None, Constant(())), items)


@rule("dict")
def _dict(builder: Builder, _: Any, items: Symbol | None = None, /, **more: Symbol) -> Symbol:
    made = filled(builder, builder.dict_of([]), items)
    for name, value in more.items():
        builder.change("setitem", made, Constant(name), value)
    return made


def filled(builder: Builder, container: Symbol, items: Symbol | None) -> Symbol:
    if items is not None:
        builder.call(Method(container, "update"), items)
    return container


@rule("range")
def _range(builder: Builder, function: Any, first: Symbol, /, *more: Symbol) -> Symbol:
    bounds = [first, *more, Constant(1)][:3] if more else [Constant(0), first, Constant(1)]
    if len(more) > 2:
        return builder.python(function, first, *more)
    return builder.primitive("range", function, *bounds)


# Iterators


@rule("iter")
def _iter(builder: Builder, _: Any, items: Symbol, /) -> Symbol:
    return builder.iterator(items)


@rule("next")
def _next(builder: Builder, _: Any, iterator: Symbol, default: Symbol | None = None, /) -> Symbol:
    defaults = [default] if default else []
    if isinstance(iterator, Lazy):
        return builder.apply(prelude.first_of, iterator, *defaults)
    return builder.primitive("next", None, iterator, *defaults)


@rule("map")
def _map(builder: Builder, _: Any, function: Symbol, items: Symbol, /, *more: Symbol) -> Symbol:
    if more:
        return builder.apply(prelude.starmapped, function, builder.apply(zip, items, *more))
    return builder.apply(prelude.mapped, function, builder.iterator(items))


@rule("filter")
def _filter(builder: Builder, _: Any, function: Symbol, items: Symbol, /) -> Symbol:
    test = Constant(prelude.itself) if is_none(function) else function
    return builder.apply(prelude.filtered, test, builder.iterator(items))


@rule("enumerate")
def _enumerate(builder: Builder, _: Any, iterable: Symbol, start: Symbol = Constant(0)) -> Symbol:
    if type(constant_of(start, int)) is not int:
        builder.expect(start, 1 << KINDS[int], None)
    return builder.apply(prelude.enumerated, builder.iterator(iterable), start)


@rule("zip")
def _zip(
    builder: Builder, _: Any, first: Symbol, /, *others: Symbol, strict: Symbol = NONE
) -> Symbol:
    iterators = [builder.iterator(each) for each in (first, *others)]
    is_strict = builder.known_truth(strict)
    if is_strict is None or (is_strict and any(isinstance(each, Lazy) for each in iterators[1:])):
        raise builder.refuse("calls zip with strict=True and a generator")
    return builder.lazy(partial(_start_strict_zip if is_strict else _start_zip, builder, iterators))


def _start_strict_zip(builder: Builder, iterators: list[Symbol], done: Block) -> Loop:
    """If the iterators do not end together, the interpreter raises the error."""
    first, *others = iterators
    loop = builder.loop(first, ended := Block())
    uneven = Block()
    items = [builder.compute(Opcode.NEXT, [each], target=uneven) for each in others]
    body, builder.block = builder.block, ended
    for iterator in others:
        builder.compute(Opcode.NEXT, [iterator], target=(also_ended := Block()))
        builder.jump(uneven)
        builder.block = also_ended
    builder.jump(done)
    builder.block = uneven
    builder.primitive("leave", None, NONE)
    builder.block = body
    return Loop(Tuple([loop.item, *items]), loop.again)


def _start_zip(builder: Builder, iterators: list[Symbol], done: Block) -> Loop:
    """One iterator drives the loop: the generator, if there is one. All are read in turn."""
    driver = next((at for at, each in enumerate(iterators) if isinstance(each, Lazy)), 0)
    before = [Register(is_carried=True) for _ in range(driver)]

    def read_those_before() -> None:
        for iterator, item in zip(iterators, before, strict=False):
            builder.emit(Opcode.NEXT, [iterator], result=item, target=done)

    read_those_before()
    loop = builder.loop(iterators[driver], done)
    after = [builder.compute(Opcode.NEXT, [each], target=done) for each in iterators[driver + 1 :]]
    body, again = builder.block, Block()
    builder.block = again
    read_those_before()
    builder.jump(loop.again)
    builder.block = body
    return Loop(Tuple([*before, loop.item, *after]), again)


@rule("reversed")
def _reversed(builder: Builder, _: Any, sequence: Symbol, /) -> Symbol:
    builder.expect(sequence, sum(1 << KINDS[kind] for kind in (list, tuple, str, range)), None)
    return builder.apply(prelude.backwards, sequence, builder.apply(len, sequence))


@rule("sum")
def _sum(builder: Builder, function: Any, items: Symbol, /, start: Symbol = ABSENT) -> Symbol:
    if isinstance(items, Lazy):
        return builder.apply(prelude.total, items, Constant(0) if start is ABSENT else start)
    return builder.primitive("sum", function, items, start)


@rule("min", "max")
def _extreme(
    builder: Builder,
    function: Any,
    first: Symbol,
    /,
    *others: Symbol,
    key: Symbol = NONE,
    default: Symbol | None = None,
) -> Symbol:
    if others and default:
        raise TypeError
    items = Tuple([first, *others]) if others else first
    if is_none(key) and default is None and not isinstance(items, Lazy):
        operands = [first, *others] if len(others) == 1 else [items]
        return builder.primitive(function.__name__, function, *operands)
    is_better = Constant(operator.lt if function is min else operator.gt)
    rank = Constant(prelude.itself) if is_none(key) else key
    return builder.apply(prelude.best, items, rank, is_better, *[default] if default else [])


@rule("sorted")
def _sorted(
    builder: Builder,
    _: Any,
    items: Symbol,
    /,
    *,
    key: Symbol = NONE,
    reverse: Symbol = Constant(False),
) -> Symbol:
    if is_none(key) and not isinstance(items, Lazy):
        # No two members of a set are equal, so their order cannot show in the result.
        copy = builder.primitive("list_in_any_order", list, items)
    else:
        copy = builder.apply(list, items)
    ranks = copy if is_none(key) else builder.apply(list, builder.apply(map, key, copy))
    builder.change("sort", copy, ranks, reverse)
    return copy


@rule("functools.partial")
def _partial(
    builder: Builder, _: Any, function: Symbol, /, *arguments: Symbol, **keywords: Symbol
) -> Symbol:
    return Partial(function, list(arguments), keywords)
