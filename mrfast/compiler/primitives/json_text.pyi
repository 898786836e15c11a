from enum import IntEnum

class Option(IntEnum):
    ENSURE_ASCII = 1
    COMPACT = 2
