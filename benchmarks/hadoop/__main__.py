"""Race mrfast against Hadoop on one HDFS, check both results, and print a small table.

It needs Linux, a JDK 17, Maven, 8 GB of memory and 5 GB of disk, and takes a few minutes.
"""

import sys

from benchmarks import loopback, suites
from benchmarks.__main__ import argument_parser, measure
from benchmarks.hadoop import jars
from benchmarks.harness.case import Unavailable
from benchmarks.harness.results import CaseResult
from benchmarks.harness.tables import table

JOBS = {"hdfs-wordcount": "word count", "hdfs-sort": "sort", "hdfs-streaming": "Python Streaming"}


def row(job: str, result: CaseResult) -> list[str]:
    times = []
    for name in ("hadoop", "mrfast-cli"):
        outcome, seconds = result.outcomes.get(name), result.median(name)
        excuse = (outcome and (outcome.failed or outcome.skipped)) or "not run"
        times.append(f"{seconds:.2f} s" if seconds else excuse)
    lead = result.lead("mrfast-cli", ["hadoop"])
    return [job, *times, f"{lead.ratio:.1f}x" if lead else ""]


def main() -> int:
    parser = argument_parser()
    parser.prog, parser.description = "python -m benchmarks.hadoop", __doc__
    arguments = parser.parse_args()
    if not loopback.is_isolated():
        try:
            jars.folder()
        except Unavailable as reason:
            sys.exit(str(reason))
        return loopback.main([sys.executable, "-m", "benchmarks.hadoop", *sys.argv[1:]])
    results = measure(suites.select(arguments.names or list(JOBS), arguments.only), arguments)
    rows = [row(JOBS.get(name, name), result) for name, result in results.items()]
    print("\n" + table(["job", "Hadoop", "mrfast", "speedup"], rows))
    return any(not cells[-1] for cells in rows)


if __name__ == "__main__":
    sys.exit(main())
