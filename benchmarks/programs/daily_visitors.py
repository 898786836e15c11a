"""Distinct visitors for each day and kind of device in a web log, gathered in sets."""

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import ACCESS_LOG

INPUTS = [ACCESS_LOG]

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
ROBOTS = ["bot", "spider", "curl", "wget"]


def get_agent(line):
    return line.rsplit('"', 2)[1].lower()


def is_human(line):
    if not line.endswith('"'):
        return False
    agent = get_agent(line)
    return not any(robot in agent for robot in ROBOTS)


def to_visit(line):
    ip, rest = line.split(" ", 1)
    start = rest.index("[") + 1
    day, month, year = rest[start : start + 11].split("/")
    date = f"{year}-{MONTHS.index(month) + 1:02}-{day}"
    device = "mobile" if "mobile" in get_agent(line) else "desktop"
    return (date, device), ip


def add_visitor(visitors, ip):
    visitors.add(ip)
    return visitors


def to_line(row):
    return "\t".join(str(field) for field in (*row[0], row[1]))


def with_mrfast(run):
    visits = mrfast.read_text(run.input).filter(is_human).map(to_visit)
    visitors = visits.aggregate_by_key(set(), add_visitor, lambda a, b: a | b)
    visitors.map_values(len).map(to_line).write_text(run.output)


def with_pyspark(run):
    visits = spark_lines_by_core(run).filter(is_human).map(to_visit)
    visitors = visits.aggregateByKey(set(), add_visitor, lambda a, b: a | b)
    visitors.mapValues(len).map(to_line).saveAsTextFile(run.output)


SQL = f"""
SELECT strptime(day, '%d/%b/%Y')::DATE, device, visitors
FROM (SELECT day, if(contains(browser, 'mobile'), 'mobile', 'desktop') AS device,
             count(DISTINCT client) AS visitors
      FROM (SELECT time[2:12] AS day, lower(agent) AS browser, client FROM requests)
      WHERE NOT ({" OR ".join(f"contains(browser, '{robot}')" for robot in ROBOTS)})
      GROUP BY day, device)
"""
