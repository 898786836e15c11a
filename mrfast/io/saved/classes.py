"""Describes the classes of saved records, and finds them again in another process.

No code is saved: it would hold only for one version of Python, and might carry a secret along.
"""

from __future__ import annotations

import dataclasses
import enum
import json
import sys
from collections import namedtuple
from collections.abc import Iterable, Sequence
from functools import cache
from inspect import unwrap
from typing import Any, cast
from weakref import WeakValueDictionary

from mrfast.errors import InputError
from mrfast.graphs import inputs_first
from mrfast.installation import is_engine_module
from mrfast.io.saved.manifest import Manifest
from mrfast.worker_caches import defined_as

Description = dict[str, Any]

_FIXED = ("mrfast", "builtins")  # The modules whose classes the user cannot have changed.
_DATACLASS_OPTIONS = ("repr", "eq", "order", "unsafe_hash", "frozen")
_FIELD_OPTIONS = ("repr", "compare", "hash")
_ENUM_BASES = ("StrEnum", "IntFlag", "IntEnum", "Flag", "Enum")
_ENUM_TYPES = {"int": int, "str": str, "object": None}

_saved_here: WeakValueDictionary[tuple[str, int], Any] = WeakValueDictionary()


def describe(kind: Any) -> Description:
    """Returns a class's entry in a manifest."""
    return {**_name_of(kind), "rebuild": None if _has_special_methods(kind) else _recipe(kind)}


def remember(manifest: Manifest, classes: Sequence[Any]) -> None:
    """Notes the classes that this process has saved, since some cannot be found by name."""
    content = manifest.content_hash
    _saved_here.update({(content, number): kind for number, kind in enumerate(classes)})


def find_exactly(manifest: Manifest, candidates: Iterable[type]) -> list[Any] | None:
    """Returns a manifest's classes, from among the candidates, or None if one is in doubt."""
    candidates = list(candidates)
    found = [
        _only(manifest, entry, _namesakes(entry) if entry["module"] in _FIXED else candidates)
        or _saved_here.get((manifest.content_hash, number))
        for number, entry in enumerate(manifest.classes)
    ]
    return found if all(found) else None


def find(manifest: Manifest, folder: str) -> list[Any]:
    """Returns a manifest's classes. One that this program does not have is rebuilt if it can be."""
    return [
        _only(manifest, entry, [_named(entry)])
        or _saved_here.get((manifest.content_hash, number))
        or _only(manifest, entry, _namesakes(entry))
        or _rebuilt(json.dumps(entry), manifest.classes[:number].count(entry))
        or _refuse(entry, folder)
        for number, entry in enumerate(manifest.classes)
    ]


def _name_of(kind: Any) -> Description:
    module = "mrfast" if is_engine_module(kind.__module__) else kind.__module__
    return {"module": module, "name": kind.__qualname__, "fields": _fields_of(kind)}


def _fields_of(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(getattr(kind, "_fields", ()))


def _named(entry: Description) -> Any:
    module = entry["module"] if entry["module"] in sys.modules else "__main__"
    return defined_as(module, entry["name"])


def _namesakes(entry: Description) -> list[type]:
    """Returns the living classes of that name, such as those that functions have defined."""
    every: list[type] = inputs_first([object], type.__subclasses__)
    named = [kind for kind in every if kind.__qualname__ == entry["name"]]
    return [kind for kind in named if _name_of(kind)["module"] == entry["module"]]


def _only(manifest: Manifest, entry: Description, candidates: Iterable[Any]) -> Any:
    """Returns the candidate with the entry's name and fields, unless either has a twin."""
    key = entry["name"], entry["fields"]
    alike = [
        kind for kind in candidates if (getattr(kind, "__qualname__", ""), _fields_of(kind)) == key
    ]
    twins = [other for other in manifest.classes if (other["name"], other["fields"]) == key]
    return alike[0] if len(alike) == len(twins) == 1 else None


def _has_special_methods(kind: Any) -> bool:
    """Whether the user wrote a method such as `__eq__`, without which records would act wrongly."""
    for base in getattr(kind, "__mro__", ()):
        for name, member in vars(base).items():
            code = getattr(unwrap(getattr(member, "__func__", member)), "__code__", None)
            is_special = name.startswith("__") and name != "__post_init__"
            is_written = code and code.co_qualname.endswith(f"{base.__name__}.{name}")
            if is_special and is_written and base.__module__ != "enum":
                return True
    return False


def _recipe(kind: Any) -> Description | None:
    if not isinstance(kind, type):
        return None
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return {"type": "namedtuple"}
    if dataclasses.is_dataclass(kind) and kind.__new__ is object.__new__:
        options = vars(kind).get("__dataclass_params__")
        return options and {
            "type": "dataclass",
            "options": {name: getattr(options, name) for name in _DATACLASS_OPTIONS}
            | {"slots": "__slots__" in vars(kind)},
            "fields": [
                {name: getattr(field, name) for name in _FIELD_OPTIONS}
                for field in dataclasses.fields(kind)
            ],
        }
    if issubclass(kind, enum.Enum):
        members = {name: member.value for name, member in kind.__members__.items()}
        values = vars(kind)["_member_type_"].__name__
        if values in _ENUM_TYPES and {int, str}.issuperset(map(type, members.values())):
            base = next(name for name in _ENUM_BASES if issubclass(kind, getattr(enum, name)))
            return {"type": base, "values": values, "members": list(members.items())}
    return None


@cache
def _rebuilt(entry_as_json: str, ordinal: int) -> Any:
    """Makes a class of the same shape. `ordinal` keeps apart two classes that look alike."""
    entry = json.loads(entry_as_json)
    name, recipe = entry["name"].rpartition(".")[2], entry["rebuild"]
    made: Any
    if recipe is None:
        return None
    if recipe["type"] == "namedtuple":
        made = cast(Any, namedtuple)(name, entry["fields"], rename=True)
    elif recipe["type"] == "dataclass":
        fields = [
            (field, Any, dataclasses.field(**options))
            for field, options in zip(entry["fields"], recipe["fields"], strict=True)
        ]
        made = dataclasses.make_dataclass(name, fields, **recipe["options"])
    else:
        mixin = _ENUM_TYPES[recipe["values"]] if recipe["type"] in ("Enum", "Flag") else None
        made = getattr(enum, recipe["type"])(name, recipe["members"], type=mixin)
    made.__module__ = "__saved__"  # No such module exists, so workers are sent the class.
    return made


def _refuse(entry: Description, folder: str) -> Any:
    fields = f", with the fields {', '.join(entry['fields'])}," if entry["fields"] else ""
    raise InputError(
        f"the records in {folder!r} need the class {entry['name']}{fields} of the program that "
        "saved them; define or import it in this program"
    )
