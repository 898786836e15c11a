"""A JSON profile of each user from their JSON events, made by merging dicts."""

import json

import mrfast
from benchmarks.answers import unordered_json
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import EVENTS

INPUTS = [EVENTS]
ANSWER = unordered_json


def to_profile(line):
    try:
        event = json.loads(line)
    except ValueError:
        return []
    if not event.get("user"):
        return []
    profile = {
        "events": 1,
        "first_seen": event["time"],
        "last_seen": event["time"],
        "cents": sum(item["quantity"] * item["cents"] for item in event.get("items", [])),
        "countries": {event["country"]},
    }
    return [(event["user"], profile)]


def merge_profiles(a, b):
    return {
        "events": a["events"] + b["events"],
        "first_seen": min(a["first_seen"], b["first_seen"]),
        "last_seen": max(a["last_seen"], b["last_seen"]),
        "cents": a["cents"] + b["cents"],
        "countries": a["countries"].union(b["countries"]),
    }


def to_json(pair):
    user, profile = pair
    return json.dumps({"user": user, **profile, "countries": sorted(profile["countries"])})


def with_mrfast(run):
    profiles = mrfast.read_text(run.input).flat_map(to_profile).reduce_by_key(merge_profiles)
    profiles.map(to_json).write_text(run.output)


def with_pyspark(run):
    profiles = spark_lines_by_core(run).flatMap(to_profile).reduceByKey(merge_profiles)
    profiles.map(to_json).saveAsTextFile(run.output)


SQL = """
SELECT to_json({'user': "user", 'events': count(*), 'first_seen': min(time), 'last_seen': max(time),
                'cents': coalesce(sum(cents), 0)::BIGINT,
                'countries': list_sort(list_distinct(list(country)))})
FROM (SELECT "user", time, country,
             list_sum([item.quantity * item.cents FOR item IN items]) AS cents
      FROM events WHERE "user" IS NOT NULL)
GROUP BY "user"
"""
