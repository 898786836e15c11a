"""Runs a command as a filter: feeds its input while its output is being read."""

import os
import selectors
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mrfast.errors import TaskError
from mrfast.kernels.buffer import Buffer

_TAIL_BYTES = 2000


class Child:
    """A context manager. One thread serves all three pipes, so no traffic can deadlock it."""

    def __init__(
        self,
        command: Sequence[str],
        feed: Iterable[bytes | Buffer],
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._command = command
        self._feed = iter(feed)
        self._unsent = memoryview(b"")
        self._stderr_tail = b""
        try:
            process: Any = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                env={**os.environ, **(env or {})},
            )
        except (FileNotFoundError, PermissionError) as error:
            raise TaskError(f"cannot run {command[0]!r}: {error.strerror}") from None
        self._process = process
        self._pipes = selectors.DefaultSelector()
        os.set_blocking(self._process.stdin.fileno(), False)
        self._pipes.register(self._process.stdin, selectors.EVENT_WRITE)
        self._pipes.register(self._process.stdout, selectors.EVENT_READ)
        self._pipes.register(self._process.stderr, selectors.EVENT_READ)

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self._pipes.close()
        with self._process:
            self._process.kill()

    def readinto(self, target: Any) -> int:
        """Reads the command's output. Returns 0 once all three pipes have closed."""
        while self._pipes.get_map():
            for ready, _ in self._pipes.select():
                pipe: Any = ready.fileobj
                if pipe is self._process.stdin:
                    is_open = self._send()
                elif pipe is self._process.stderr:
                    is_open = self._relay_stderr()
                elif size := pipe.readinto(target):
                    return int(size)
                else:
                    is_open = False
                if not is_open:
                    self._pipes.unregister(pipe)
                    pipe.close()
        return 0

    def check_exit(self) -> None:
        if status := self._process.wait():
            ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            tail = self._stderr_tail.decode(errors="replace")
            raise TaskError(f"the command {' '.join(self._command)!r} {ending}\n{tail}".rstrip())

    def _send(self) -> bool:
        while not self._unsent:
            if (data := next(self._feed, None)) is None:
                return False
            self._unsent = memoryview(data)
        try:
            self._unsent = self._unsent[self._process.stdin.write(self._unsent) or 0 :]
        except BrokenPipeError:
            return False  # A command need not read all its input; its exit status decides.
        return True

    def _relay_stderr(self) -> bool:
        data = self._process.stderr.read(1 << 16)
        self._stderr_tail = (self._stderr_tail + data)[-_TAIL_BYTES:]
        os.write(2, data)
        return bool(data)
