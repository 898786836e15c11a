"""PageRank: the share of time that a random surfer spends on each page. The ranks add up to 1."""

from collections.abc import Iterator
from functools import partial
from operator import add

import mrfast
from mrfast.examples.links import Link

PageRank = tuple[str, float]


def pagerank(
    links: mrfast.Dataset[Link], rounds: int = 20, damping: float = 0.85
) -> mrfast.Dataset[PageRank]:
    """Returns each page with its rank after `rounds` iterations."""
    if not 0 <= damping <= 1:
        raise ValueError(f"the damping must be from 0 to 1, not {damping}")
    # Pages that are only linked to are in the graph too, with no targets.
    linked_to = links.values().frequencies()
    graph = links.cogroup(linked_to).map_values(lambda sides: sorted(set(sides[0]))).cache()
    pages = graph.count() or 1
    ranks = graph.map_values(lambda _: 1 / pages)
    earlier = None
    for _ in range(rounds):
        received = graph.join(ranks).flat_map(shares).reduce_by_key(add).cache()
        # The rank that follows no link (random jumps and dead ends) is spread over all pages.
        jump = (1 - damping * received.values().sum()) / pages
        ranks = received.map_values(partial(damped, damping, jump))
        if earlier is not None:
            earlier.uncache()
        earlier = received
    graph.uncache()
    return ranks


def shares(joined: tuple[str, tuple[list[str], float]]) -> Iterator[PageRank]:
    """Divides a page's rank equally among the pages that it links to."""
    page, (targets, rank) = joined
    yield page, 0.0  # Keeps a page that nothing links to.
    for target in targets:
        yield target, rank / len(targets)


def damped(damping: float, jump: float, received: float) -> float:
    """Returns a page's new rank, given the rank that it received through links."""
    return jump + damping * received
