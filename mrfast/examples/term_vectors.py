"""Each host's commonest words, from lines that hold a page's URL and then its text."""

import heapq
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

import mrfast
from mrfast.examples.words import words

Term = tuple[str, int]


class TermVectors(mrfast.Job):
    """Counts each word for each host, and then keeps every host's `terms` commonest words."""

    terms: int = 10

    def steps(self) -> list[mrfast.Step]:
        return [
            mrfast.Step(mapper=self.occurrences, reducer=self.total),
            mrfast.Step(mapper=self.by_host, reducer=self.commonest, total_order=True),
        ]

    def occurrences(self, path: str, line: str) -> Iterator[tuple[tuple[str, str], int]]:
        if not line.strip():
            return
        url, *text = line.split(maxsplit=1)
        if not (host := urlsplit(url).hostname):
            raise mrfast.InputError(f"{path}: a line must start with a URL, not {url[:80]!r}")
        for word in words("".join(text)):
            yield (host, word), 1

    def total(self, key: object, counts: Iterable[int]) -> Iterator[tuple[object, int]]:
        yield key, sum(counts)

    def by_host(self, key: tuple[str, str], count: int) -> Iterator[tuple[str, Term]]:
        host, word = key
        yield host, (word, count)

    def commonest(self, host: str, terms: Iterable[Term]) -> Iterator[tuple[str, list[Term]]]:
        yield host, heapq.nsmallest(self.terms, terms, key=lambda term: (-term[1], term[0]))
