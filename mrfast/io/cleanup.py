"""Cleans up after this process however it ends, `kill -9` included."""

import os
import subprocess
import tempfile
import weakref

_REMOVE = 'rm -rf -- "$1" || { find "$1" -type d -exec chmod u+rwx {} \\; ; rm -rf -- "$1"; }'


def cleanup_process(script: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Starts a shell, in a new process group, that runs `script` when its input is closed.

    The input is closed on leaving the result as a context manager, or when this process dies.
    """
    # The script runs in a subshell, because Ray kills the direct children of a worker that exits.
    command = ["/bin/sh", "-c", f"(read _; {script}); exit", "sh", *arguments]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    )


class TemporaryFolder:
    """A private folder that is removed when this object is collected or this process ends."""

    def __init__(self, purpose: str, parent: str | None = None) -> None:
        name = f"mrfast-{purpose}-{os.urandom(12).hex()}"
        self.path = os.path.abspath(os.path.join(parent or tempfile.gettempdir(), name))
        # The cleanup process starts before the folder exists, so no crash can leave it behind.
        self.remove = weakref.finalize(
            self, _dismiss, cleanup_process(_REMOVE, self.path), os.getpid()
        )
        os.mkdir(self.path, 0o700)


def _dismiss(shell: subprocess.Popen[bytes], owner: int) -> None:
    """Makes the shell run its script now, and waits for it.

    Closing its input would not be enough, since a forked process may also hold that open.
    """
    if os.getpid() == owner:
        shell.communicate(b"\n")
