"""Compiles a regular expression for the matcher, from the tree that the re module parses."""

from __future__ import annotations

import re
from functools import lru_cache, partial
from operator import or_
from typing import Any

from mrfast.compiler.primitives.matcher import Action, CharacterSet, Matcher

# The re module has no public parser. A node that is not known here means "interpret".
_parser: Any = vars(re)["_parser"]
_compiler: Any = vars(re)["_compiler"]

_MOST_NODES, _MOST_GROUPS, _UNLIMITED = 2000, 100, 1 << 40
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_REPEATS = {
    "MAX_REPEAT": Action.GREEDY,
    "MIN_REPEAT": Action.LAZY,
    "POSSESSIVE_REPEAT": Action.POSSESSIVE,
}
_WORD = (_parser.IN, [(_parser.CATEGORY, _parser.CATEGORY_WORD)])

_sets: dict[tuple[str, int, bool], CharacterSet] = {}


class UnsupportedPattern(Exception):
    """Says what the pattern has that the matcher lacks."""


@lru_cache(maxsize=256)
def matcher_for(pattern: re.Pattern[Any]) -> Matcher:
    if pattern.flags & re.LOCALE or pattern.groups > _MOST_GROUPS:
        raise UnsupportedPattern("the LOCALE flag" if pattern.flags & re.LOCALE else "many groups")
    nodes = _Nodes(isinstance(pattern.pattern, bytes))
    nodes.add_all(_parser.parse(pattern.pattern, pattern.flags), pattern.flags)
    nodes.add(Action.ACCEPT)
    return Matcher([tuple(node) for node in nodes.nodes], nodes.first_bytes(), pattern)


def required_literal(pattern: re.Pattern[Any]) -> tuple[Any, bool]:
    """The longest string that every match holds, and whether the pattern is nothing more."""
    steps = [] if pattern.flags & re.I else list(_parser.parse(pattern.pattern, pattern.flags))
    runs: list[list[int]] = [[]]
    for kind, code in steps:
        if kind is _parser.LITERAL:
            runs[-1].append(code)
        else:
            runs.append([])
    codes = max(runs, key=len)
    literal = "".join(map(chr, codes)) if isinstance(pattern.pattern, str) else bytes(codes)
    return literal, len(codes) == len(steps)


class _Nodes:
    def __init__(self, is_bytes: bool) -> None:
        self.nodes: list[list[Any]] = []
        self._is_bytes = is_bytes
        self._is_looking = False
        self._open_literal: list[Any] | None = None

    def add(self, action: Action, a: int = 0, b: int = 0, operand: object = None) -> list[Any]:
        if len(self.nodes) == _MOST_NODES:
            raise UnsupportedPattern("a group that is repeated very often")
        self.nodes.append([action, a, b, operand])
        self._open_literal = None
        return self.nodes[-1]

    def here(self) -> int:
        """The number of the next node, which something will jump to."""
        self._open_literal = None
        return len(self.nodes)

    def add_all(self, steps: Any, flags: int) -> None:
        for step in steps:
            name, content = str(step[0]), step[1]
            if name == "LITERAL" and not flags & re.IGNORECASE:
                self._add_literal(content)
            elif name in _ONE_CHARACTER:
                self.add(Action.POSSESSIVE, 1, 1, self._set(step, flags))
            elif name in _REPEATS:
                self._add_repeat(flags, _REPEATS[name], *content)
            elif name == "SUBPATTERN":
                self._add_group(flags, *content)
            elif name == "BRANCH":
                self._add_alternatives(content[1], flags)
            elif name == "AT":
                self._add_anchor(str(content), flags)
            elif name in ("ASSERT", "ASSERT_NOT"):
                self._add_look(
                    flags, Action.LOOK if name == "ASSERT" else Action.LOOK_NOT, *content
                )
            else:
                raise UnsupportedPattern("a back reference or an atomic group")

    def _add_literal(self, code: int) -> None:
        encoded = bytes([code]) if self._is_bytes else chr(code).encode("utf-8", "surrogatepass")
        node = self._open_literal or self.add(Action.LITERAL, operand=b"")
        node[3] += encoded
        self._open_literal = node

    def _add_repeat(self, flags: int, action: Action, least: int, most: int, body: Any) -> None:
        most = _UNLIMITED if most == _parser.MAXREPEAT else most
        if len(body) == 1 and str(body[0][0]) in _ONE_CHARACTER:
            self.add(action, least, most, self._set(body[0], flags))
            return
        # The re module has rules of its own for a round that matches nothing.
        if action == Action.POSSESSIVE or (most > 1 and not body.getwidth()[0]):
            raise UnsupportedPattern("a repeated group that is possessive or can be empty")
        # The matcher may assume that each group has nodes.
        if not most:
            raise UnsupportedPattern("a group that is repeated zero times")
        for _ in range(least):
            self.add_all(body, flags)
        forks = []
        for _ in range(1 if most == _UNLIMITED else most - least):
            forks.append(self.here())
            self.add(Action.FORK)
            self.add_all(body, flags)
        if most == _UNLIMITED:
            self.add(Action.JUMP, forks[0])
        for fork in forks:
            ways = [fork + 1, self.here()]
            self.nodes[fork][1:3] = ways if action == Action.GREEDY else ways[::-1]

    def _add_group(self, flags: int, group: int | None, on: int, off: int, body: Any) -> None:
        if (group and self._is_looking) or on & (re.ASCII | re.UNICODE | re.LOCALE):
            raise UnsupportedPattern("a group inside a lookaround, or with flags of its own")
        if group:
            self.add(Action.SAVE, 2 * group)
        self.add_all(body, (flags | on) & ~off)
        if group:
            self.add(Action.SAVE, 2 * group + 1)

    def _add_alternatives(self, alternatives: list[Any], flags: int) -> None:
        exits = []
        for body in alternatives[:-1]:
            fork = self.add(Action.FORK, self.here() + 1)
            self.add_all(body, flags)
            exits.append(self.add(Action.JUMP))
            fork[2] = self.here()
        self.add_all(alternatives[-1], flags)
        for jump in exits:
            jump[1] = self.here()

    def _add_anchor(self, name: str, flags: int) -> None:
        by_line = flags & re.MULTILINE
        if name.endswith("BOUNDARY"):
            self.add(
                Action.BOUNDARY, name == "AT_BOUNDARY", operand=self._set(_WORD, flags & ~re.I)
            )
            return
        actions = {
            "AT_BEGINNING": Action.LINE_START if by_line else Action.TEXT_START,
            "AT_BEGINNING_STRING": Action.TEXT_START,
            "AT_END": Action.LINE_END if by_line else Action.LAST_LINE_END,
            "AT_END_STRING": Action.TEXT_END,
        }
        self.add(actions[name])

    def _add_look(self, flags: int, action: Action, direction: int, body: Any) -> None:
        look = self.add(action, b=0 if direction > 0 else body.getwidth()[0])
        was_looking, self._is_looking = self._is_looking, True
        self.add_all(body, flags)
        self._is_looking = was_looking
        self.add(Action.ACCEPT, True)
        look[1] = self.here()

    def _set(self, step: Any, flags: int) -> CharacterSet:
        """The re module itself is asked which characters belong, so its rules need no copy here."""
        key = repr(step), flags, self._is_bytes
        if key not in _sets:
            tree = _parser.SubPattern(_parser.State(), [step])
            one_character = _compiler.compile(tree, flags & ~re.DEBUG)
            members_in = partial(_members_in, one_character, self._is_bytes)
            _sets[key] = CharacterSet(members_in, self._is_bytes)
        return _sets[key]

    def first_bytes(self) -> bytes | None:
        """Not 0 for each byte with which a match may start. None if a match may be empty."""
        found, pending = bytes(256), [0]
        for index in pending:
            action, a, b, operand = self.nodes[index]
            following = [index + 1]
            if action == Action.ACCEPT:
                return None
            if action == Action.LITERAL:
                found, following = found[: operand[0]] + b"\1" + found[operand[0] + 1 :], []
            elif action in _REPEATS.values():
                found = bytes(map(or_, found, operand.first_bytes))
                following = [] if a else following
            elif action in (Action.FORK, Action.JUMP, Action.LOOK, Action.LOOK_NOT):
                following = [a, b] if action == Action.FORK else [a]
            pending += [each for each in following if each not in pending]
        return found


def _members_in(one_character: re.Pattern[Any], is_bytes: bool, block: int) -> bytes:
    codes = range(256 * block, 256 * block + 256)
    members = bytearray(256)
    for member in one_character.findall(bytes(codes) if is_bytes else "".join(map(chr, codes))):
        members[ord(member) & 0xFF] = 1
    return bytes(members)
