"""What the compiler knows of Python's builtins and standard library: a rule for each function.

Importing a module here registers its rules.
"""

from mrfast.compiler.library import (
    builtin_functions,
    classes,
    engine,
    methods,
    operators,
    standard,
    urls,
)
from mrfast.compiler.library.methods import METHOD_NAMES, call_method
from mrfast.compiler.library.rules import rule_for

__all__ = [
    "METHOD_NAMES",
    "builtin_functions",
    "call_method",
    "classes",
    "engine",
    "methods",
    "operators",
    "rule_for",
    "standard",
    "urls",
]
