"""mrfast's own functions that a user's function may call."""

from functools import partial
from typing import Any

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import NONE, Symbol, Tuple, constant_of
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library.rules import in_python, rule
from mrfast.compiler.library.standard import write_json
from mrfast.compiler.machine.machine import Opcode
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives.control import KINDS

rule("mrfast.io.writing.parts.folder_name", "mrfast.mrjob.compat.jobconf_from_env")(in_python)


@rule("mrfast.context.increment_counter")
def _increment_counter(
    builder: Builder, function: Any, group: Symbol, counter: Symbol, amount: Symbol = Constant(1)
) -> Symbol:
    names = constant_of(group, str), constant_of(counter, str)
    if MISSING not in names:
        number = builder.counters.setdefault(names, len(builder.counters))
        return builder.compute(Opcode.COUNT, [amount], number=number)
    for value, kind in ((group, str), (counter, str), (amount, int)):
        builder.expect(value, 1 << KINDS[kind], None)
    return _deferred(builder, function, group, counter, amount)


@rule("mrfast.context.set_status")
def _set_status(builder: Builder, function: Any, status: Symbol) -> Symbol:
    return _deferred(builder, function, status)


@rule("mrfast.accumulators.Accumulator.add")
def _accumulate(builder: Builder, function: Any, accumulator: Symbol, term: Symbol) -> Symbol:
    if builder.handler:
        # An error in adding could be caught, which it cannot once the call is put off.
        builder.expect(term, 1 << KINDS[int] | 1 << KINDS[float], None)
    assert isinstance(accumulator, Constant)
    return _deferred(builder, function, builder.foreign(accumulator), term)


def _deferred(builder: Builder, function: Any, *arguments: Symbol) -> Symbol:
    builder.compute(Opcode.DEFER, [builder.foreign(Constant(function)), Tuple(list(arguments))])
    return NONE


@rule("mrfast.kernels.objects.keys.desc")
def _descending(builder: Builder, _: Any, key: Symbol) -> Symbol:
    return builder.primitive("desc", None, Tuple([key]))


@rule("mrfast.kernels.objects.values.decode_value")
def _decode(builder: Builder, _: Any, encoded: Symbol, /) -> Symbol:
    return builder.primitive("decode_value", None, encoded)


@rule("mrfast.kernels.objects.values.snapshot")
def _snapshot(builder: Builder, _: Any, value: Symbol, /) -> Symbol:
    if isinstance(value, Tuple):
        return Tuple([_snapshot(builder, None, item) for item in value.items])
    return builder.primitive("snapshot", None, value)


@rule("mrfast.kernels.text.json_text.as_json")
def _as_json(builder: Builder, function: Any, encode_other: Constant, value: Symbol, /) -> Symbol:
    return write_json(builder, partial(function, encode_other.value), value, 0)
