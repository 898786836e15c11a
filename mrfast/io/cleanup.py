"""Cleans up after this process however it ends, `kill -9` included."""

import os
import subprocess
import tempfile
import weakref

_REMOVE = 'rm -rf -- "$1" || { find "$1" -type d -exec chmod u+rwx {} \\; ; rm -rf -- "$1"; }'


def cleanup_process(script: str, *arguments: str) -> subprocess.Popen[bytes]:
    """A shell, leading a new process group, that runs `script` once its input is closed.

    That happens on leaving it as a context, and when this process dies, in whatever way.
    """
    # In a subshell, since Ray kills a departing worker's own children.
    command = ["/bin/sh", "-c", f"(read _; {script}); exit", "sh", *arguments]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    )


class TemporaryFolder:
    """A private folder that lasts no longer than this object, or this process."""

    def __init__(self, purpose: str, parent: str | None = None) -> None:
        name = f"mrfast-{purpose}-{os.urandom(12).hex()}"
        self.path = os.path.abspath(os.path.join(parent or tempfile.gettempdir(), name))
        # Started first, so that there is no moment at which the folder could be left behind.
        self.remove = weakref.finalize(
            self, _dismiss, cleanup_process(_REMOVE, self.path), os.getpid()
        )
        os.mkdir(self.path, 0o700)


def _dismiss(shell: subprocess.Popen[bytes], owner: int) -> None:
    """By a line, since a forked process may be keeping the shell's input open."""
    if os.getpid() == owner:
        shell.communicate(b"\n")
