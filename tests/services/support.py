"""What the tests of real servers share."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from pyarrow import fs

from mrfast.context import MB
from tests.support import first_time, wait_until

BLOCK = 1 * MB


def random_lines(nbytes, seed=0):
    """Distinct lines of 20 to 400 characters."""
    draw = random.Random(seed)
    return [draw.randbytes(draw.randint(10, 200)).hex() for _ in range(nbytes // 211)]


def text_of(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def names_in(store):
    """Everything at the top of a store, hidden or not, folders too."""
    return sorted(i.base_name for i in store.filesystem.get_file_info(fs.FileSelector(store.root)))


@contextmanager
def midway(folder, after, event):
    """Yields a function for `map_partitions`. It stops `after` so many records for `event`."""
    reached, happened = folder / "reached", folder / "happened"

    def pausing(records):
        for number, record in enumerate(records):
            if number == after and first_time(reached):
                wait_until(happened.exists, patience=240)
            yield record

    def cause():
        try:
            wait_until(reached.exists, patience=120)
            event()
        finally:
            happened.touch()

    with ThreadPoolExecutor(1) as pool:
        caused = pool.submit(cause)
        yield pausing
        caused.result()
