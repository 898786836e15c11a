"""Where a function or a class comes from: the engine, a library, or the user."""

import sys
from types import BuiltinFunctionType, FunctionType, ModuleType

from mrfast.installation import is_engine_module, is_library

_PUBLIC_MODULES = {
    "_collections": "collections",
    "_csv": "csv",
    "_datetime": "datetime",
    "_functools": "functools",
    "_io": "io",
    "_operator": "operator",
    "posixpath": "os.path",
}


def qualified_name(function: object) -> str | None:
    """The name under which a function or class was defined. A wrapper cannot borrow it."""
    if isinstance(function, FunctionType):
        module, name = module_of(function), function.__code__.co_qualname
    elif isinstance(function, type):
        module, name = function.__module__, function.__qualname__
        if getattr(sys.modules.get(module), name, None) is not function:
            return None
    elif isinstance(function, BuiltinFunctionType):
        owner = function.__self__
        if isinstance(owner, type):
            return f"{qualified_name(owner)}.{function.__name__}"
        if owner is not None and not isinstance(owner, ModuleType):
            return None
        module, name = function.__module__ or "builtins", function.__qualname__
    elif function is getattr(sys.modules.get("urllib.parse"), "urlsplit", sys):
        return "urllib.parse.urlsplit"  # It is inside a cache.
    elif type(function).__name__ == "cython_function_or_method":
        module, name = function.__module__, getattr(function, "__qualname__", "")
    else:
        return None
    return name if module == "builtins" else f"{_PUBLIC_MODULES.get(module, module)}.{name}"


def is_ours(thing: object) -> bool:
    """Whether a function, a class or an instance is part of the engine."""
    return is_engine_module(module_of(thing))


def module_of(thing: object) -> str:
    """For a function, that of its globals, since `functools.wraps` changes its `__module__`."""
    if isinstance(thing, FunctionType):
        return str(thing.__globals__.get("__name__"))
    return str(getattr(thing, "__module__", ""))


def is_installed(definition: FunctionType | type) -> bool:
    """Whether a function or a class comes from Python or from a package, and not from the user."""
    if is_ours(definition):
        return True
    if isinstance(definition, type):
        file = getattr(sys.modules.get(definition.__module__), "__file__", None) or "<frozen"
        return definition.__module__ != "__main__" and is_library(file)
    return is_library(definition.__code__.co_filename)
