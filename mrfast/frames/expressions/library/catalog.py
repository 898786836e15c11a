"""Lists this folder's functions under the names that they have as methods of an expression."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mrfast.frames.expressions.library import hashes, java_times, nested, strings

_UNDER_THEIR_OWN_NAMES: tuple[Callable[..., Any], ...] = (
    *(strings.substring, strings.instr, strings.substring_index, strings.split_part),
    *(strings.translate, strings.get_json_object, strings.parse_url, hashes.sha2),
    *(java_times.date_format, java_times.to_timestamp, java_times.to_date),
    *(java_times.unix_timestamp, java_times.from_unixtime),
    *(java_times.from_utc_timestamp, java_times.to_utc_timestamp),
    *(nested.make_list, nested.make_map, nested.map_entries, nested.with_positions),
    *(nested.array_contains, nested.array_join, nested.sort_array),
)

METHODS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in _UNDER_THEIR_OWN_NAMES},
    **{name: partial(hashes.digest, name) for name in ("md5", "sha1")},
    "hash": hashes.hash_code,
    "map_keys": partial(nested.map_part, 0),
    "map_values": partial(nested.map_part, 1),
}

INTERNAL: dict[str, Callable[..., Any]] = {
    "item": nested.item,
    "json_member": strings.json_member,
    "text_slice": strings.text_slice,
}

NEVER_FAIL = {
    *("substring", "instr", "substring_index", "translate", "get_json_object", "parse_url"),
    *("to_date", "unix_timestamp", "from_unixtime", "item"),
}
