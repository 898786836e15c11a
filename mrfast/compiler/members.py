"""Looks up what a class holds, without running any of its code."""


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"

    def __bool__(self) -> bool:
        return False


MISSING = _Missing()
"""Stands for what is not there, where None would be a value."""


def class_attribute(kind: type, name: str) -> object:
    """What the class or one of its bases holds, before any binding to an instance."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
