"""Where reports go: to `last_report`, and to the commands that collect them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mrfast.runtime.reporting.report import Report

_last_report: list[Report | None] = [None]
_own_last_report: ContextVar[Report | None] = ContextVar("mrfast_report", default=None)
_listeners: ContextVar[tuple[list[Report], ...]] = ContextVar("mrfast_listeners", default=())


@contextmanager
def collecting_reports() -> Iterator[list[Report]]:
    """Collects the report of every job that this thread starts inside the `with`."""
    reports: list[Report] = []
    token = _listeners.set((*_listeners.get(), reports))
    try:
        yield reports
    finally:
        _listeners.reset(token)


def publish(report: Report) -> None:
    """Makes it the last report, and gives it to whoever is collecting them."""
    _last_report[0] = report
    _own_last_report.set(report)
    for reports in _listeners.get():
        if not (reports and reports[-1] is report):
            reports.append(report)


def last_report() -> Report | None:
    """The report of this thread's latest job or, if it has run none, of the process's."""
    return _own_last_report.get() or _last_report[0]
