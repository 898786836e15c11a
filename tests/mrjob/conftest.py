import gzip
import random
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("jobs.py").read_text()
WORDS = [
    "the",
    "The",
    "a",
    "bee",
    "beetle",
    "été",
    "日本",
    "it's",
    "9",
    "10",
    '"q"',
    "\\",
    "\t",
    "😀",
]


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Holds the jobs with either import, and input as people really save it."""
    folder, draw = tmp_path_factory.mktemp("mrjob"), random.Random(3)
    (folder / "our_jobs.py").write_text(SOURCE)
    (folder / "their_jobs.py").write_text(SOURCE.replace("mrfast.mrjob", "mrjob"))
    (folder / "stop.txt").write_text("the\n")
    (folder / "also.txt").write_text("a\n")
    (folder / "in").mkdir()

    def text(lines, end):
        return end.join(" ".join(draw.choices(WORDS, k=draw.randrange(7))) for _ in range(lines))

    (folder / "in/unix").write_text(text(300, "\n") + "\n")
    (folder / "in/windows").write_bytes(text(40, "\r\n").encode("utf-8-sig"))
    (folder / "in/latin").write_bytes(b"caf\xe9 the\nold\rmac\r\r\n\n")
    (folder / "in/packed.gz").write_bytes(gzip.compress(text(40, "\n").encode()))
    pairs = "".join(f"{draw.choice(WORDS).strip()}\t{draw.randrange(30)}\n" for _ in range(99))
    (folder / "tabs").write_bytes(pairs.encode() + b"caf\xe9\t\xe9")
    return folder


def load(path):
    spec = spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def their_jobs(folder):
    if sys.version_info >= (3, 12):
        pytest.skip("mrjob does not import on this Python")
    return load(folder / "their_jobs.py")


@pytest.fixture
def our_jobs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    return sys.modules.get("our_jobs") or load(folder / "our_jobs.py")
