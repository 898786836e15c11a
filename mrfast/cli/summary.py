"""The summary and the HTML report that a command gives when it ends."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from mrfast.context import KB
from mrfast.runtime.reporting.latest import collecting_reports
from mrfast.runtime.reporting.report import Report
from mrfast.runtime.reporting.stages import format_size

_PAGE_TITLE = b"<title>mrfast report</title>"


def summary_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --quiet and --report, and ends the command with a summary on standard error."""

    @click.option("-q", "--quiet", is_flag=True, help="Leave out the closing summary.")
    @click.option(
        "--report",
        "page_path",
        metavar="FILE",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        help="Also save an HTML page on the run, even if it fails.",
    )
    @functools.wraps(command)
    def summarised(quiet: bool, page_path: Path | None, **rest: Any) -> None:
        if page_path:
            _check_page_path(page_path)
        with collecting_reports() as reports:
            try:
                command(**rest)
            except Exception as error:
                if not (reports and reports[-1].error):
                    reports.append(Report(click.get_current_context().command_path))
                    reports[-1].fail(error)
                raise
            finally:
                if page_path and reports:
                    from mrfast.runtime.reporting.html_page import page

                    page_path.write_text(page(reports), encoding="utf-8")
        if reports and not quiet:
            click.echo(summary(reports), err=True)

    return summarised


def _check_page_path(path: Path) -> None:
    """Refuses to overwrite anything but a report: `--report *.txt` would name an input."""
    if not path.parent.is_dir():
        raise click.ClickException(f"--report: there is no folder {str(path.parent)!r}")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(KB)
        if start and _PAGE_TITLE not in start:
            raise click.ClickException(f"--report: {str(path)!r} exists, and is no earlier report")


def summary(reports: Sequence[Report]) -> str:
    """Returns the closing summary of a command's jobs."""
    stages = [stage for report in reports for stage in report.stages]
    facts = [f"{sum(report.seconds for report in reports):.2f} s"]
    if stages:
        written = stages[-1].metrics
        facts.append(f"records out: {written.records_out:,} ({format_size(written.bytes_out)})")
    if spilled := sum(stage.metrics.spilled_bytes for stage in stages):
        facts.append(f"spilled: {format_size(spilled)}")
    if retries := sum(stage.retries + stage.recomputed for stage in stages):
        facts.append(f"retries: {retries:,}")
    details = (f"  {line}" for report in reports for line in report.closing_lines())
    return "\n".join([f"mrfast: {', '.join(facts)}", *details])
