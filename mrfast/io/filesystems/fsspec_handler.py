"""Adapts an fsspec file system to pyarrow, with listings that are current and complete."""

import errno
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyarrow import fs

from mrfast.io.filesystems.remote import transcoded

_TYPES = {"file": fs.FileType.File, "directory": fs.FileType.Directory}
_TIME_KEYS = ("mtime", "LastModified", "last_modified")
_OBJECT_STORES = {"s3", "gs", "abfs"}
_DEEPEST_FOLDER = 200


class FsspecHandler(fs.FSSpecHandler):  # type: ignore[misc]
    """pyarrow's adapter, changed to drop cached listings first, since s3fs keeps them for ever."""

    def get_file_info(self, paths: list[str]) -> list[Any]:
        return [self._status(path) for path in paths]

    def get_file_info_selector(self, selector: Any) -> list[Any]:
        self.fs.invalidate_cache()
        folder, protocols = selector.base_dir, self.fs.protocol
        if not self.fs.isdir(folder):
            if selector.allow_not_found:
                return []
            raise FileNotFoundError(folder)
        is_flat = not _OBJECT_STORES.isdisjoint(
            [protocols] if isinstance(protocols, str) else protocols
        )
        if is_flat and selector.recursive:
            return [_file_info(*item) for item in self.fs.find(folder, detail=True).items()]
        return list(self._walk(folder, selector.recursive, 0))

    def open_input_file(self, path: str) -> Any:
        self.fs.invalidate_cache(path)
        if self.fs.info(path).get("contentEncoding") == "gzip":
            raise transcoded(path)
        # Readers do their own buffering. fsspec's would fetch megabytes beyond each range.
        return pa.PythonFile(self.fs.open(path, "rb", cache_type="none"), "r")

    def delete_file(self, path: str) -> None:
        self.fs.rm_file(path)  # `rm` would take a name with a * in it for a pattern.

    def _status(self, path: str) -> Any:
        self.fs.invalidate_cache(path)
        try:
            return _file_info(path, self.fs.info(path))
        except (FileNotFoundError, NotADirectoryError):
            return fs.FileInfo(path, fs.FileType.NotFound)

    def _walk(self, folder: str, recursive: bool, depth: int) -> Iterator[Any]:
        """Lists a folder. fsspec's `find` would omit links and subfolders that it cannot list."""
        if depth > _DEEPEST_FOLDER:
            raise OSError(errno.ELOOP, "it links to a folder that holds it", folder)
        for entry in self.fs.ls(folder, detail=True):
            if (path := entry["name"].rstrip("/")).lstrip("/") != folder.strip("/"):
                info = _file_info(path, entry) if entry["type"] in _TYPES else self._status(path)
                yield info
                if recursive and info.type == fs.FileType.Directory:
                    yield from self._walk(path, recursive, depth + 1)


def _file_info(path: str, entry: Mapping[str, Any]) -> Any:
    kind = _TYPES.get(entry["type"], fs.FileType.Unknown)
    time = next((entry[key] for key in _TIME_KEYS if key in entry), None)
    size = entry["size"] if kind == fs.FileType.File else None
    return fs.FileInfo(path, kind, size=size, mtime=None if isinstance(time, str) else time)
