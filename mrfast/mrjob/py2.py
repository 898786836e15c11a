"""What jobs import from the module in which mrjob hides the differences of Python 2."""

from urllib.parse import urlparse as urlparse

from mrfast.mrjob.protocol import TextValueProtocol

PY2 = False
string_types, integer_types = (str,), (int,)


def to_unicode(text: str | bytes) -> str:
    r"""Decodes bytes as UTF-8 or, failing that, as Latin-1.

    >>> to_unicode(b"caf\xe9")
    'café'
    """
    return text if isinstance(text, str) else str(TextValueProtocol().read(text)[1])
