"""Gives a mapper the records of SequenceFiles, as the text that Hadoop Streaming makes of them."""

import math
from collections.abc import Callable, Iterator
from ctypes import c_float
from decimal import Decimal
from functools import partial
from typing import Any

from mrfast.io.reading.records import Split
from mrfast.io.sequence_files import reader, writables
from mrfast.io.sequence_files.header import Header
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column


def read_rows(split: Split, as_text: bool) -> Iterator[Batch]:
    """Yields a split's keys and values, each as its Writable's `toString` gives it.

    Unless `as_text`, a Text or a BytesWritable keeps its bytes instead.
    """
    return reader.read_split(split, partial(_as_rows, as_text))


def java_float(number: float, is_single: bool = False) -> str:
    """Formats a number as Java's `Double.toString` or `Float.toString` does.

    >>> [java_float(n) for n in (100.0, 1e7, -0.00025, -math.inf)], java_float(2**-4, True)
    (['100.0', '1.0E7', '-2.5E-4', '-Infinity'], '0.0625')
    """
    if not math.isfinite(number):
        return repr(number).replace("nan", "NaN").replace("inf", "Infinity")
    text = _shortest_single(number) if is_single else repr(number)
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(float(text))
    mantissa, exponent = f"{Decimal(text).normalize():E}".split("E")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}"


def _shortest_single(number: float) -> str:
    """The fewest digits that read back as the same 32-bit float. Java gives at least two."""
    texts = (f"{number:.{digits}e}" for digits in range(1, 9))
    return next(text for text in texts if c_float(float(text)).value == number)


_TO_STRING: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(writables.INTEGERS, str),
    "FloatWritable": partial(java_float, is_single=True),
    "DoubleWritable": java_float,
    "BooleanWritable": lambda flag: "true" if flag else "false",
    "NullWritable": lambda _: "(null)",
    "BytesWritable": lambda content: content.hex(" "),
}


def _as_rows(as_text: bool, header: Header, batch: Batch) -> Iterator[Batch]:
    keys = _strings(batch.keys, header.key_class, as_text)
    yield Batch(keys, _strings(batch.values, header.value_class, as_text))


def _strings(rows: Column, java_class: str, as_text: bool) -> Column:
    name = reader.standard_class(java_class)
    if name in reader.STRINGS and not as_text:
        return writables.contents(rows, name)
    if name == "Text":
        return reader.strings(rows, name, "replace")
    if name not in _TO_STRING:
        raise ValueError(f"the text of a {name} depends on Java; read it with read_sequence_file")
    objects = writables.as_objects(rows, name, "replace")
    return Column(map(str.encode, map(_TO_STRING[name], objects)))
