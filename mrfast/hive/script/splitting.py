"""Cuts a script into statements, and puts the values of variables into them."""

import getpass
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mrfast.hive.tokens import COMMENT, QUOTED
from mrfast.sql.errors import SqlError

_BLANK = re.compile(rf"(?:[\s;]+|{COMMENT})*+", re.S)
_STATEMENT = re.compile(rf"(?:{COMMENT}|{QUOTED}|\\;|[^;])*+", re.S)
# These take plain text, in which an apostrophe need not open a string, nor /* a comment.
_PLAIN = re.compile(r"""(?i)(?:set|add|source)\b(?:'[^'\n]*'|"[^"\n]*"|\\;|[^;])*+""")
_COMMENT_OR_STRING = re.compile(rf"({COMMENT})|{QUOTED}", re.S)
_VARIABLE = re.compile(r"\$\{([^{}$\s]+)\}")
_DEEPEST = 40
_MOST_NESTED_USES = 10_000


class StatementText(NamedTuple):
    """The text of one statement, without comments or its semicolon."""

    text: str
    line: int
    is_ended: bool


def pieces(script: str) -> Iterator[StatementText]:
    """Cuts a script at its semicolons.

    >>> [piece[:2] for piece in pieces("USE a; -- first;\\nSELECT ';'")]
    [('USE a', 1), ("SELECT ';'", 2)]
    """
    script, at, line = script.removeprefix("\ufeff").replace("\r\n", "\n"), 0, 1
    while (start := _end_of(_BLANK, script, at)) < len(script):
        line += script.count("\n", at, start)
        is_plain = _PLAIN.match(script, start)
        at = _end_of(_PLAIN if is_plain else _STATEMENT, script, start)
        text = script[start:at]
        if is_plain:
            bare = re.sub(r"(?m)^\s*--.*", "", text).replace("\\;", ";")
        else:
            bare = _COMMENT_OR_STRING.sub(_without_comment, text)
        yield StatementText(bare.strip(), line, at < len(script))
        line += text.count("\n")


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _without_comment(found: re.Match[str]) -> str:
    return " " + "\n" * found[0].count("\n") if found[1] else found[0]


@dataclass
class Variables:
    """What `${...}` and SET can name. A key is a namespace, a colon and a name."""

    values: dict[str, str] = field(default_factory=dict)

    def set(self, name: str, value: str) -> None:
        """Sets a variable. One without a namespace is a setting, in `hiveconf`."""
        if name.startswith("env:"):
            raise SqlError("env: variables cannot be set")
        self.values[_qualified(name, "hiveconf")] = value

    def get(self, name: str, default: str | None = None) -> str | None:
        """Looks up a variable. A bare name is sought in `hivevar`, and then in `hiveconf`."""
        if name.startswith("env:"):
            return os.environ.get(name.removeprefix("env:"), default)
        for key in (_qualified(name, "hivevar"), _qualified(name, "hiveconf")):
            if key in self.values:
                return self.values[key]
        return _SYSTEM[name]() if name in _SYSTEM else default

    def setting(self, *names: str) -> str:
        """The value of the first of these settings that is set, or ""."""
        return next(filter(None, (self.get(f"hiveconf:{name}") for name in names)), "").strip()

    def substituted(self, text: str) -> str:
        """Replaces each `${name}`, and those in the values too."""
        if self.setting("hive.variable.substitute").lower() == "false":
            return text
        for depth in range(_DEEPEST):
            text, count = _VARIABLE.subn(self._value, text)
            if not count:
                return text
            if depth and count > _MOST_NESTED_USES:
                break
        raise SqlError("variables refer to one another without end")

    def _value(self, found: re.Match[str]) -> str:
        if (value := self.get(found[1])) is None:
            # Hive would leave the text as it is, and a filter on it would match nothing.
            space, _, name = found[1].rpartition(":")
            how = "export it" if space == "env" else f"pass --{space or 'hivevar'} {name}=VALUE"
            raise SqlError(f"the variable {found[0]} is not set; {how}")
        return value


_SYSTEM = {
    "system:user.name": getpass.getuser,
    "system:user.dir": os.getcwd,
    "system:user.home": lambda: os.path.expanduser("~"),
    "system:java.io.tmpdir": tempfile.gettempdir,
}


def _qualified(name: str, namespace: str) -> str:
    return name if name.startswith(("hivevar:", "hiveconf:", "system:")) else f"{namespace}:{name}"
