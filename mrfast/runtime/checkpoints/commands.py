"""Finds what a command may read. Its process cannot be observed, so its scripts are searched."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from typing import Any

from mrfast.context import KB
from mrfast.runtime.checkpoints import versions

_LARGEST_SCRIPT = 256 * KB


def files_in_command(program: Any, arguments: Any, folder: str) -> Iterator[str]:
    """Yields a command's program, and those of its words that name files, such as a script."""
    texts = map(os.fsdecode, arguments)
    words = dict.fromkeys(word for text in texts for word in (text, *text.split()))
    paths = [os.path.join(folder, word) for word in words]
    return filter(os.path.isfile, [shutil.which(os.fsdecode(program)) or "", *paths])


def files_in_script(script: str, folder: str) -> Iterator[str]:
    """Yields the files that a script names, from the command's folder or its own, and the Python
    modules beside it that it names."""
    home = os.path.dirname(script)
    for word in dict.fromkeys(re.findall(r"[\w.][\w./-]*|/[\w./-]+", _text_of(script))):
        module = os.path.join(home, word.lstrip(".").replace(".", "/"))
        beside = os.path.join(home, word.lstrip("/"))  # As in "$(dirname $0)/lib.sh".
        paths = os.path.join(folder, word), beside, f"{module}.py", f"{module}/__init__.py"
        yield from map(os.path.normpath, filter(os.path.isfile, paths))


def of_environment(script: str) -> str:
    """Returns a hash of the environment variables that a script names."""
    names = set(re.findall(r"\w{2,}", _text_of(script)))
    return versions.of_value(sorted(item for item in os.environ.items() if item[0] in names))


def expanded_variables(texts: Iterable[str]) -> set[str]:
    """Returns the names that a shell, or `expandvars`, would look up in these texts.

    >>> sorted(expanded_variables(["grep $DAY", "${HOME}/stop.txt"]))
    ['DAY', 'HOME']
    """
    return {name for text in texts for name in re.findall(r"\$\{?(\w+)", text)}


def _text_of(script: str) -> str:
    """Returns a file's text, or none if it is too large for a script, or is not text."""
    try:
        with open(script, "rb") as file:
            content = file.read(_LARGEST_SCRIPT + 1)
    except OSError:
        return ""
    return "" if len(content) > _LARGEST_SCRIPT or b"\0" in content else os.fsdecode(content)
