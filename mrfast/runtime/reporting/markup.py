"""What the parts of the HTML report share: escaping, and each stage's colour."""

from html import escape

from mrfast.errors import printable_lines

_COLOURS = ("#2f6fb3", "#d9822b", "#3d9970", "#8e6bb8", "#2aa5b8", "#b8608f", "#8c8c3a")


class Markup(str):
    """Text that is already HTML."""


def as_html(text: str) -> str:
    """Escapes anything but Markup, so that it shows as it is."""
    if isinstance(text, Markup):
        return text
    # A file's name may hold lone surrogates, which UTF-8 cannot.
    return escape(printable_lines(text)).encode(errors="backslashreplace").decode()


def colour_of(stage: int) -> str:
    return _COLOURS[(stage - 1) % len(_COLOURS)]
