"""Dates and times."""

import calendar
import re
from datetime import date
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.plan.frames.expressions import Expr, Literal, lit
from mrfast.sql.casts import TIMESTAMP, as_integer, as_moment, cast
from mrfast.sql.dialects import Habits
from mrfast.sql.errors import unsupported
from mrfast.sql.functions.rules import rule
from mrfast.sql.values import by_row, constant, folded, is_text, type_of

_MONTHS = {"YEAR": 12, "QUARTER": 3, "MONTH": 1}
_DAYS = {"WEEK": 7, "DAY": 1}
_SECONDS = {"WEEK": 604_800, "DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_SPELLINGS = {"MM": "MONTH", "MON": "MONTH", "Q": "QUARTER", "YY": "YEAR", "YYYY": "YEAR"}
_PARTS = {
    **{name: name.lower() for name in ("YEAR", "QUARTER", "MONTH", "DAY")},
    **{name: name.lower() for name in ("HOUR", "MINUTE", "SECOND")},
    "WEEK": "iso_week",
    "DOY": "day_of_year",
}


class Interval(NamedTuple):
    """Not a value: it can only be added to a date or a time."""

    amount: Expr
    unit: str


def _unit(unit: Expr | str) -> str:
    name = (unit if isinstance(unit, str) else constant(unit, str, "a unit of time")).upper()
    name = _SPELLINGS.get(name, name).removesuffix("S")
    if name not in _PARTS:
        raise unsupported(f"the unit {name}")
    return name


@rule(exp.Interval)
def _interval(this: Expr, unit: str) -> Interval:
    if isinstance(this, Literal) and is_text(type_of(this)):
        if not re.fullmatch(r"[-+]?\d+", text := this.value.as_py().strip()):
            raise unsupported(f"the interval {this}", "give a whole number and one unit")
        this = lit(int(text))
    return Interval(this, _unit(unit))


def shifted(value: Expr, step: Interval, *, keeps_month_end: bool = False) -> Expr:
    moment, count = as_moment(value), as_integer(step.amount)
    kind = type_of(moment)
    if step.unit in _MONTHS:

        def later(day: date, months: int) -> date:
            year, month = divmod(12 * day.year + day.month - 1 + months, 12)
            last = calendar.monthrange(year, month + 1)[1]
            at_end = keeps_month_end and day.day == calendar.monthrange(day.year, day.month)[1]
            return day.replace(year, month + 1, last if at_end else min(day.day, last))

        months = folded(count * _MONTHS[step.unit])
        if isinstance(months, Literal) and months.value.is_valid:
            return by_row(partial(later, months=months.value.as_py()), kind, moment)
        return by_row(later, kind, moment, months)
    if types.is_date(kind) and step.unit in _DAYS:
        days = cast(moment, pa.date32()).cast(pa.int32()) + folded(count * _DAYS[step.unit])
        return folded(days).cast(pa.int32()).cast(pa.date32())
    if step.unit not in _SECONDS:
        raise unsupported(f"an interval of {step.unit}")
    seconds = folded(count * _SECONDS[step.unit]).cast(pa.duration("s"))
    return (cast(moment, TIMESTAMP) if types.is_date(kind) else moment) + seconds


@rule(exp.TsOrDsToDate, exp.Date)
def _to_date(this: Expr, safe: bool = True) -> Expr:
    return cast(this, pa.date32(), lenient=True)


@rule(exp.TimeStrToTime)
def _to_timestamp(this: Expr) -> Expr:
    return cast(this, TIMESTAMP, lenient=True)


@rule(exp.TsOrDsAdd)
def _add_to_date(this: Expr, expression: Expr, unit: str = "DAY") -> Expr:
    return shifted(_to_date(this), Interval(expression, _unit(unit)))


@rule(exp.DateAdd)
def _add_interval(this: Expr, expression: Expr | Interval, unit: str = "DAY") -> Expr:
    return shifted(
        this, expression if isinstance(expression, Interval) else _interval(expression, unit)
    )


@rule(exp.AddMonths)
def _add_months(habits: Habits, this: Expr, expression: Expr) -> Expr:
    return shifted(_to_date(this), Interval(expression, "MONTH"), keeps_month_end=habits.is_hive)


@rule(exp.LastDay)
def _last_day(this: Expr) -> Expr:
    return by_row(
        lambda day: day.replace(day=calendar.monthrange(day.year, day.month)[1]),
        pa.date32(),
        _to_date(this),
    )


@rule(exp.DateDiff)
def _days_between(
    this: Expr, expression: Expr, unit: str = "DAY", date_part_boundary: bool = False
) -> Expr:
    if _unit(unit) != "DAY":
        raise unsupported(f"DATEDIFF by {unit}")
    return _to_date(expression).days_between(_to_date(this))


def _part(unit: str, this: Expr) -> Expr:
    moment = as_moment(this)
    if unit in ("HOUR", "MINUTE", "SECOND"):
        moment = cast(moment, TIMESTAMP)
    part: Expr = getattr(moment, _PARTS[unit])()
    return part


for _kinds, _name in {
    (exp.Year,): "YEAR",
    (exp.Quarter,): "QUARTER",
    (exp.Month,): "MONTH",
    (exp.WeekOfYear,): "WEEK",
    (exp.Day, exp.DayOfMonth): "DAY",
    (exp.DayOfYear,): "DOY",
    (exp.Hour,): "HOUR",
    (exp.Minute,): "MINUTE",
    (exp.Second,): "SECOND",
}.items():
    rule(*_kinds)(partial(_part, _name))


@rule(exp.Extract)
def _extract(this: Expr | str, expression: Expr) -> Expr:
    return _part(_unit(this), expression)


@rule(exp.DayOfWeek)
def _day_of_week(this: Expr, zero_based: bool = False) -> Expr:
    return as_moment(this).day_of_week(count_from_zero=zero_based, week_start=7)


@rule(exp.DateTrunc, exp.TimestampTrunc)
def _truncate(
    this: Expr, unit: Expr | str, unzip: bool = False, input_type_preserved: bool = False
) -> Expr:
    return as_moment(this).floor_temporal(unit=_unit(unit).lower())


@rule(exp.TimeToStr)
def _format(this: Expr, format: Expr) -> Expr:
    pattern = constant(format, str, "a date format").replace("strict", "")
    if re.search("[A-Za-z%']", re.sub("%[YymdHIMSjbBaAp]", "", pattern)):
        raise unsupported(f"the date format {pattern!r}")
    seconds = cast(this, TIMESTAMP).floor_temporal(unit="second").cast(pa.timestamp("s"))
    return seconds.strftime(pattern)
