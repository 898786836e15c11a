"""Puts the labels of a plan in the user's terms.

Columns that exist only inside a plan have a "#" in their names. In `explain()` and in reports, each
is shown as what it stands for, such as `sum(price * qty)`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mrfast.plan.nodes import upstream_first

if TYPE_CHECKING:
    from mrfast.frames.relations.basic import Relation

Meanings = dict[str, str]

_NAME = re.compile(r"[\w.]*#\w+")
_INTERNAL = re.compile(r"#c?\d+$|^#[nv]$")
_LONGEST = 80

_meanings: WeakKeyDictionary[Relation, Meanings] = WeakKeyDictionary()


def is_internal(name: str) -> bool:
    return "#" in name and bool(_INTERNAL.search(name))


def worded(label: str, relation: Relation) -> str:
    """Rewrites a label that names columns of the relation's inputs."""
    return reworded(label, input_meanings(relation)) if "#" in label else label


def reworded(text: str, meanings: Meanings) -> str:
    """Replaces each internal name in a text, except inside a quoted string."""
    if "#" not in text or not meanings:
        return text

    def meaning_of(found: re.Match[str]) -> str:
        meaning = meanings.get(found[0], found[0])
        is_enclosed = text.endswith("(", 0, found.start()) and text.startswith(")", found.end())
        return meaning[1:-1] if is_enclosed and meaning[:1] + meaning[-1:] == "()" else meaning

    # A name in SQL may hold any character, such as a space.
    unusual = [name for name in meanings if name in text and not _NAME.fullmatch(name)]
    names = [*map(re.escape, sorted(unusual, key=len, reverse=True)), _NAME.pattern]
    return re.sub(rf"(?<![\w.])(?:'[^']*'|{'|'.join(names)})(?!\d)", meaning_of, text)


def input_meanings(relation: Relation) -> Meanings:
    """Returns what the internal columns of a relation's inputs stand for."""
    for source in upstream_first(relation, _meanings.__contains__):
        if source not in _meanings:
            meanings = _merged(source.inputs)
            for definitions in source.definitions():
                meanings = defined(meanings, definitions)
            kept = (name for name in source.schema.names if name in meanings)
            _meanings[source] = {name: meanings[name] for name in kept} if meanings else {}
    return _merged(relation.inputs)


def defined(meanings: Meanings, definitions: Mapping[str, object]) -> Meanings:
    """Returns the meanings once these columns have been computed, all at once."""
    texts = {n: reworded(str(d), meanings) for n, d in definitions.items() if is_internal(n)}
    return meanings | {name: _shortened(text) for name, text in texts.items()}


def _merged(inputs: Iterable[Relation]) -> Meanings:
    """Where several inputs have a name, as in a union, the first decides."""
    return {n: text for source in reversed([*inputs]) for n, text in _meanings[source].items()}


def _shortened(text: str) -> str:
    # Each meaning may quote earlier ones twice, so their lengths could grow exponentially.
    return (
        text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 3 :]}"
    )
