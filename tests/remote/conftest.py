"""An S3 server on loopback, and a folder reached through fsspec. No other address is asked."""

import logging
import os
import time
from contextlib import contextmanager
from http import HTTPStatus
from itertools import count
from typing import Any, NamedTuple

import pytest
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from pyarrow import fs

KEY, SECRET, REGION = "dummy-key", "dummy-secret", "us-east-1"
_buckets = count()


class Fault(NamedTuple):
    """What the server does with a request in place of answering it."""

    status: int = 503
    silence: float = 0
    """Seconds before the answer. Other requests are served meanwhile."""
    applied: bool = False
    """Whether the request takes effect all the same, as when only the answer is lost."""


class Server(NamedTuple):
    endpoint: str
    requests: list[tuple[str, str, str | None]]
    """The method, path and range of each."""
    refusals: list[Any]
    """Functions of a request's method, path and range. Each gives None, a Fault, or True (403)."""


@contextmanager
def dummy_credentials():
    """Hides the user's AWS settings, and keeps clients from asking a metadata service for any."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="package")
def server():
    with dummy_credentials():
        yield from _serve()


def _serve():
    from threading import Lock, Thread

    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    s3, requests, refusals, one_at_a_time = create_backend_app("s3"), [], [], Lock()

    def watched(environ, respond):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("HTTP_RANGE")
        with one_at_a_time:
            requests.append(request)
            verdict = next(filter(None, (refuses(*request) for refuses in refusals)), None)
            if not verdict:
                return s3(environ, respond)
            fault = verdict if isinstance(verdict, Fault) else Fault(403)
            if fault.applied:
                list(s3(environ, lambda *_: None))
        time.sleep(fault.silence)
        respond(f"{fault.status} {HTTPStatus(fault.status).phrase}", [("Content-Length", "0")])
        return []

    listener = make_server("127.0.0.1", 0, watched, threaded=True)
    thread = Thread(target=listener.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    yield Server(f"127.0.0.1:{listener.port}", requests, refusals)
    listener.shutdown()
    thread.join()


class Store:
    """A place for one test's files. `read_text(store("in"), **store.options)` reads there."""

    def __init__(self, filesystem, root, spell, /, **options):
        self.filesystem, self.root, self.spell, self.options = filesystem, root, spell, options

    def __call__(self, name):
        return self.spell(f"{self.root}/{name}")

    def put(self, name, content):
        path = f"{self.root}/{name}"
        if self.filesystem.type_name != "s3":
            self.filesystem.create_dir(os.path.dirname(path))
        with self.filesystem.open_output_stream(path, compression=None) as file:
            file.write(content)

    def files(self, folder):
        """The content of every file below a folder, by relative path, in order."""
        top = f"{self.root}/{folder}"
        found = self.filesystem.get_file_info(fs.FileSelector(top, True, True))
        return {
            path[len(top) + 1 :]: self.filesystem.open_input_file(path).read()
            for path in sorted(info.path for info in found if info.is_file)
        }


@pytest.fixture
def s3(server):
    filesystem = fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region=REGION,
        scheme="http",
        endpoint_override=server.endpoint,
        allow_bucket_creation=True,
        # Without retries of its own, so that a Fault shows at once.
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
    )
    bucket = f"bucket{next(_buckets)}"
    filesystem.create_dir(bucket)
    query = f"scheme=http&region={REGION}&endpoint_override={server.endpoint}"
    server.requests.clear()
    yield Store(filesystem, bucket, lambda path: f"s3://{KEY}:{SECRET}@{path}?{query}")
    server.refusals.clear()


@pytest.fixture
def through_fsspec(tmp_path):
    theirs = DirFileSystem(str(tmp_path), LocalFileSystem())
    return Store(fs.PyFileSystem(fs.FSSpecHandler(theirs)), "top", str, filesystem=theirs)


@pytest.fixture(params=["s3", "through_fsspec"])
def store(request):
    return request.getfixturevalue(request.param)
