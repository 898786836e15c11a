"""Local file operations for commits that `os` and `shutil` do not provide."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress

MOUNT_TABLE = "/proc/self/mountinfo"

_ACLS = ("system.posix_acl_access", "system.posix_acl_default")


def entries_below(folder: str) -> Iterator[tuple[str, bool]]:
    """Yields the relative path of all but folders, each with whether it is a regular file."""
    with os.scandir(folder) as entries:
        for entry in list(entries):
            if entry.is_dir(follow_symlinks=False):
                for name, regular in entries_below(entry.path):
                    yield f"{entry.name}/{name}", regular
            else:
                yield entry.name, entry.is_file(follow_symlinks=False)


def empty_folders_below(top: str) -> list[str]:
    """Returns the relative paths of the folders that hold nothing."""
    return [os.path.relpath(at, top) for at, *entries in os.walk(top) if not any(entries)]


def mount_point_in(folder: str) -> str | None:
    """Returns the folder if it is a mount point, or else a mount point below it, if any."""
    if os.path.ismount(folder):
        return folder
    # Only Linux's table shows a bind mount within one file system.
    with suppress(OSError), open(MOUNT_TABLE, "rb") as table:
        points = (os.fsdecode(_unescaped(line.split(b" ")[4])) for line in table)
        return min((at for at in points if f"{at}/".startswith(f"{folder}/")), default=None)
    return None


def copy_access(model: str, path: str) -> None:
    """Gives `path` the owner, group, mode and ACL of `model`, as far as we are allowed to."""
    wanted = os.stat(model)
    for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
        with suppress(OSError):
            os.chown(path, owner, group)
    for name in _ACLS if hasattr(os, "getxattr") else ():
        with suppress(OSError):
            os.setxattr(path, name, os.getxattr(model, name))
    mode = stat.S_IMODE(wanted.st_mode)
    if os.stat(path).st_gid != wanted.st_gid:  # Another group gets no more than everyone had.
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # A file system without modes has none to keep.
        os.chmod(path, mode)


def make_writable(folder: str) -> None:
    """Gives a folder's owner full access to it, if we are allowed to."""
    with suppress(OSError):
        os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)


def remove_tree(folder: str) -> None:
    """Removes as much as it can, read-only folders included."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        for below, _, _ in os.walk(folder):
            make_writable(below)
        shutil.rmtree(folder, ignore_errors=True)


def link_or_copy(source: str, target: str) -> None:
    """Hard-links a file, or else copies and syncs it."""
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links, or lets one link another's file.
        shutil.copy2(source, target)
        sync(target)


def sync(path: str) -> None:
    """Flushes a file or folder to the disk."""
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def _unescaped(field: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), field)
