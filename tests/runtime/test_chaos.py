"""Workers die while they map, spill, merge and commit, and the output's bytes stay the same.
Blocks with random keys are lost at random moments, and each row still arrives once.

MRFAST_CHAOS_ROUNDS sets the number of rounds. A round's number is its seed.
"""

import os
import random
import re

import pytest

import mrfast
from tests import oracle
from tests.processes import needs_proc
from tests.runtime.chaos import PHASES, Index, losing_blocks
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


@needs_proc
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_keys_survive_lost_blocks(tmp_path, seed):
    rng = random.Random(seed)
    (temp := tmp_path / "temp").mkdir()
    # One worker, so that the losses fall on the same tasks in every run of this test.
    with mrfast.Engine(**{**ENGINES["tiny"], "workers": 1}, temp_dir=temp):
        rows = mrfast.parallelize(range(4000), 3).map(lambda n: f"{n:>300}")
        doomed = rng.sample(range(3), 2)
        for step in range(3):
            keyed = rows.key_by(lambda _: random.random())
            rows = rng.choice([keyed.partition_by(4), keyed.sort(partitions=4)]).values()
            if step in doomed:
                lose = losing_blocks(temp, tmp_path / f"lost-{step}", partition=rng.randrange(3))
                rows = rows.map_partitions_with_index(lose)
            if rng.random() < 0.3:
                rows = rows.cache()
        counted = rows.map(lambda row: mrfast.increment_counter("test", "rows") or row)
        counted.write_text(tmp_path / "out")
    assert sorted(map(int, content_of(tmp_path / "out").split())) == list(range(4000))
    assert mrfast.last_report().counters == {"test": {"rows": 4000}}
    assert mrfast.last_report().notes
