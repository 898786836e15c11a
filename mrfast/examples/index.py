"""An inverted index: for each word, the documents that hold it."""

from collections.abc import Iterable, Iterator

import mrfast
from mrfast.examples.words import words


class Index(mrfast.Job):
    """Maps each word to the sorted paths of the files that hold it."""

    total_order = True

    def mapper_init(self) -> None:
        self.document: str | None = None
        self.seen: set[str] = set()

    def mapper(self, document: str, line: str) -> Iterator[tuple[str, str]]:
        # A document's lines come together, so most repeats need never reach the shuffle.
        if document != self.document or len(self.seen) > 100_000:
            self.document, self.seen = document, set()
        for word in words(line):
            if word not in self.seen:
                self.seen.add(word)
                yield word, document

    def reducer(self, word: str, documents: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        yield word, sorted(set(documents))
