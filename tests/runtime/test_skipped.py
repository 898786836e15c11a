"""Skipped records are all saved, however many there are."""

import json

import mrfast
from tests.frames.memory import run_within_budget


def test_half_a_million_skipped_records_stay_in_budget(tmp_path):
    with open(tmp_path / "in", "w") as file:
        file.writelines(f"{number:x>200}\n" for number in range(500_000))
    script = f"""
        job = mrfast.Job(mapper=lambda _, line: [(1, int(line))], skip_bad_records=500_000)
        job.apply({str(tmp_path / "in")!r}).write_text({str(tmp_path / "out")!r})
        print(len(mrfast.last_report().skipped))
    """
    assert run_within_budget(script) == 500_000
    with open(tmp_path / "out/_SKIPPED.jsonl") as saved:
        for number, line in zip(range(500_000), saved, strict=True):
            assert f"x{number}')" in line
    assert json.loads(line)["error"].startswith("ValueError")


def test_the_report_gives_them_in_order_and_their_space_is_freed(engine):
    mrfast.Engine.close(engine)  # It is shared, and may still hold an earlier test's blocks.
    job = mrfast.Job(mapper=lambda _, n: [(n, 1 / (n % 2))], skip_bad_records=1500, reducers=0)
    assert len(job.apply(mrfast.parallelize(range(3000), 3).key_by(abs)).collect()) == 1500
    skipped = mrfast.last_report().skipped
    expected = [f"({n}, {n})" for n in range(0, 3000, 2)]
    assert [record.record for record in skipped] == expected
    assert [record.record for record in [*skipped[1:3], skipped[-1]]] == [
        *expected[1:3],
        expected[-1],
    ]
    assert skipped == list(skipped) != []
    assert engine._backend.shared_memory_in_use() == 0
