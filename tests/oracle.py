"""MapReduce in one process and plain Python: what the engine's results are held to."""


def group(pairs):
    """Each key with its values, in input order. A group keeps its first key."""
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def map_reduce(pairs, mapper, reducer=None):
    """The result of a job with one reducer partition, or of a map-only job."""
    mapped = [output for key, value in pairs for output in mapper(key, value)]
    if reducer is None:
        return mapped
    groups = group(mapped)
    return [output for key in sorted(groups) for output in reducer(key, groups[key])]


def join(left, right, how="inner"):
    """A result has its left pair's key, if it has a left pair."""
    lefts, rights = group(left), group(right)
    no_right = [None] if how in ("left", "outer") else []
    joined = [(key, (ours, theirs)) for key, ours in left for theirs in rights.get(key, no_right)]
    if how in ("right", "outer"):
        joined += [(key, (None, theirs)) for key, theirs in right if key not in lefts]
    return joined
