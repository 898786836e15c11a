from collections.abc import Callable
from typing import Any

def as_json(encode_other: Callable[[Any], str], value: object) -> str: ...
