"""`skip_bad_records` on Datasets, and what becomes of an OSError under it."""

import errno
import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener

import pytest

import mrfast
from mrfast import parallelize
from tests.support import content_of, first_time, reported

draw = random.Random(7)
TEXTS = [" ".join(draw.choices([*"0123456789" * 9, "x"], k=2)) for _ in range(600)]
PAIRS = list(enumerate(TEXTS))


def numbers(text):
    for word in text.split():
        yield int(word)


def total(text):
    return sum(numbers(text))


VERBS = {
    "map": (TEXTS, total, lambda text: [total(text)]),
    "filter": (TEXTS, total, lambda text: [text] * bool(total(text))),
    "key_by": (TEXTS, total, lambda text: [(total(text), text)]),
    "flat_map": (TEXTS, numbers, lambda text: list(numbers(text))),
    "map_values": (PAIRS, total, lambda pair: [(pair[0], total(pair[1]))]),
    "flat_map_values": (PAIRS, numbers, lambda pair: [(pair[0], n) for n in numbers(pair[1])]),
}


@pytest.mark.parametrize("verb", VERBS)
def test_a_bad_record_leaves_no_output_and_the_rest_run_natively(engine, verb):
    records, function, outputs = VERBS[verb]
    bad = [record for record in records if "x" in str(record)]
    step = getattr(parallelize(records, 3), verb)(function, skip_bad_records=len(bad))
    assert step.collect() == [out for r in records if r not in bad for out in outputs(r)]
    report = mrfast.last_report()
    assert [(s.step, s.record) for s in report.skipped] == [
        (f"{verb}({function.__name__})", repr(record)) for record in bad
    ]
    assert report.counters == {"mrfast": {"skipped_records": len(bad)}}
    assert reported("native_records") == len(records) - len(bad)

    with pytest.raises(mrfast.TaskError, match=f"skip_bad_records={len(bad) - 1} .*'x'"):
        getattr(parallelize(records, 3), verb)(function, skip_bad_records=len(bad) - 1).count()


def test_they_are_saved_beside_the_output(default_engine, tmp_path):
    (tmp_path / "in").write_text("1\nx\n2\n")
    mrfast.read_text(tmp_path / "in").map(int, skip_bad_records=1).write_text(tmp_path / "out")
    assert content_of(tmp_path / "out") == b"1\n2\n"
    assert json.loads((tmp_path / "out/_SKIPPED.jsonl").read_text()) == {
        "step": "map(int)",
        "file": str(tmp_path / "in"),
        "record": "'x'",
        "error": "ValueError: invalid literal for int() with base 10: 'x'",
    }


def test_foreach_skips_too(default_engine):
    parallelize("1x2").foreach(int, skip_bad_records=1)
    assert [skipped.record for skipped in mrfast.last_report().skipped] == ["'x'"]


def test_a_step_skips_only_its_own_failures(engine):
    tolerant = {"function": lambda n: n, "skip_bad_records": 9}
    with pytest.raises(mrfast.TaskError, match="ZeroDivisionError"):
        parallelize([1, 0]).map(**tolerant).map(lambda n: 1 // n).map(**tolerant).collect()


def test_steps_of_one_name_have_a_limit_each(default_engine):
    one, other = (parallelize(text).map(int, skip_bad_records=1) for text in ("1x", "y2"))
    assert one.union(other).collect() == [1, 2]
    assert [s.step for s in mrfast.last_report().skipped] == ["map(int)", "map(int) (2)"]


@pytest.mark.parametrize("as_job", [False, True])
def test_sampling_for_a_sort_does_not_skip_a_record_twice(tiny_engine, tmp_path, as_job):
    (tmp_path / "in").write_text("".join(f"{n}\nx\n" for n in range(3000)))
    if as_job:
        job = mrfast.Job(mapper=lambda _, n: [(int(n), 0)], total_order=True, skip_bad_records=3000)
        ordered = job.apply(tmp_path / "in").keys()
    else:
        ordered = mrfast.read_text(tmp_path / "in").map(int, skip_bad_records=3000).sort()
    assert ordered.collect() == list(range(3000))
    assert len(mrfast.last_report().skipped) == 3000


def test_what_map_returns_need_not_be_picklable(default_engine):
    matches = parallelize(["a", None]).map(re.compile(".").match, skip_bad_records=1)
    assert matches.map(lambda found: found[0]).collect() == ["a"]


def test_a_limit_must_be_a_count():
    with pytest.raises(ValueError, match="negative"):
        parallelize([]).map(int, skip_bad_records=-1)


@pytest.fixture
def service():
    """A server that answers with the status that the path names. Gives its URL and its log."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path[1:])
            recovers = self.path == "/429" and requests.count("429") > 2
            self.send_response(200 if recovers else int(self.path[1:]))
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/", requests
        server.shutdown()


@pytest.mark.local
@pytest.mark.parametrize("as_job", [False, True])
def test_a_404_is_skipped_at_once_and_an_outage_is_waited_for(default_engine, service, as_job):
    url, requests = service

    def fetch(path):
        with build_opener(ProxyHandler({})).open(url + path):
            return path

    paths = parallelize(["200", "404", "429", "503"], 1)
    if as_job:
        job = mrfast.Job(mapper=lambda path, _: [(fetch(path), 0)], skip_bad_records=2)
        fetched = job.apply(paths.key_by(str)).keys()
    else:
        fetched = paths.map(fetch, skip_bad_records=2)
    assert fetched.collect() == ["200", "429"]
    assert requests == ["200", "404", *["429"] * 3, *["503"] * 4]
    assert [s.error[:25] for s in mrfast.last_report().skipped] == [
        "HTTPError: HTTP Error 404",
        "HTTPError: HTTP Error 503",
    ]
    assert reported("retries") == 0


def test_a_passing_os_error_loses_no_record(default_engine, tmp_path):
    def flaky(number):
        yield number
        if first_time(tmp_path / "failed"):
            raise OSError("once")

    assert parallelize([1, 2]).flat_map(flaky, skip_bad_records=5).collect() == [1, 2]
    assert not mrfast.last_report().skipped


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(errno.ENOSPC, "full"), OSError(errno.EMFILE, "files")]
)
def test_running_out_of_resources_is_no_fault_of_the_record(inline_engine, error):
    def fail(_):
        raise error

    with pytest.raises(mrfast.MrfastError):
        parallelize([1]).map(fail, skip_bad_records=5).collect()
