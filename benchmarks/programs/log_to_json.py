"""Turn a web log into JSON lines for a warehouse, in small steps that each add to a dict."""

import json
import os
from datetime import datetime

import mrfast
from benchmarks.answers import unordered_json
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import ACCESS_LOG

INPUTS = [ACCESS_LOG]
ANSWER = unordered_json

STATIC_FILES = {".css", ".ico", ".jpg", ".js", ".png"}
BROWSERS = {"Firefox": "firefox", "Chrome": "chrome", "iPhone": "safari"}


def is_complete(line):
    return line.count('"') == 6


def to_record(line):
    prefix, request, response, referrer, _, agent, _ = line.split('"')
    method, url, _ = request.split()
    status, size = response.split()
    stamp = prefix[prefix.index("[") + 1 : prefix.index("]")]
    return {
        "ip": prefix.split()[0],
        "time": datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z").isoformat(),
        "method": method,
        "path": url.split("?")[0],
        "status": int(status),
        "bytes": int(size) if size.isdigit() else 0,
        "referrer": None if referrer == "-" else referrer,
        "agent": agent,
    }


def is_page(record):
    return os.path.splitext(record["path"])[1] not in STATIC_FILES


def add_browser(record):
    names = (name for token, name in BROWSERS.items() if token in record["agent"])
    return {**record, "browser": next(names, "other")}


def anonymize(record):
    public = {key: value for key, value in record.items() if key not in ("ip", "agent")}
    public["network"] = record["ip"].rsplit(".", 1)[0] + ".0/24"
    return public


def with_mrfast(run):
    pages = mrfast.read_text(run.input).filter(is_complete).map(to_record).filter(is_page)
    pages.map(add_browser).map(anonymize).write_json(run.output)


def with_pyspark(run):
    pages = spark_lines_by_core(run).filter(is_complete).map(to_record).filter(is_page)
    pages.map(add_browser).map(anonymize).map(json.dumps).saveAsTextFile(run.output)


SQL = r"""
SELECT to_json({
    'time': strftime(strptime(time, '[%d/%b/%Y:%H:%M:%S'), '%Y-%m-%dT%H:%M:%S')
            || zone[:3] || ':' || zone[4:5],
    'method': split_part(request, ' ', 1),
    'path': path,
    'status': status,
    'bytes': coalesce(size, 0),
    'referrer': referrer,
    'browser': CASE WHEN contains(agent, 'Firefox') THEN 'firefox'
                    WHEN contains(agent, 'Chrome') THEN 'chrome'
                    WHEN contains(agent, 'iPhone') THEN 'safari' ELSE 'other' END,
    'network': regexp_replace(client, '\d+$', '0/24')})
FROM (SELECT *, split_part(split_part(request, ' ', 2), '?', 1) AS path FROM requests)
WHERE NOT regexp_matches(path, '\.(css|ico|jpg|js|png)$')
"""
