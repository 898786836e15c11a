"""Encodes records as lines of JSON."""

import dataclasses
import datetime
import enum
import json
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from mrfast.kernels.objects.keys import encode_key
from mrfast.kernels.objects.values import Values
from mrfast.kernels.text.json_text import as_json


def _simplify(value: Any) -> object:
    """Converts a value that `json` does not know into one that it does."""
    if isinstance(value, Values):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=encode_key)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_simplify)
to_json = partial(as_json, ENCODER.encode)
