"""Engine settings and small helpers for tests of whole jobs."""

import os
import time
from collections import Counter
from pathlib import Path

import mrfast
from mrfast.context import KB, Tuning

TINY = Tuning(
    batch_bytes=1 * KB,
    bucket_bytes=2 * KB,
    segment_bytes=8 * KB,
    smallest_task_bytes=1 * KB,
    largest_task_bytes=256 * KB,
    driver_bytes=0,
    broadcast_bytes=2 * KB,
    bypass_rows=256,
    fan_in=3,
    deepest_fusion=8,
)

ENGINES = {
    "default": {"workers": 2, "memory": "1GB"},
    "portable": {"workers": 2, "memory": "1GB", "tuning": Tuning(portable=True)},
    "tiny": {"workers": 2, "memory": "1MB", "tuning": TINY},
    "inline": {"workers": 0, "memory": "1GB", "tuning": Tuning(driver_bytes=0)},
}


def reported(field):
    """A figure of the last job's report, added up over its stages."""
    return sum(stage[field] for stage in mrfast.last_report().to_dict()["stages"])


def stage_names():
    return [stage.name for stage in mrfast.last_report().stages]


def bag(records):
    """For comparing in any order. By repr, so that 1, 1.0 and True differ and NaNs do not."""
    return Counter(map(repr, records))


def partitions_of(dataset):
    return dataset.map_partitions(lambda records: [list(records)]).collect()


def files_in(folder):
    """The content of every file below a folder, hidden ones too, by relative path, in order."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def content_of(output):
    """An output's parts, joined in name order."""
    return b"".join(path.read_bytes() for path in sorted(Path(output).glob("part-*")))


def first_time(marker):
    """True for only the first caller with this path, in whichever process."""
    try:
        os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def wait_until(condition, patience=30):
    """Returns the condition's first true value. The patience only turns a hang into a failure."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "what the test waits for never happened"
        time.sleep(0.005)
    return value


def jumble(draw, fragments, most):
    return "".join(draw.choices(fragments, k=draw.randint(0, most)))
