"""Splits text into words, for the index and the term vectors."""

import unicodedata


class _SpaceForPunctuation(dict[int, str]):
    """A table for `str.translate` that turns all but letters, marks and digits into spaces."""

    def __missing__(self, code: int) -> str:
        # A pattern's \w leaves out marks, and so would cut Hindi or Thai words at their vowels.
        in_word = unicodedata.category(chr(code))[0] in "LMN"
        return self.setdefault(code, chr(code) if in_word else " ")


_TABLE = _SpaceForPunctuation()


def words(text: str) -> list[str]:
    """Returns the runs of letters and digits, in lower case.

    >>> words("“Déjà vu,” he said—_twice_.")
    ['déjà', 'vu', 'he', 'said', 'twice']
    """
    return unicodedata.normalize("NFC", text.lower()).translate(_TABLE).split()
