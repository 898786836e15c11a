"""Requests, errors and bytes for each client of a web log: a Job that splits lines and loops."""

import mrfast
from benchmarks.idioms import spark_job, spark_save_pairs
from benchmarks.program_inputs import ACCESS_LOG

INPUTS = [ACCESS_LOG]
IN_TUPLEX = True


class ClientTraffic(mrfast.Job):
    def mapper(self, _, line):
        fields = line.split(" ")
        if len(fields) < 10:
            return
        status = int(fields[8])
        size = 0 if fields[9] == "-" else int(fields[9])
        yield fields[0], (1, 1 if status >= 400 else 0, size)

    def combiner(self, client, counts):
        yield client, self.add_up(counts)

    def reducer(self, client, counts):
        requests, errors, size = self.add_up(counts)
        yield client, f"{requests}\t{errors}\t{size // 1024}"

    def add_up(self, counts):
        total_requests = total_errors = total_size = 0
        for requests, errors, size in counts:
            total_requests += requests
            total_errors += errors
            total_size += size
        return total_requests, total_errors, total_size


def with_mrfast(run):
    ClientTraffic().apply(run.input).write_text(run.output)


def with_pyspark(run):
    spark_save_pairs(run, spark_job(run, ClientTraffic()))


SQL = """
SELECT client, count(*), count(*) FILTER (status >= 400), coalesce(sum(size), 0) // 1024
FROM requests GROUP BY client
"""
