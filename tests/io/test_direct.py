"""A file holds the same bytes whichever of them went past the page cache."""

import os
import random
import resource

import pytest

from mrfast.context import MB
from mrfast.errors import is_disk_full
from mrfast.io.writing.direct import DirectFile

CONTENT = random.Random(0).randbytes(7 * MB + 13)


def write(path, cached_bytes, memory, piece):
    with open(path, "wb") as raw:
        file = DirectFile(raw.fileno(), cached_bytes, memory)
        try:
            for start in range(0, len(CONTENT), piece):
                assert file.write(part := CONTENT[start : start + piece]) == len(part)
            file.finish()
        finally:
            file.abandon()


@pytest.mark.parametrize("cached_bytes", [0, 5000, 6 * MB, 100 * MB])
@pytest.mark.parametrize(("memory", "piece"), [(0, 100_003), (100 * MB, 5 * MB)])
def test_the_content_is_whole(tmp_path, cached_bytes, memory, piece):
    write(tmp_path / "part", cached_bytes, memory, piece)
    assert (tmp_path / "part").read_bytes() == CONTENT


@pytest.mark.parametrize("room", [3 * MB, 3 * MB + 7, 7 * MB])
def test_running_out_of_room_is_reported_as_such(tmp_path, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            write(tmp_path / "part", 0, 100 * MB, MB)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert is_disk_full(raised.value)
    assert os.path.getsize(tmp_path / "part") == room
