"""The table from sqlglot's node classes to functions that build Frame expressions.

A rule's parameters are named after the parts of its node, which it gets already translated.
A node that has any other part is refused. A parameter called `rules` gets the dialect's.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sqlglot import exp

from mrfast.frames.expressions.tree import Expr

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])


class FunctionRule(NamedTuple):
    build: Callable[..., Expr]
    signature: inspect.Signature


RULES: dict[type[exp.Expr] | str, FunctionRule] = {}
"""A function that sqlglot has no class for goes by its name."""


def rule(*kinds: type[exp.Expr] | str) -> Callable[[RuleFunction], RuleFunction]:
    def register(build: RuleFunction) -> RuleFunction:
        RULES.update(dict.fromkeys(kinds, FunctionRule(build, inspect.signature(build))))
        return build

    return register
