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
from mrfast.runtime.reporting.stages import RunningTask, StageReport

if TYPE_CHECKING:
    from rich.table import Table

PATIENCE_SECONDS = 1.0
_REFRESH_SECONDS = 0.25
_STAGES_SHOWN = 8

Show = Callable[["Table"], object]


@contextmanager
def watching(report: Report) -> Iterator[None]:
    """Shows the job's progress from another thread inside the `with`, and erases it at the end."""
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
    for _ in range(5):
        table.add_column(no_wrap=True, justify="right")
    for stage in report.stages[-_STAGES_SHOWN:]:
        round = stage.round
        running, finished = round.running() if round else [], stage.finished_tasks
        share = _share_done(stage, finished, running)
        seconds = stage.seconds + (time.perf_counter() - round.started if round else 0)
        records = stage.metrics.records_in + sum(task.records for task in running)
        table.add_row(
            Text(f"{stage.number} {printable(stage.name)}"),
            ProgressBar(1, share, width=12),
            f"{int(100 * share)}%",
            f"{finished:,}/{stage.tasks:,}",
            f"{_rounded(records / seconds)} records/s" if records and seconds else "",
            _time_left(seconds, share) if round else f"{seconds:.1f} s",
        )
        if status := next((task.status for task in running if task.status), ""):
            table.add_row(Text(f"  {printable(status)}", "dim"))
    return table


def _share_done(stage: StageReport, finished: int, running: list[RunningTask]) -> float:
    """A task of unknown size is taken to be as large as the average of those that have finished."""
    usual = stage.metrics.records_in / finished if finished else 0
    shares = (
        task.records / max(usual, task.records + 1) * bool(usual)
        if task.share is None
        else task.share
        for task in running
    )
    return min(1.0, (finished + sum(shares)) / max(1, stage.tasks))


def _time_left(seconds: float, share: float) -> str:
    if not share:
        return ""
    return f"{timedelta(seconds=max(1, min(round(seconds / share - seconds), 10**9)))} left"


def _rounded(number: float) -> str:
    """Returns about three digits, as in "0.25", "730" and "1.2M"."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size:
            return f"{number / size:.1f}{unit}"
    return f"{number:.0f}" if number >= 10 else f"{number:.2g}"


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
