"""Rules for date and time functions."""

import re
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.tree import Call, Expr, Literal, lit
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.frames.kernels.type_tests import is_moment, is_string
from mrfast.sql.casts import TIMESTAMP, as_integer, cast
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import unsupported
from mrfast.sql.functions.rules import rule
from mrfast.sql.values import constant, folded

_MONTHS = {"YEAR": 12, "QUARTER": 3, "MONTH": 1}
_DAYS = {"WEEK": 7, "DAY": 1}
_SECONDS = {"HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_SPELLINGS = {"MM": "MONTH", "MON": "MONTH", "Q": "QUARTER", "YY": "YEAR", "YYYY": "YEAR"}
_PARTS = {
    **{name: name.lower() for name in (*_MONTHS, "DAY", *_SECONDS)},
    "WEEK": "iso_week",
    "DOY": "day_of_year",
}


class Interval(NamedTuple):
    """A translated INTERVAL. It is not an expression: it can only be added to a date or a time."""

    amount: Expr
    unit: str


def _unit(unit: Expr | str) -> str:
    """Finds the standard name for a unit of time, such as MONTH for 'mm' or 'months'."""
    name = (unit if isinstance(unit, str) else constant(unit, str, "a unit of time")).upper()
    name = _SPELLINGS.get(name, name).removesuffix("S")
    if name not in _PARTS:
        raise unsupported(f"the unit {name}")
    return name


@rule(exp.Interval)
def _interval(this: Expr, unit: str) -> Interval:
    if isinstance(this, Literal) and is_string(type_of(this)):
        if not re.fullmatch(r"[-+]?\d+", text := this.value.as_py().strip()):
            raise unsupported(f"the interval {this}", "give a whole number and one unit")
        this = lit(int(text))
    return Interval(this, _unit(unit))


def _as_moment(rules: DialectRules, value: Expr, kind: pa.DataType = TIMESTAMP) -> Expr:
    """Keeps a date or a timestamp as it is, and casts anything else to `kind`."""
    if is_moment(type_of(value)):
        return value
    return cast(value, kind, rules.cast_rules(lenient=rules.like_hive))


def _as_timestamp(rules: DialectRules, value: Expr) -> Expr:
    moment = _as_moment(rules, value)
    return cast(moment, TIMESTAMP) if types.is_date(type_of(moment)) else moment


def shifted(rules: DialectRules, value: Expr, step: Interval) -> Expr:
    """Adds an interval. Days and months follow the calendar, and smaller units are elapsed time."""
    count = as_integer(step.amount)
    if step.unit in _MONTHS:
        return _as_moment(rules, value).add_months(folded(count * _MONTHS[step.unit]))
    if step.unit in _DAYS:
        return _as_moment(rules, value).add_days(folded(count * _DAYS[step.unit]))
    if step.unit not in _SECONDS:
        raise unsupported(f"an interval of {step.unit}")
    seconds = folded(count * _SECONDS[step.unit]).cast(pa.duration("s"))
    return _as_timestamp(rules, value) + seconds


@rule(exp.TsOrDsToDate, ignoring=["safe"])
@rule(exp.Date, ignoring=["safe"])
def _to_date(rules: DialectRules, this: Expr) -> Expr:
    return cast(this, pa.date32(), rules.cast_rules(lenient=True))


@rule(exp.TimeStrToTime)
def _to_timestamp(rules: DialectRules, this: Expr) -> Expr:
    return cast(this, TIMESTAMP, rules.cast_rules(lenient=True))


@rule(exp.TsOrDsAdd)
def _add_to_date(rules: DialectRules, this: Expr, expression: Expr, unit: str = "DAY") -> Expr:
    return shifted(rules, _to_date(rules, this), Interval(expression, _unit(unit)))


@rule(exp.DateAdd)
def _add_interval(
    rules: DialectRules, this: Expr, expression: Expr | Interval, unit: str = "DAY"
) -> Expr:
    step = expression if isinstance(expression, Interval) else _interval(expression, unit)
    return shifted(rules, this, step)


@rule(exp.AddMonths)
def _add_months(rules: DialectRules, this: Expr, expression: Expr) -> Expr:
    return _to_date(rules, this).add_months(as_integer(expression), keep_month_end=rules.is_hive)


@rule(exp.LastDay)
def _last_day(rules: DialectRules, this: Expr) -> Expr:
    return _to_date(rules, this).floor_temporal(unit="month").add_months(1).add_days(-1)


@rule(exp.DateDiff, ignoring=["date_part_boundary"])
def _days_between(
    rules: DialectRules,
    this: Expr,
    expression: Expr,
    unit: str = "DAY",
) -> Expr:
    if _unit(unit) != "DAY":
        raise unsupported(f"DATEDIFF by {unit}")
    return _to_date(rules, expression).days_between(_to_date(rules, this))


@rule(exp.WeekOfYear, "WEEK")
@rule(exp.DayOfMonth, "DAY")
@rule(exp.DayOfYear, "DOY")
def _part(unit: str, rules: DialectRules, this: Expr) -> Expr:
    """Extracts a field, such as the year, from a date or a time."""
    if unit not in _SECONDS:
        moment = _as_moment(rules, this, pa.date32())
    elif rules.like_hive and is_string(type_of(this)):
        moment = folded(Call("time_of_day", (this,)))
    else:
        moment = _as_timestamp(rules, this)
    return Call(_PARTS[unit], (moment,))


for _kind in (exp.Year, exp.Quarter, exp.Month, exp.Day, exp.Hour, exp.Minute, exp.Second):
    rule(_kind, _kind.key.upper())(_part)


@rule(exp.Extract)
def _extract(rules: DialectRules, this: Expr | str, expression: Expr) -> Expr:
    return _part(_unit(this), rules, expression)


@rule(exp.DayOfWeek)
def _day_of_week(rules: DialectRules, this: Expr, zero_based: bool = False) -> Expr:
    day = _as_moment(rules, this, pa.date32())
    return day.day_of_week(count_from_zero=zero_based, week_start=7)


@rule(exp.DateTrunc, exp.DateTrunc, ignoring=["unzip", "input_type_preserved"])
@rule(exp.TimestampTrunc, exp.TimestampTrunc, ignoring=["unzip", "input_type_preserved"])
def _truncate(
    node: type[exp.Expr],
    rules: DialectRules,
    this: Expr,
    unit: Expr | str,
) -> Expr:
    # TRUNC gives a date, unlike DATE_TRUNC. sqlglot's classes for the two are swapped in Hive.
    is_trunc = rules.like_hive and (node is exp.TimestampTrunc) == rules.is_hive
    if is_trunc and _unit(unit) in _SECONDS:
        raise unsupported(f"TRUNC to the {_unit(unit)}", "use DATE_TRUNC")
    moment = _to_date(rules, this) if is_trunc else _as_moment(rules, this)
    return moment.floor_temporal(unit=_unit(unit).lower())


@rule(exp.TimeToStr)
def _format(this: Expr, format: Expr) -> Expr:
    pattern = constant(format, str, "a date format").replace("strict", "")
    if re.search("[A-Za-z%']", re.sub("%[YymdHIMSjbBaAp]", "", pattern)):
        raise unsupported(f"the date format {pattern!r}")
    return cast(this, pa.timestamp("s")).strftime(pattern)
