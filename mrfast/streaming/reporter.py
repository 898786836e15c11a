"""Parses counter and status lines from a command's standard error."""

import re
from collections import Counter

from mrfast.context import KB, increment_counter
from mrfast.errors import printable
from mrfast.io.child import Log

_LONGEST_LINE = 64 * KB


class Reporter(Log):
    """A log that handles `reporter:` lines, and forwards all other output."""

    def __init__(self, prefix: bytes, shows_status: bool) -> None:
        super().__init__()
        self._prefix, self._shows_status = prefix, shows_status
        self._report = re.compile(
            re.escape(prefix)
            + rb"(?:counter:\s*([^,]*),([^,]*),([+-]?\d{1,19})|status:(?P<status>.*?))\s*"
        )
        self._unended = self._status = b""

    def write(self, data: bytes) -> None:
        text = self._unended + data
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if not data or len(text) - end > _LONGEST_LINE:
            end = len(text)
        text, self._unended = text[:end], text[end:]
        if self._prefix in text:
            text = self._take_reports(text.splitlines(keepends=True))
        if text:
            super().write(text)

    def tail(self) -> str:
        status = b"its last status: " + self._status if self._status else b""
        return super().tail() + (self._unended[-KB:] + status).decode(errors="replace")

    def _take_reports(self, lines: list[bytes]) -> bytes:
        """Applies the reports among the lines, and returns the text to forward.

        Each distinct line is parsed once, since scripts often print the same counter for each
        record.
        """
        counters, statuses = set(), {}
        for line, repeats in Counter(lines).items():
            if not (report := self._report.fullmatch(line)):
                continue
            if report["status"] is None:
                group, name = (part.decode(errors="replace") for part in report.group(1, 2))
                increment_counter(group, name, repeats * int(report[3]))
                counters.add(line)
            else:
                statuses[line] = report["status"].strip()
        others = [line for line in lines if line not in counters]
        self._status = next((statuses[s] for s in reversed(others) if s in statuses), self._status)
        shown = {line: _escaped(line) if self._shows_status else b"" for line in statuses}
        return b"".join(shown.get(line, line) for line in others)


def _escaped(line: bytes) -> bytes:
    """Makes a status line safe for a terminal, since it often quotes a record or a file's name."""
    text = line.rstrip(b"\r\n")
    return printable(text.decode(errors="backslashreplace")).encode() + line[len(text) :]
