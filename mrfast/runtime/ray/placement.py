"""Chooses a node for each task: the one that holds its input, unless that leaves another idle."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator

from mrfast.runtime.ray.objects import Feed
from mrfast.runtime.tasks import Attempt

# With less than this share of its input on one node, a task loses little by running on another.
_ANCHORING_SHARE = 0.75


class Queues:
    """The attempts that wait for a CPU.

    One that reads blocks *prefers* the node that holds the most of them. If that is nearly all of a
    large input, it is *anchored* there, and another node takes it only after idling for a while.
    """

    def __init__(self) -> None:
        self._anywhere: deque[Attempt] = deque()
        self._preferring: defaultdict[str, deque[Attempt]] = defaultdict(deque)
        self._anchored: defaultdict[str, deque[Attempt]] = defaultdict(deque)
        self._retries: deque[tuple[Attempt, Counter[str]]] = deque()

    def __bool__(self) -> bool:
        return self.has_fresh() or bool(self._retries)

    def has_fresh(self) -> bool:
        """Whether an attempt is waiting that any idle node may get."""
        return any(self._all())

    def add(self, attempt: Attempt, feed: Feed, least_to_anchor: int) -> None:
        """Queues an attempt according to where its input lies."""
        held = Counter[str]()
        for shards in feed.values():
            for shard in shards:
                held[shard.node] += shard.size
        if not held:
            queue = self._anywhere
        else:
            ((home, nbytes),) = held.most_common(1)
            anchors = nbytes >= max(least_to_anchor, _ANCHORING_SHARE * held.total())
            queue = (self._anchored if anchors else self._preferring)[home]
        # A task that has been started before goes first, as others may be waiting for its block.
        (queue.appendleft if attempt.number else queue.append)(attempt)

    def add_retry(self, attempt: Attempt, failed_on: Iterable[str]) -> None:
        """Adds an attempt at a task that has failed on these nodes."""
        self._retries.append((attempt, Counter(failed_on)))

    def take_retry(self, node: str, nodes: Collection[str]) -> Attempt | None:
        """Removes a retry whose task has failed no more often on this node than on any other."""
        for index, (attempt, failures) in enumerate(self._retries):
            if all(failures[node] <= failures[other] for other in nodes):
                del self._retries[index]
                return attempt
        return None

    def take(self, node: str) -> Attempt | None:
        """Removes an attempt that is meant for this node, or else one that can run anywhere."""
        queues = self._anchored[node], self._preferring[node], self._anywhere
        return next((queue.popleft() for queue in queues if queue), None)

    def steal(self, even_anchored: bool) -> Attempt | None:
        """Removes the last attempt of the node with the longest queue."""
        for queues in (self._preferring, self._anchored)[: 1 + even_anchored]:
            if longest := max(queues.values(), key=len, default=None):
                return longest.pop()
        return None

    def abandon(self, nodes: Collection[str]) -> None:
        """Lets the attempts that wait for these nodes run anywhere."""
        for queues in (self._preferring, self._anchored):
            for node in queues.keys() & nodes:
                self._anywhere.extendleft(queues.pop(node))

    def drain(self) -> Iterator[Attempt]:
        """Removes and yields every attempt."""
        while self._retries:
            yield self._retries.popleft()[0]
        for queue in self._all():
            while queue:
                yield queue.popleft()

    def _all(self) -> list[deque[Attempt]]:
        return [self._anywhere, *self._preferring.values(), *self._anchored.values()]
