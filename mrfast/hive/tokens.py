"""The words of a statement, and a cursor over them. sqlglot parses only the queries."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from sqlglot.dialects import Hive

from mrfast.sql.errors import SqlError
from mrfast.sql.syntax import MOST_NESTING

T = TypeVar("T")

COMMENT = r"--[^\n]*|/\*.*?\*/"
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`(?:[^`]|``)*+`"""
_TOKEN = re.compile(rf"((?:\s+|{COMMENT})*+)({QUOTED}|\w+|.|$)", re.S)


class Token(NamedTuple):
    """A word, a quoted name or string, or one other character."""

    text: str
    before: str = " "
    """The white space before it. A comment leaves only its line ends."""

    @property
    def word(self) -> str:
        return self.text.upper()

    @property
    def is_string(self) -> bool:
        return self.text[:1] in ("'", '"')


SPACE = Token("")
"""Keeps apart two tokens that were not neighbours in the script."""


def tokenized(text: str) -> list[Token]:
    """Cuts a statement into tokens."""
    tokens, depth = [], 0
    for before, token in _TOKEN.findall(text):
        if token in ("'", '"', "`"):
            raise SqlError(f"a quote ({token}) is not closed")
        if (depth := depth + (token == "(") - (token == ")")) > MOST_NESTING:
            raise SqlError(f"the statement is nested too deeply, past {MOST_NESTING} levels")
        if token:
            tokens.append(Token(token, "\n" * before.count("\n") or " " * bool(before)))
    return tokens


def text_of(tokens: Iterable[Token]) -> str:
    """Puts tokens together again."""
    return "".join(token.before + token.text for token in tokens)


def quoted(text: str) -> str:
    r"""Writes a string as a literal.

    >>> print(quoted("it's\t\x01"))
    'it\'s\011\001'
    """
    plain = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + re.sub(r"[\x00-\x1f]", lambda found: f"\\{ord(found[0]):03o}", plain) + "'"


def backquoted(name: str) -> str:
    """Writes a name so that it may hold any character."""
    return "`" + name.replace("`", "``") + "`"


class TokenCursor:
    """Reads tokens from left to right. Keywords are given in capitals, with spaces between."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens, self._at = tokens, 0

    def __bool__(self) -> bool:
        """Whether any token is left."""
        return self._at < len(self._tokens)

    def peek(self, ahead: int = 0) -> Token:
        """A token that has not been read. Past the end, it is empty."""
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else Token("")

    def sees(self, *choices: str) -> str:
        """Returns the first of the choices that comes next, or ""."""
        for choice in choices:
            if all(self.peek(n).word == word for n, word in enumerate(choice.split())):
                return choice
        return ""

    def accept(self, *choices: str) -> str:
        """As `sees`, and moves past it."""
        self._at += len((choice := self.sees(*choices)).split())
        return choice

    def expect(self, *choices: str) -> str:
        """As `accept`, but one of the choices must come next."""
        if not (choice := self.accept(*choices)):
            raise self.error(" or ".join(choices))
        return choice

    def take(self) -> Token:
        """Reads any token."""
        if not self:
            raise self.error("more")
        self._at += 1
        return self._tokens[self._at - 1]

    def name(self) -> str:
        """Reads a name, in lower case."""
        if self.peek().text.startswith("`") and self.peek().text != "``":
            return self.take().text[1:-1].replace("``", "`").lower()
        if not re.match(r"\w", self.peek().text):
            raise self.error("a name")
        return self.take().text.lower()

    def string(self) -> str:
        """Reads a string, and resolves its escapes."""
        if not self.peek().is_string:
            raise self.error("a string in quotes")
        return str(Hive().tokenize(self.take().text)[0].text)

    def number(self) -> int:
        """Reads a whole number."""
        if not self.peek().text.isdecimal():
            raise self.error("a number")
        return int(self.take().text)

    def several(self, read: Callable[[], T], brackets: str = "()") -> list[T]:
        """Reads a list with commas between its items, inside `brackets` unless that is empty."""
        if brackets:
            self.expect(brackets[0])
        items = [read()]
        while self.accept(","):
            items.append(read())
        if brackets:
            self.expect(brackets[1])
        return items

    def until(self, *choices: str) -> list[Token]:
        """Reads up to the end, or to one of the choices that is outside parentheses."""
        start, depth = self._at, 0
        while self and (depth or not self.sees(*choices)):
            text = self.take().text
            depth += (text == "(") - (text == ")")
        return list(self._tokens[start : self._at])

    def finish(self) -> None:
        """Raises unless all has been read."""
        if self:
            raise self.error("the end of the statement")

    def error(self, expected: str) -> SqlError:
        """The error for finding something else where `expected` should be."""
        found = " ".join(text_of(self._tokens[self._at : self._at + 4]).split())
        return SqlError(
            f"expected {expected}, " + (f"not {found[:80]!r}" if found else "at the end")
        )
