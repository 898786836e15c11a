"""The three pages most often reached from each referrer in a web log: a Job of two steps."""

import heapq
from urllib.parse import urlparse

import mrfast
from benchmarks.idioms import spark_job, spark_save_pairs
from benchmarks.program_inputs import ACCESS_LOG

INPUTS = [ACCESS_LOG]
WRITTEN_AFTER_TUNING = True


class NextPages(mrfast.Job):
    top = 3

    def steps(self):
        return [
            mrfast.Step(
                mapper=self.mapper_get_links,
                combiner=self.combiner_count_links,
                reducer=self.reducer_count_links,
            ),
            mrfast.Step(reducer=self.reducer_find_top),
        ]

    def mapper_get_links(self, _, line):
        parts = line.split('"')
        if len(parts) < 6 or parts[3] == "-":
            return
        method, url, _protocol = parts[1].split()
        if method == "GET":
            yield (parts[3], url.partition("?")[0]), 1

    def combiner_count_links(self, link, counts):
        yield link, sum(counts)

    def reducer_count_links(self, link, counts):
        referrer, page = link
        yield referrer, (sum(counts), page)

    def reducer_find_top(self, referrer, pages):
        source = urlparse(referrer).path
        for rank, (count, page) in enumerate(heapq.nlargest(self.top, pages), start=1):
            yield source, f"{rank}\t{page}\t{count}"


def with_mrfast(run):
    NextPages().apply(run.input).write_text(run.output)


def with_pyspark(run):
    spark_save_pairs(run, spark_job(run, NextPages()))


SQL = """
SELECT regexp_extract(referrer, '//[^/]*([^?]*)', 1),
       row_number() OVER (PARTITION BY referrer ORDER BY hits DESC, page DESC) AS rank, page, hits
FROM (SELECT referrer, split_part(split_part(request, ' ', 2), '?', 1) AS page, count(*) AS hits
      FROM requests WHERE referrer IS NOT NULL AND starts_with(request, 'GET ')
      GROUP BY referrer, page)
QUALIFY rank <= 3
"""
