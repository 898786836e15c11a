"""Measure the driver's peak memory while a cluster counts the words of very many splits.

python -m benchmarks.loopback python -m benchmarks.many_splits [SPLITS]
"""

import resource
import sys
import tempfile
from pathlib import Path

import mrfast
from benchmarks import loopback

WORDS = 1000
SPLIT_BYTES = 10_000


def main(splits: int = 100_000) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        loopback.cluster(2, object_store_memory=3 << 30) as cluster,
        mrfast.Engine(cluster=cluster.address),
    ):
        with (source := Path(folder, "words")).open("w") as file:
            file.writelines(f"{n % WORDS:<{SPLIT_BYTES - 1}}\n" for n in range(splits))
        words = mrfast.read_text(source, partitions=splits).flat_map(str.split)
        # Without a combiner, since a stage that has one joins its splits into a few tasks.
        counts = words.map(lambda word: (word, 1)).group_by_key().map_values(len).collect()
    if sum(count for _, count in counts) != splits:
        sys.exit("wrong result")
    print(mrfast.last_report())
    print(f"driver's peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
