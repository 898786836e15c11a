"""Decides whether a contender's output is right."""

import hashlib
import inspect
import pickle
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import xxhash

from benchmarks.harness.case import Case
from benchmarks.harness.results import CaseResult
from benchmarks.harness.store import Store

CHUNK_BYTES = 4_000_000


def chunks(paths: Sequence[Path], size: int = CHUNK_BYTES) -> Iterator[bytes]:
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(size):
                yield chunk


def fingerprint(paths: Sequence[Path]) -> str:
    """A hash of the files' bytes, one after another."""
    digest = xxhash.xxh3_128()
    for chunk in chunks(paths):
        digest.update(chunk)
    return digest.hexdigest()


def _source(code: object) -> str:
    if isinstance(code, partial):
        return "".join(map(_source, [code.func, *code.args]))
    return inspect.getsource(code) if inspect.isfunction(code) else repr(code)


class Referee:
    """Takes the answer of each round of one case, and rules on them all at the end."""

    def __init__(self, case: Case, inputs: Sequence[Path], store: Store) -> None:
        self._case = case
        self._inputs = inputs
        self._store = store
        self._answers: dict[str, list[object]] = {}
        # Hashing is far quicker than parsing, and most rounds repeat an earlier round's bytes.
        self._answer_by_fingerprint: dict[str, object] = {}

    def take(self, contender: str, output: Path) -> None:
        parts = sorted(part for part in output.iterdir() if not part.name.startswith(("_", ".")))
        seen = fingerprint(parts)
        if seen not in self._answer_by_fingerprint:
            self._answer_by_fingerprint[seen] = self._case.answer(parts)
        self._answers.setdefault(contender, []).append(self._answer_by_fingerprint[seen])

    def rule(self, result: CaseResult) -> None:
        if self._case.oracle and self._answers:
            authority, expected = "the oracle", self._oracle_answer()
        elif len(self._answers) > 1:
            # Cases list mrfast first, so the last contender is a peer whenever one ran.
            authority, (expected, *_) = list(self._answers.items())[-1]
        else:
            return
        for contender, answers in self._answers.items():
            outcome = result.outcomes[contender]
            if wrong := [answer for answer in answers if answer != expected]:
                outcome.failed = f"wrong result: {wrong[0]}, but {authority} has {expected}"
            else:
                outcome.check = "reference" if contender == authority else f"equals {authority}"

    def _oracle_answer(self) -> object:
        """Plain Python is slow, so its answer is kept until its code or the input changes."""
        oracle = self._case.oracle
        assert oracle is not None
        versions = [(path.name, path.stat().st_mtime_ns) for path in self._inputs]
        key = hashlib.sha256(f"{_source(oracle)}{versions}".encode()).hexdigest()
        kept = self._store.file(
            f"answer-{key[:16]}.pickle",
            lambda path: path.write_bytes(pickle.dumps(oracle(*self._inputs))),
        )
        return pickle.loads(kept.read_bytes())
