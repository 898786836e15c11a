"""The table of rules that translate SQL's functions and operators into Frame expressions.

To add a function, write a rule for the class of node that sqlglot parses it into:

    @rule(exp.Sqrt)
    def _square_root(this: Expr) -> Expr: ...

A rule's parameters are named after the node's parts (its `args`), and get them already translated:
an expression as an Expr, a keyword or a name as a str, and a flag as it is. A node with any other
part is refused, unless the rule is registered as `ignoring` it. A parameter called `rules` gets the
DialectRules.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from sqlglot import exp

from mrfast.frames.expressions.tree import Expr

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])


class FunctionRule(NamedTuple):
    """A function that builds an expression, its parameters, and the parts that it ignores."""

    build: Callable[..., Expr]
    signature: inspect.Signature
    ignoring: Sequence[str]


RULES: dict[type[exp.Expr] | str, FunctionRule] = {}
"""A function that sqlglot has no class for is listed by name, and its arguments are positional."""

HIVE_PREFIX = "hive."
"""Starts the name of a rule that takes over a function from sqlglot, in Hive and Spark only."""


def rule(
    kind: type[exp.Expr] | str, *bound: object, ignoring: Sequence[str] = ()
) -> Callable[[RuleFunction], RuleFunction]:
    """Registers a rule. `bound` are its first arguments, so that it can serve several functions."""

    def register(function: RuleFunction) -> RuleFunction:
        build = partial(function, *bound)
        RULES[kind] = FunctionRule(build, inspect.signature(build), ignoring)
        return function

    return register
