"""The classic count of hits for each URL, with the web log parsed by a regular expression."""

import re
from operator import add

import mrfast
from benchmarks.idioms import spark_lines_by_core, spark_save_pairs
from benchmarks.program_inputs import ACCESS_LOG

INPUTS = [ACCESS_LOG]
IN_TUPLEX = True

LOG_PATTERN = re.compile(r'^(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)')


def parse_line(line):
    match = LOG_PATTERN.match(line)
    if match is None:
        return None
    return {
        "host": match.group(1),
        "time": match.group(3),
        "method": match.group(4),
        "url": match.group(5),
        "status": int(match.group(6)),
    }


def is_page_view(request):
    if request is None or request["method"] != "GET" or request["status"] != 200:
        return False
    return not request["url"].endswith((".css", ".js", ".png"))


def page_and_one(request):
    return request["url"].split("?")[0], 1


def with_mrfast(run):
    views = mrfast.read_text(run.input).map(parse_line).filter(is_page_view)
    views.map(page_and_one).reduce_by_key(add).write_text(run.output)


def with_pyspark(run):
    views = spark_lines_by_core(run).map(parse_line).filter(is_page_view)
    spark_save_pairs(run, views.map(page_and_one).reduceByKey(add))


SQL = """
SELECT split_part(url, '?', 1) AS page, count(*)
FROM (SELECT split_part(request, ' ', 2) AS url FROM requests
      WHERE status = 200 AND starts_with(request, 'GET '))
WHERE NOT (ends_with(url, '.css') OR ends_with(url, '.js') OR ends_with(url, '.png'))
GROUP BY page
"""
