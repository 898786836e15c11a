"""The `_SUCCESS` of a saved folder, which lists its parts and the classes of their records."""

from __future__ import annotations

import hashlib
import json
import posixpath
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from mrfast.errors import InputError
from mrfast.io.filesystems.locations import inside
from mrfast.io.reading.listing import InputFile, matches, search
from mrfast.io.reading.opening import open_input
from mrfast.io.saved.blocks import DamagedError
from mrfast.io.writing.replacing import SUCCESS, Content, Extras

FORMAT, VERSION = "mrfast saved records", 2
PYTHON = "{}.{}".format(*sys.version_info)


class NotSavedError(InputError):
    """A folder holds something other than what this version of mrfast saves."""


class SavedPart(NamedTuple):
    """The manifest's entry for one partition."""

    name: str
    size: int
    checksum: str
    classes: list[int]
    """The classes that its records refer to by number, as positions in the manifest's list."""


class Manifest(NamedTuple):
    """What a saved folder holds."""

    rows: str
    """What each row is: "values" for a Dataset's record, or "arrow" for a batch of a Frame."""
    parts: list[SavedPart]
    classes: list[dict[str, Any]]
    python: str | None
    """If the records hold bytecode, such as a lambda's, the version of Python that it is for."""
    checkpoint: dict[str, Any] | None

    @property
    def content_hash(self) -> str:
        """Equal for two folders only if they hold the same records."""
        return _hash([self.rows, self.parts, self.classes])

    def to_bytes(self) -> bytes:
        fields = {"format": FORMAT, "version": VERSION, **self._asdict()}
        fields["parts"] = [part._asdict() for part in self.parts]
        return json.dumps({**fields, "checksum": _hash(fields)}, indent=1).encode()


@dataclass(frozen=True)
class WithManifest(Extras):
    """Makes a commit write the manifest."""

    manifest: bytes = b""

    def files(
        self, old_success: bytes, parts: Collection[str], kept: Collection[str]
    ) -> dict[str, Content]:
        return {**super().files(old_success, parts, kept), SUCCESS: lambda: [self.manifest]}


def read_manifest(folder: str) -> Manifest:
    """Reads and checks a folder's manifest. Raises an InputError that says what is wrong."""
    name = inside(folder, SUCCESS)
    try:
        with open_input(InputFile(name, name, 0)) as file:
            content = file.read()
    except (FileNotFoundError, NotADirectoryError):
        matches(folder)
        content = b""
    except OSError as error:
        raise InputError(f"cannot read {name!r}: {error}") from None
    if FORMAT.encode() not in content:
        raise NotSavedError(f"{folder!r} is not a folder that Dataset.save has written")
    try:
        fields = json.loads(content)
        checksum, version = fields.pop("checksum"), fields["version"]
    except (ValueError, KeyError, AttributeError, TypeError):
        raise DamagedError.of(name, "it cannot be parsed") from None
    if version not in range(1, VERSION + 1):
        raise InputError(f"{folder!r} is in version {version} of the format; upgrade mrfast")
    if checksum != _hash(fields):
        raise DamagedError.of(name, "it fails its checksum")
    parts = [SavedPart(**part) for part in fields["parts"]]
    return Manifest(
        fields["rows"], parts, fields["classes"], fields["python"], fields["checkpoint"]
    )


class SavedFolder(NamedTuple):
    """A manifest, and the file of each of its parts."""

    manifest: Manifest
    files: list[InputFile]

    @classmethod
    def open(cls, folder: str) -> SavedFolder:
        """Lists the parts first, so that a task notices if the manifest is a newer folder's."""
        listed = {posixpath.basename(file.name): file for file in search(folder)[1]}
        manifest = read_manifest(folder)
        for part in manifest.parts:
            if part.name not in listed:
                raise DamagedError.of(folder, f"{part.name} is missing")
            if (size := listed[part.name].size) != part.size:
                raise DamagedError.of(folder, f"{part.name} has {size} bytes, not {part.size}")
        return cls(manifest, [listed[part.name] for part in manifest.parts])


def _hash(content: object) -> str:
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
