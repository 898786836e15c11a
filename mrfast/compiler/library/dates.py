"""The datetime module."""

import _locale
import re
import time
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from mrfast.compiler import bindings
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import NONE, Symbol, constant_of
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library.rules import in_python, native, rule, worked_out_now
from mrfast.compiler.members import MISSING

_UNITS = ("days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks")
_EPOCH = datetime(1970, 1, 1)

native("datetime.datetime.fromisoformat", "datetime.fromisoformat")
native("datetime.date.fromisoformat", "date.fromisoformat")
rule("datetime.timezone")(worked_out_now)
rule("datetime.date.fromordinal", "datetime.date.fromtimestamp")(in_python)


def names_are_english(builder: Builder) -> bool:
    """Whether months and days are named as in the C locale, as they are unless a program asks."""
    found = builder.bindings.read(bindings.result_of, Constant(_locale), _time_locale)
    return found.value in ("C", "POSIX", "C.UTF-8")


def _time_locale(module: Any) -> str:
    return str(module.setlocale(module.LC_TIME))


@rule("datetime.date", "datetime.datetime")
def _new(builder: Builder, kind: Any, /, *numbers: Symbol, **keywords: Symbol) -> Symbol:
    if keywords:
        return worked_out_now(builder, kind, *numbers, **keywords)
    return builder.primitive(
        f"new_{kind.__name__}", lambda values: kind(*values), builder.tuple_of(numbers)
    )


@rule("datetime.timedelta")
def _new_timedelta(builder: Builder, kind: Any, /, *days: Symbol, **amounts: Symbol) -> Symbol:
    given = [*zip(_UNITS, days, strict=False), *amounts.items()]
    if len(given) != 1 or given[0][0] not in _UNITS:
        return worked_out_now(builder, kind, *days, **amounts)
    ((unit, count),) = given
    microseconds = Constant(timedelta(**{unit: 1}) // timedelta.resolution)
    return builder.primitive("new_timedelta", lambda n, _: kind(**{unit: n}), count, microseconds)


@rule("datetime.datetime.strptime")
def _strptime(builder: Builder, function: Any, text: Symbol, layout: Symbol, /) -> Symbol:
    if (
        (known := constant_of(layout, str))
        and _is_plain_layout(known)
        and names_are_english(builder)
    ):
        return builder.primitive("strptime", function, text, layout)
    return builder.python(function, text, layout)


def _is_plain_layout(layout: str) -> bool:
    """Whether the primitive knows each directive, and none of them says what another does."""
    codes = re.findall("%(.?)", layout.replace("%y", "%Y").replace("%b", "%m"), re.DOTALL)
    return len(set(codes)) == len(codes) and set(codes) <= set("YmdHMSfaz")


@rule("datetime.datetime.fromtimestamp")
def _from_timestamp(
    builder: Builder, function: Any, seconds: Symbol, /, tz: Symbol = NONE
) -> Symbol:
    zone = constant_of(tz, timezone, type(None))
    names = builder.bindings.read(bindings.any_attribute, Constant(time), "tzname").value
    if zone is MISSING:
        return builder.python(function, seconds, tz)
    if zone is not UTC and (zone or names != ("UTC", "UTC")):
        return builder.python(lambda value: function(value, zone), seconds)
    epoch = Constant(_EPOCH.replace(tzinfo=zone))
    return builder.primitive("from_timestamp", lambda n, _: function(n, zone), seconds, epoch)


@rule("datetime.datetime.utcfromtimestamp")
def _from_utc_timestamp(builder: Builder, function: Any, seconds: Symbol, /) -> Symbol:
    return builder.primitive("from_timestamp", lambda n, _: function(n), seconds, Constant(_EPOCH))
