"""The common case of the pickle protocol, for the value codec: named tuples, dataclasses and such.

Starting a pickler costs several times more than taking one small object apart.
"""

from cpython.object cimport Py_TPFLAGS_HEAPTYPE

import copyreg
import sys
from functools import lru_cache
from importlib import import_module

from cloudpickle import Pickler

from mrfast.shipping import class_numbered, class_token

cdef object NEW_OBJECT = copyreg.__newobj__
cdef object REGISTERED = copyreg.dispatch_table
cdef frozenset SPECIAL = frozenset(Pickler.dispatch_table)
# A base that is written in C has a `__new__` of its own.
cdef frozenset PICKLE_HOOKS = frozenset(
    """__new__ __slots__ __reduce__ __reduce_ex__ __getstate__ __setstate__ __getnewargs__
    __getnewargs_ex__ __getattr__ __getattribute__""".split()
)


@lru_cache(maxsize=256)
def pickles_as_fields(kind):
    """Whether pickle takes an instance apart into its class and its `__dict__`, and no more."""
    names = (name for base in kind.__mro__ if base is not object for name in vars(base))
    is_plain = kind.__dictoffset__ != 0 and PICKLE_HOOKS.isdisjoint(names)
    return is_plain and kind.__flags__ & Py_TPFLAGS_HEAPTYPE != 0 and kind not in REGISTERED


cdef tuple recipe_for(object instance):
    """What `rebuild` takes, or None if the instance needs more of pickle than that."""
    kind = type(instance)
    if kind in SPECIAL or kind in REGISTERED:
        return None
    if pickles_as_fields(kind):
        return None, (kind,), instance.__dict__ or None
    try:
        reduced = instance.__reduce_ex__(4)
    except Exception:
        return None  # Pickle will meet the same error, and report it.
    if type(reduced) is not tuple or len(<tuple>reduced) < 2 or type(reduced[1]) is not tuple:
        return None
    for extra in (<tuple>reduced)[3:]:
        if extra is not None:
            return None
    state = reduced[2] if len(<tuple>reduced) > 2 else None
    is_known = state is None or type(state) is dict or has_slots(state)
    if not is_known and not hasattr(kind, "__setstate__"):
        return None
    return None if reduced[0] is NEW_OBJECT else reduced[0], reduced[1], state


cdef inline bint has_slots(object state) except -1:
    """Whether it is the state of an instance with `__slots__`: its `__dict__`, and its slots."""
    return type(state) is tuple and len(state) == 2 and type(state[1]) is dict


cdef object rebuild(object make, tuple arguments, object state):
    instance = arguments[0].__new__(*arguments) if make is None else make(*arguments)
    if state is None:
        return instance
    if (set_state := getattr(instance, "__setstate__", None)) is not None:
        set_state(state)
        return instance
    if has_slots(state):
        state, slots = state
        for name, value in (<dict>slots).items():
            setattr(instance, name, value)
    if state:
        instance.__dict__.update(state)
    return instance


cdef object reference_to(object named):
    """A token or a name by which every process finds the class or function, if there is one."""
    if isinstance(named, type) and (token := class_token(named)):
        return token
    module, name = getattr(named, "__module__", None), named.__qualname__
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not named:
        return None
    # cloudpickle sends the contents of a module by value if workers could not import it.
    return f"{module} {name}" if getattr(sys.modules[module], "__spec__", None) else None


cdef object resolve(object reference):
    if type(reference) is int:
        return class_numbered(reference)
    module, _, name = (<str>reference).partition(" ")
    return getattr(sys.modules.get(module) or import_module(module), name)
