"""Shows the progress of a job that lasts over a second, on a terminal or in a notebook."""

from __future__ import annotations

import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from mrfast.errors import printable
from mrfast.runtime.reporting.report import Report
from mrfast.runtime.reporting.stages import StageReport

if TYPE_CHECKING:
    from rich.table import Table

PATIENCE_SECONDS = 1.0
_REFRESH_SECONDS = 0.25
_STAGES_SHOWN = 8

Show = Callable[["Table"], object]

_listeners: contextvars.ContextVar[tuple[list[Report], ...]] = contextvars.ContextVar(
    "mrfast_listeners", default=()
)


@contextmanager
def collecting_reports() -> Iterator[list[Report]]:
    """Collects the report of every job that this thread starts inside the `with`."""
    reports: list[Report] = []
    token = _listeners.set((*_listeners.get(), reports))
    try:
        yield reports
    finally:
        _listeners.reset(token)


@contextmanager
def watching(report: Report) -> Iterator[None]:
    """Shows the job's progress from another thread inside the `with`, and erases it at the end."""
    for reports in _listeners.get():
        if not (reports and reports[-1] is report):
            reports.append(report)
    in_notebook = "ipykernel" in sys.modules
    if not (in_notebook or (sys.stderr and sys.stderr.isatty())):
        yield
        return
    ended = threading.Event()

    def follow() -> None:
        if ended.wait(PATIENCE_SECONDS):
            return
        with _notebook() if in_notebook else _terminal() as show:
            while not ended.is_set():
                show(progress_table(report))
                ended.wait(_REFRESH_SECONDS)

    # The context is copied because a notebook uses it to find the cell for a thread's output.
    follower = threading.Thread(target=contextvars.copy_context().run, args=(follow,), daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()


def progress_table(report: Report) -> Table:
    """Returns a table with a progress bar for each of the latest stages."""
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
    for _ in range(4):
        table.add_column(no_wrap=True, justify="right")
    for number, stage in list(enumerate(report.stages, 1))[-_STAGES_SHOWN:]:
        done = len({attempt.task for attempt in list(stage.attempts) if attempt.succeeded})
        table.add_row(
            Text(f"{number} {printable(stage.name)}"),
            ProgressBar(stage.tasks, done, width=16),
            f"{done:,}/{stage.tasks:,}",
            *_pace(stage, done, time.perf_counter() - report.started),
        )
    return table


def _pace(stage: StageReport, done: int, now: float) -> tuple[str, str]:
    """Returns the rate and the time left, estimated from the tasks that have finished."""
    if not done:
        return "", ""
    attempts = list(stage.attempts)
    start, end = min(a.start for a in attempts), max(a.end for a in attempts)
    rate = f"{stage.metrics.records_in / max(end - start, 1e-6):,.0f} records/s"
    if done == stage.tasks:
        return rate, f"{end - start:.1f} s"
    left = (end - start) * (stage.tasks - done) / done - (now - end)
    return rate, f"{timedelta(seconds=max(1, round(left)))} left"


@contextmanager
def _terminal() -> Iterator[Show]:
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True)
    with Live(
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        # If the driver were killed, a hidden cursor would stay hidden in the user's shell.
        console.show_cursor()
        yield lambda table: live.update(table, refresh=True)


@contextmanager
def _notebook() -> Iterator[Show]:
    display: Any = sys.modules["IPython.display"].display
    blank = {"text/plain": ""}
    handle = display(blank, raw=True, display_id=True)
    try:
        yield handle.update
    finally:
        handle.update(blank, raw=True)
