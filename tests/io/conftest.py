"""The ways by which a user's files reach the engine, each as a function from a path to lines."""

import pytest

import mrfast
from mrfast.spark import SparkContext
from tests.streaming import support as streaming


def _spark(path):
    with SparkContext() as context:
        return context.textFile(str(path)).collect()


def _streaming(path):
    parts = streaming.parts(f"-input '{path}' -mapper cat -reducer NONE")
    return [line.removesuffix("\t") for line in b"".join(parts).decode().splitlines()]


def _csv(path):
    frame = mrfast.read_csv(path, header=False, delimiter=",")
    return frame.to_arrow().column(0).to_pylist()


DOORS = {
    "read_text": lambda path: mrfast.read_text(path).collect(),
    "read_bytes": lambda path: [line.decode() for line in mrfast.read_bytes(path).collect()],
    "read_csv": _csv,
    "sql": lambda path: [
        *mrfast.sql("SELECT * FROM t", t=f"text:{path}").to_arrow()[0].to_pylist()
    ],
    "spark": _spark,
    "streaming": _streaming,
}


@pytest.fixture(params=DOORS)
def read_lines(request, default_engine, tmp_path, monkeypatch):
    """Runs the test through each front door, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return DOORS[request.param]
