"""Progress, the closing summary and the report page."""

import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from html.parser import HTMLParser
from itertools import count

import pytest
from rich.console import Console

import mrfast
from mrfast.cli.summary import summary
from mrfast.context import set_status
from mrfast.runtime.reporting.latest import collecting_reports
from mrfast.runtime.reporting.progress import progress_table
from mrfast.streaming.reporter import Reporter
from tests.support import first_time, wait_until

SLOW_JOB = """
import time, mrfast
mrfast.runtime.reporting.progress.PATIENCE_SECONDS = 0
mrfast.configure(workers=0)
mrfast.parallelize([0.3] * 3).foreach(time.sleep)
"""
HOSTILE = '<script>alert("&")</script>\udcff'
ESCAPES, ESCAPED = "\x1b]0;title\x07\x9b2J\r\u202e", r"\x1b]0;title\x07\x9b2J\r\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_progress_shows_on_a_terminal():
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([sys.executable, "-c", SLOW_JOB], stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert re.search(rb"foreach\(sleep\).*[12]/3 .*records/s .*left", shown)


@pytest.mark.local
@pytest.mark.parametrize("kind", ["default", "inline"])
@pytest.mark.parametrize("source", ["range", "list", "file", "shuffle", "cache"])
def test_progress_moves_within_a_task(warm_engine, tmp_path, kind, source):
    def halts_halfway(_):
        if next(calls) == 50:
            set_status("halfway")
            wait_until((tmp_path / "seen").exists)

    def watch():
        try:
            return wait_until(lambda: re.search(r"(\d+)% +0/1 .* left\s+halfway", shown()))
        finally:
            (tmp_path / "seen").touch()

    def shown():
        with (console := Console(width=200, color_system=None)).capture() as progress:
            console.print(progress_table(reports[-1]) if reports else "")
        return progress.get()

    calls, lines = count(), [f"{number:040}" for number in range(100)]
    (tmp_path / "in").write_text("\n".join(lines))
    with warm_engine(kind), collecting_reports() as reports, ThreadPoolExecutor() as threads:
        records = {
            "range": mrfast.parallelize(range(100), 1),
            "list": mrfast.parallelize(lines, 1),
            "file": mrfast.read_text(tmp_path / "in"),
            "shuffle": mrfast.parallelize(lines).sort(partitions=1),
            "cache": mrfast.parallelize(lines, 1).cache(),
        }[source]
        seen = threads.submit(watch)
        records.foreach(halts_halfway)
    assert 45 <= int(seen.result()[1]) <= 50


def test_progress_is_silent_in_a_pipe():
    ran = subprocess.run([sys.executable, "-c", SLOW_JOB], capture_output=True, check=True)
    assert ran.stdout == ran.stderr == b""


def test_the_page_shows_every_attempt_and_keeps_text_as_text(default_engine, tmp_path):
    def flaky(number):
        if first_time(tmp_path / "failed"):
            raise OSError("once")
        mrfast.increment_counter(HOSTILE, HOSTILE)
        return number % 3

    flaky.__qualname__ = HOSTILE
    mrfast.parallelize(range(9), 4).map(flaky).group_by(abs, 2).count()
    page = Page(mrfast.last_report().to_html().encode().decode())
    bars = [attributes for _, attributes in page.tags if "title" in attributes]
    assert len(bars) == 4 + 1 + 2
    assert sum(bar.get("class") == "failed" for bar in bars) == 1
    assert page.text.count(HOSTILE[:-1]) == 5  # A counter's two names, and the step's three times.
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}


def test_a_command_sums_up_and_saves_its_report(tmp_path):
    command = [sys.executable, "-m", "mrfast", "wordcount", "-", "--workers", "0"]
    options = {"input": b"a b a", "capture_output": True, "check": True}
    ran = subprocess.run([*command, "--report", tmp_path / "run.html"], **options)
    assert re.fullmatch(rb"mrfast: [\d.]+ s, records out: 2 \(8 B\)\n", ran.stderr)
    assert "flat_map(str.split)" in Page((tmp_path / "run.html").read_text()).text
    assert subprocess.run([*command, "--quiet"], **options).stderr == b""


def test_names_in_reports_cannot_control_the_terminal(inline_engine):
    def count(_):
        mrfast.increment_counter(ESCAPES, "café")

    count.__qualname__ = ESCAPES
    mrfast.parallelize([1]).map(count).count()
    report = mrfast.last_report()
    report.notes.append(ESCAPES)
    with (console := Console(width=200, color_system=None)).capture() as progress:
        console.print(progress_table(report))
    assert [text.count(ESCAPED) for text in (str(report), summary([report]), progress.get())] == [
        3,
        2,
        1,
    ]
    assert report.counters == {ESCAPES: {"café": 1}}
    assert f"{ESCAPED}.café = 1" in str(report)


def test_names_in_errors_cannot_control_the_terminal(default_engine, tmp_path):
    (tmp_path / ESCAPES).write_text("seven")
    with pytest.raises(mrfast.TaskError) as caught:
        mrfast.read_text(tmp_path).map(lambda line: int(line)).collect()
    assert ESCAPED in str(caught.value).partition("\n")[0]
    assert "int(line)" in str(caught.value).partition("\n")[2]


def test_a_commands_status_cannot_control_the_terminal(capfd):
    Reporter(b"reporter:", shows_status=True).write("reporter:status:é\x1b[2J\n".encode())
    assert capfd.readouterr().err == "reporter:status:é\\x1b[2J\n"
