KINDS: dict[type, int]
MATCH_KIND: int
SET_KIND: int
COUNTER: int
DEFAULT_OTHER: int
