"""The words of a text, for the programs that search it."""

import unicodedata


class _SpaceForPunctuation(dict[int, str]):
    def __missing__(self, code: int) -> str:
        # A pattern's \w leaves out marks, and so would cut Hindi or Thai words at their vowels.
        in_word = unicodedata.category(chr(code))[0] in "LMN"
        return self.setdefault(code, chr(code) if in_word else " ")


_TABLE = _SpaceForPunctuation()


def words(text: str) -> list[str]:
    """Runs of letters and digits, in lower case.

    >>> words("“Déjà vu,” he said—_twice_.")
    ['déjà', 'vu', 'he', 'said', 'twice']
    """
    return unicodedata.normalize("NFC", text.lower()).translate(_TABLE).split()
