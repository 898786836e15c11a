"""Rewrites dates and times from a strptime format into ISO 8601."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

_DIRECTIVE = re.compile(r"(%.?)", re.DOTALL)
_DATE_DIRECTIVES = "aAbBCdDeFhjmuwxyY%"
_TIME_DIRECTIVES = "cfHIMprRSTXzZ"

# pyarrow's strptime knows no fractions and drops zones, so these are cut out of the text first.
_CUT_OUT = {
    "%f": r"(?P<fraction>\d+)",
    "%z": r"(?P<zone>Z|[-+]\d\d(?::?\d\d)?)",
    "%Z": r"(?P<zone>Z|UTC|GMT)",
}
_DIGITS = {"%Y": r"\d{4}", **{f"%{letter}": r"\d\d?" for letter in "ymdHIMS"}}


@dataclass(frozen=True)
class DateFormat:
    """A format as `datetime.strptime` takes it, such as "%d/%m/%Y %H:%M:%S.%f%z"."""

    format: str

    def __post_init__(self) -> None:
        directives = _DIRECTIVE.findall(self.format)
        for directive in directives:
            if len(directive) < 2 or directive[1] not in _DATE_DIRECTIVES + _TIME_DIRECTIVES:
                raise ValueError(f"date_format cannot have {directive!r}")
        if not directives:
            raise ValueError(f"date_format must be like '%d/%m/%Y', not {self.format!r}")
        if directives.count("%f") > 1 or directives.count("%z") + directives.count("%Z") > 1:
            raise ValueError("date_format can have only one %f, and only one of %z and %Z")

    def in_iso(self, text: pa.Array) -> pa.Array:
        """Rewrites the values that are in the format, and leaves the others as they are."""
        parts = _DIRECTIVE.split(self.format)
        format = "".join(part for part in parts if part not in _CUT_OUT)
        rest, endings = (text, []) if format == self.format else _cut_out(text, parts)
        moments = pc.strptime(rest, format, "s", error_is_null=True)
        # strptime takes 31 February for a day in March, so the result is written back to compare.
        exact = pc.equal(_loosely(pc.strftime(moments, format)), _loosely(rest))
        if not any(directive[1] in _TIME_DIRECTIVES for directive in parts[1::2]):
            moments = moments.cast(pa.date32())
        iso = _joined([moments.cast(pa.string()), *endings])
        return pc.coalesce(pc.if_else(exact, iso, text), text)


def _cut_out(text: pa.Array, parts: list[str]) -> tuple[pa.Array, list[pa.Array]]:
    """The text without its fraction and its zone, and those as ISO 8601 writes them."""
    pattern = "^(?P<rest>"
    for index, part in enumerate(parts):
        if part in _CUT_OUT:
            pattern += f"){_CUT_OUT[part]}(?P<rest{index}>"
        else:
            pattern += _DIGITS.get(part, ".+?") if index % 2 else rf"\Q{part}\E"
    matches = pc.extract_regex(text, pattern + ")$")
    groups = dict(zip((field.name for field in matches.type), matches.flatten(), strict=True))
    endings = []
    if "fraction" in groups:
        endings.append(pc.utf8_replace_slice(groups.pop("fraction"), 0, 0, "."))
    if "zone" in groups:
        endings.append(pc.replace_substring_regex(groups.pop("zone"), "UTC|GMT", "Z"))
    return _joined(list(groups.values())), endings


def _joined(pieces: list[pa.Array]) -> pa.Array:
    nothing = pc.utf8_slice_codeunits(pieces[0], 0, 0)  # A scalar would import pandas.
    return pc.binary_join_element_wise(*pieces, nothing)


def _loosely(text: pa.Array) -> pa.Array:
    """Normalizes text for comparison: lower case, no leading zeros and no repeated spaces."""
    single = pc.replace_substring_regex(pc.ascii_lower(text), " +", " ")
    return pc.replace_substring_regex(pc.ascii_trim_whitespace(single), r"(^|\D)0(\d)\b", r"\1\2")
