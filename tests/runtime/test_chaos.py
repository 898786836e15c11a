"""Workers die while they map, spill, merge and commit, and the output's bytes stay the same.

MRFAST_CHAOS_ROUNDS sets the number of rounds. A round's number is its seed.
"""

import os
import random
import re

import pytest

import mrfast
from tests import oracle
from tests.runtime.chaos import PHASES, Index
from tests.support import ENGINES, content_of, files_in, reported

ROUNDS = int(os.environ.get("MRFAST_CHAOS_ROUNDS", 5))

pytestmark = pytest.mark.local

_rng = random.Random(0)
LINES = [[str(n), *(f"w{_rng.randrange(3000)}" for _ in range(12))] for n in range(1500)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs the job. Gives the folder with its output and its counts of calls."""
    source = tmp_path_factory.mktemp("chaos") / "input"
    source.write_text("\n".join(map(" ".join, LINES)))

    def run(fatal_calls):
        folder = tmp_path_factory.mktemp("round")
        Index(folder=str(folder), fatal_calls=fatal_calls).apply(source).write_text(folder / "out")
        return folder

    with mrfast.Engine(**ENGINES["tiny"]):
        yield run


@pytest.fixture(scope="module")
def undisturbed(run):
    folder = run({})
    assert reported("spills") and reported("merge_passes") and not reported("retries")
    return folder


def test_the_undisturbed_output_is_right(undisturbed):
    rows = (row.split("\t") for row in content_of(undisturbed / "out").decode().splitlines())
    expected = oracle.group((word, number) for number, *words in LINES for word in words)
    assert {word: re.findall(r"\d+", numbers) for word, numbers in rows} == expected


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_killed_workers_change_no_byte(run, undisturbed, seed):
    rng = random.Random(seed)
    calls = {phase: (undisturbed / phase).stat().st_size for phase in PHASES}
    # Which blocks go to disk depends on timing, so a run may spill a little less.
    calls["spill"] -= calls["spill"] // 5
    folder = run({p: (rng.randint(1, calls[p]), 10 ** rng.uniform(-6, -3)) for p in PHASES})
    assert reported("retries") == len(PHASES)
    assert files_in(folder / "out") == files_in(undisturbed / "out")
    assert mrfast.last_report().counters["index"]["words"] == content_of(folder / "out").count(
        b"\n"
    )
    assert sorted(os.listdir(folder)) == sorted([*PHASES, "out"])
