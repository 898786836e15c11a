"""Runs a command as a filter: feeds its input while its output is being read."""

import codecs
import errno
import fcntl
import os
import selectors
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from mrfast.context import KB, MB, task
from mrfast.errors import InputError, TaskError
from mrfast.io.cleanup import cleanup_process
from mrfast.io.reading.records import Format, Undecodable, read_stream
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

_NOT_FOUND = 127
_TAIL_BYTES = 2000
# Linux gives each user 64 MB of pipe buffers. This size leaves room for a command on every core.
_PIPE_BYTES = max(64 * KB, min(MB, 8 * MB // (os.cpu_count() or 1)))
_POLL_SECONDS = 0.1
# How long to wait on silent pipes that background processes hold open after the command exits.
_LINGER_SECONDS = 1.0


class CommandError(TaskError):
    """A command has failed, in a way that may not repeat."""

    attempts = 1
    """How often its task may be tried in all."""


class Log:
    """Passes a command's standard error on to ours, and keeps the end of it."""

    def __init__(self) -> None:
        self._tail = b""

    def write(self, data: bytes) -> None:
        """Forwards some output. It is called with no data when the command closes the stream."""
        self._tail = (self._tail + data)[-_TAIL_BYTES:]
        with open(2, "wb", closefd=False) as stderr:
            stderr.write(data)

    def tail(self) -> str:
        """Returns the end of the output, for an error message."""
        return self._tail.decode(errors="replace")


class Child:
    """A running command, as a context manager. Leaving it kills all that the command started.

    One thread serves all three pipes, so they cannot deadlock. The command fails if it reads and
    writes nothing for `timeout` seconds.
    """

    def __init__(
        self,
        command: Sequence[str],
        feed: Iterable[bytes | Buffer],
        env: Mapping[str, str] | None = None,
        *,
        folder: str | None = None,
        program: str | None = None,
        log: Log | None = None,
        timeout: float | None = None,
    ) -> None:
        if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:
            raise TaskError(
                f"cannot run {command[0]!r}: this process ignores SIGCHLD, which would hide a "
                "failure of the command; restore signal.SIG_DFL"
            )
        self._command, self._timeout, self._log = command, timeout, log or Log()
        self._feed = iter(feed)
        self._unsent = memoryview(b"")
        env = {**os.environ, **(env or {})}
        self._path = program or shutil.which(command[0], path=env.get("PATH")) or command[0]
        with ExitStack() as started:
            group = started.enter_context(cleanup_process("kill -s KILL 0")).pid
            process = _start(command, self._path, env, folder, group)
            self._process = started.enter_context(process)
            started.callback(process.kill)
            self._pipes = started.enter_context(selectors.PollSelector())
            self._started = started.pop_all()
        os.set_blocking(self._process.stdin.fileno(), False)
        self._pipes.register(self._process.stdin, selectors.EVENT_WRITE)
        self._pipes.register(self._process.stdout, selectors.EVENT_READ)
        self._pipes.register(self._process.stderr, selectors.EVENT_READ)
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(AttributeError, PermissionError):  # Only Linux can, up to a quota.
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self._started.close()

    def records(self, format: Format, check: bool = True) -> Iterator[Column]:
        """Yields what the command prints. With `check`, it then raises if the command failed."""
        name = f"the output of {self._command[0]!r}"
        try:
            yield from read_stream(self._read_into, format, task().batch_bytes, name)
        except Undecodable as error:
            raise InputError(f"{name}, line {error.line}: not valid UTF-8") from None
        self._wait(check)

    def _read_into(self, target: Any) -> int:
        """Reads the command's output. Returns 0 once all three pipes have closed."""
        while self._pipes.get_map():
            for pipe in self._ready():
                if pipe is self._process.stdin:
                    is_open = self._send()
                elif pipe is self._process.stderr:
                    self._log.write(data := pipe.read(64 * KB))
                    is_open = bool(data)
                elif size := pipe.readinto(target):
                    return int(size)
                else:
                    is_open = False
                if not is_open:
                    self._close(pipe)
        return 0

    def _wait(self, check: bool) -> None:
        """Waits for the command to exit. With `check`, it raises an error if the command failed."""
        try:
            status = self._process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            raise self._timed_out() from None
        if check and status:
            # `#!/usr/bin/env` exits with this status when the interpreter's name ends in CR.
            if status == _NOT_FOUND and (fault := _script_fault(self._path)):
                raise TaskError(f"cannot run {self._command[0]!r}: {fault}")
            ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            raise self._failure(ending)

    def _ready(self) -> list[Any]:
        """Waits until some pipes can be read or written, and returns them."""
        waiting_since = last_alive = time.monotonic()
        while not (events := self._pipes.select(_POLL_SECONDS)):
            now = time.monotonic()
            if self._process.poll() is None:
                last_alive = now
                if self._timeout and now - waiting_since > self._timeout:
                    raise self._timed_out()
            elif now - last_alive > _LINGER_SECONDS:
                self._abandon_pipes()
                break
        return [key.fileobj for key, _ in events]

    def _abandon_pipes(self) -> None:
        for key in list(self._pipes.get_map().values()):
            self._close(key.fileobj)
        self._log.write(b"")
        notice = f"mrfast: stopping what {self._command[0]!r} left running in the background\n"
        self._log.write(os.fsencode(notice))

    def _close(self, pipe: Any) -> None:
        self._pipes.unregister(pipe)
        pipe.close()

    def _send(self) -> bool:
        """Writes some input to the command. Returns False when there is no more to write."""
        while not self._unsent:
            if (data := next(self._feed, None)) is None:
                return False
            self._unsent = memoryview(data)
        try:
            size = self._process.stdin.write(self._unsent) or 0
        except BrokenPipeError:
            return False  # A command need not read all its input; its exit status decides.
        self._unsent = self._unsent[size:]
        return True

    def _timed_out(self) -> CommandError:
        return self._failure(f"timed out: it read and wrote nothing for {self._timeout:g} s")

    def _failure(self, ending: str) -> CommandError:
        message = f"the command {' '.join(self._command)!r} {ending}\n{self._log.tail()}"
        return CommandError(message.rstrip())


def _start(
    command: Sequence[str], program: str, env: dict[str, str], folder: str | None, group: int
) -> Any:
    try:
        return subprocess.Popen(
            command,
            executable=program,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=env,
            cwd=folder,
            process_group=group,
        )
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR):
            raise
        reason = _script_fault(program) or error.strerror
        raise TaskError(f"cannot run {command[0]!r}: {reason}") from None


def _script_fault(path: str) -> str | None:
    """Returns why a script's first line keeps it from running, or None if it looks right."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)):
        return None
    with open(path, "rb") as file:
        line = file.readline(4 * KB)
    if line.startswith(codecs.BOM_UTF8):
        return "it starts with a byte order mark; save it without one"
    if not line.startswith(b"#!"):
        is_text = b"\0" not in line
        return "it has no shebang, a first line such as #!/bin/sh" if is_text else None
    if line.endswith(b"\r\n"):
        return "it has CRLF (Windows) line ends; convert them to LF"
    words = os.fsdecode(line[2:]).split()
    if words and not os.path.exists(words[0]):
        return f"its shebang names {words[0]}, which does not exist"
    return None
