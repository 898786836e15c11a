"""The common case of the pickle protocol, for the value codec: named tuples, dataclasses and such.

Starting a pickler costs several times more than taking one small object apart.
"""

import copyreg
import sys
from importlib import import_module

from cloudpickle import Pickler

from mrfast.shipping import class_numbered, class_token

cdef object NEW_OBJECT = copyreg.__newobj__
cdef object REGISTERED = copyreg.dispatch_table
cdef frozenset SPECIAL = frozenset(Pickler.dispatch_table)


cdef tuple recipe_for(object instance):
    """What `rebuild` takes, or None if the instance needs more of pickle than that."""
    kind = type(instance)
    if kind in SPECIAL or kind in REGISTERED:
        return None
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
    if state is not None and type(state) is not dict and not hasattr(kind, "__setstate__"):
        return None
    return None if reduced[0] is NEW_OBJECT else reduced[0], reduced[1], state


cdef object rebuild(object make, tuple arguments, object state):
    instance = arguments[0].__new__(*arguments) if make is None else make(*arguments)
    if state is not None:
        if (set_state := getattr(instance, "__setstate__", None)) is not None:
            set_state(state)
        else:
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
