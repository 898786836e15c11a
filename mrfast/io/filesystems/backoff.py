"""Repeats a request to a remote file system while the store is busy or cannot be reached."""

import errno
import re
import time
from collections.abc import Callable
from random import SystemRandom
from typing import TypeVar

T = TypeVar("T")

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 10.0

# s3fs reports status 503 as EBUSY.
_TRANSIENT_ERRNOS = (errno.EAGAIN, errno.EBUSY, errno.EIO, errno.EHOSTUNREACH, errno.ENETUNREACH)

# pyarrow raises a bare OSError for these, so only the text tells them from a lasting refusal.
_TRANSIENT_TEXT = re.compile(
    r"AWS Error (SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT)"
    r"|AWS Error NETWORK_CONNECTION|ExceptionName: (InternalError|SlowDown)"
    r"|HTTP status (408|429|5\d\d)"
    r"|Status\((UNAVAILABLE|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED|INTERNAL)"  # Google
    r"|Azure Error: \[(ServerBusy|InternalError|OperationTimedOut)\]"
    r"|We encountered an internal error|Please reduce your request rate"
)


def is_transient(error: OSError) -> bool:
    """Whether a retry may succeed. A missing file or a denied permission is never transient."""
    return (
        isinstance(error, ConnectionError | TimeoutError)
        or error.errno in _TRANSIENT_ERRNOS
        or _TRANSIENT_TEXT.search(str(error)) is not None
    )


def with_backoff(request: Callable[[], T], seconds: float) -> T:
    """Calls `request` until it succeeds, with exponential backoff after transient failures.

    Any other error is raised at once, and a transient one after `seconds`. A request that failed
    may still have taken effect, so it must be safe to repeat.
    """
    deadline, pause = time.monotonic() + seconds, FIRST_PAUSE
    while True:
        try:
            return request()
        except OSError as error:
            if not is_transient(error) or (left := deadline - time.monotonic()) <= 0:
                raise
        # Jitter keeps workers from retrying together. SystemRandom leaves the user's seed alone.
        time.sleep(min(left, pause * SystemRandom().uniform(0.5, 1)))
        pause = min(2 * pause, LONGEST_PAUSE)
