"""Cut each user's JSON events into sessions: a Job whose reducer sorts and loops."""

import json

import mrfast
from benchmarks.idioms import spark_job, spark_save_pairs
from benchmarks.program_inputs import EVENTS

INPUTS = [EVENTS]


class UserSessions(mrfast.Job):
    timeout = 30 * 60

    def mapper(self, _, line):
        try:
            event = json.loads(line)
        except ValueError:
            return
        if event["user"] is not None:
            yield event["user"], event["time"]

    def reducer(self, user, times):
        times = sorted(times)
        sessions = 1
        seconds_active = 0
        for i in range(1, len(times)):
            gap = times[i] - times[i - 1]
            if gap > self.timeout:
                sessions += 1
            else:
                seconds_active += gap
        yield user, f"{len(times)}\t{sessions}\t{seconds_active}"


def with_mrfast(run):
    UserSessions().apply(run.input).write_text(run.output)


def with_pyspark(run):
    spark_save_pairs(run, spark_job(run, UserSessions()))


SQL = """
SELECT "user", count(*), 1 + count(*) FILTER (gap > 1800),
       coalesce(sum(gap) FILTER (gap <= 1800), 0)
FROM (SELECT "user", time - lag(time) OVER (PARTITION BY "user" ORDER BY time) AS gap
      FROM events WHERE "user" IS NOT NULL)
GROUP BY "user"
"""
