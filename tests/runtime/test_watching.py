"""Progress, the closing summary and the report page."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from html.parser import HTMLParser

import pytest
from rich.console import Console

import mrfast
from mrfast.cli.summary import summary
from mrfast.runtime.reporting.progress import progress_table
from mrfast.streaming.reporter import Reporter
from tests.support import first_time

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
    assert page.text.count(HOSTILE[:-1]) == 3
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
