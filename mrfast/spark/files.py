"""The side files that `SparkContext.addFile` makes known to tasks."""

import os
import shutil
from functools import cache

from mrfast.io.cleanup import TemporaryFolder
from mrfast.io.filesystems.locations import PathLike
from mrfast.io.hadoop import from_hadoop

# Tasks find the folder through this variable, since they inherit the driver's environment.
_ROOT_VARIABLE = "MRFAST_SPARK_FILES"


class SparkFiles:
    """Finds the files that were added with `SparkContext.addFile`."""

    @classmethod
    def get(cls, filename: str) -> str:
        return os.path.join(cls.getRootDirectory(), filename)

    @classmethod
    def getRootDirectory(cls) -> str:
        if _ROOT_VARIABLE not in os.environ:
            raise FileNotFoundError("no file has been added with SparkContext.addFile")
        return os.environ[_ROOT_VARIABLE]


def add(path: PathLike, recursive: bool) -> str:
    """Copies a file or a folder to where `SparkFiles.get` finds it, and returns that path."""
    source = os.path.abspath(from_hadoop(path))
    os.environ[_ROOT_VARIABLE] = _root().path
    target = SparkFiles.get(os.path.basename(source))
    if recursive and os.path.isdir(source):
        return shutil.copytree(source, target, dirs_exist_ok=True)
    return shutil.copy(source, target)


def clear() -> None:
    """Removes all the added files."""
    if _root.cache_info().currsize:
        _root().remove()
        _root.cache_clear()
        os.environ.pop(_ROOT_VARIABLE, None)


@cache
def _root() -> TemporaryFolder:
    return TemporaryFolder("files")
