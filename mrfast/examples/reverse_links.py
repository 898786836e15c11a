"""For each page, the pages that link to it."""

import mrfast
from mrfast.examples.links import Link


def reverse_links(links: mrfast.Dataset[Link]) -> mrfast.Dataset[tuple[str, list[str]]]:
    """Returns each target with the sorted, distinct pages that link to it."""
    backwards = links.map(lambda link: (link[1], link[0]))
    return backwards.group_by_key().map_values(lambda sources: sorted(set(sources)))
