"""`urlsplit` and `urlparse`. A pattern splits the usual URLs, and Python itself any other."""

import re
from collections.abc import Callable
from typing import Any

from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import Partial, Symbol
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library import prelude
from mrfast.compiler.library.rules import rule
from mrfast.compiler.machine.classes import admit_named_tuple

# Only visible ASCII. There is no ";", which urlparse splits at, and no ":" unless after a scheme.
_USUAL_URL = re.compile(
    r"""(?: (https?) :// ([-.:@\w]*) (?=[/?\#]|\Z) | (?!//) (?=[^:]*\Z) )
    ([^\0-\ ?\#;\x7f-\U0010ffff]*) (?: \? ([!"$-~]*) )? (?: \# ([!-~]*) )?""",
    re.ASCII | re.VERBOSE,
)


@rule("urllib.parse.urlsplit", "urllib.parse.urlparse")
def _split_url(builder: Builder, function: Any, url: Symbol, /) -> Symbol:
    kind = type(function(""))
    if (tag := admit_named_tuple(kind)) is None:
        raise builder.refuse("uses too many classes")
    builder.classes[kind] = tag
    in_python = Partial(Constant(prelude.in_python), [Constant(function)])
    return builder.apply(_parts, url, Constant(tag), Constant("params" in kind._fields), in_python)


def _parts(url: Any, tag: int, has_params: bool, in_python: Callable[[Any], Any]) -> Any:
    """It is compiled, and never run."""
    if type(url) is not str or not (found := _USUAL_URL.fullmatch(url)):
        return in_python(url)
    scheme, host, path, query, fragment = found.groups("")
    if has_params:
        return prelude.primitive("named_tuple", (scheme, host, path, "", query, fragment), tag)
    return prelude.primitive("named_tuple", (scheme, host, path, query, fragment), tag)
