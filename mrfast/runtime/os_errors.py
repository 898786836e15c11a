"""Tells an OSError that waiting may cure from one that it will not."""

import errno
from socket import EAI_AGAIN

_REFUSALS = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)
_OUTAGE_NUMBERS = (errno.EIO, errno.ESTALE, errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH)
_TRY_LATER = (408, 425, 429)
_LONGEST_CHAIN = 20


def is_refusal(error: BaseException) -> bool:
    """Whether it is an answer that will not change, such as a missing file or an HTTP 404."""
    status = _http_status(error)
    return isinstance(error, _REFUSALS) or (400 <= status < 500 and status not in _TRY_LATER)


def is_outage(error: BaseException) -> bool:
    """Whether it, or an error that led to it, says that a service is down or overloaded."""
    link: BaseException | None = error
    for _ in range(_LONGEST_CHAIN):
        if (
            isinstance(link, ConnectionError | TimeoutError)
            or (isinstance(link, OSError) and link.errno in (*_OUTAGE_NUMBERS, EAI_AGAIN))
            or _http_status(link) in (*_TRY_LATER, 500, 502, 503, 504)
        ):
            return True
        link = link and (link.__cause__ or link.__context__)
    return False


def _http_status(error: BaseException | None) -> int:
    """Returns the status in an error of `urllib` or `requests`, or else 0."""
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) else 0
