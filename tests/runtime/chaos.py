"""A job whose workers kill themselves at chosen moments. Every new worker imports this."""

import os
import pkgutil
import signal
from pathlib import Path

import mrfast
from tests.processes import open_files
from tests.support import first_time

PHASES = {
    "map": "tests.runtime.chaos.split",
    "spill": "mrfast.runtime.local.store.page_checksums",
    "merge": "mrfast.shuffle.scratch.unpack",
    "commit": "os.fsync",
}
"""For each phase, a function that a worker calls only then."""

_armed = []


def split(line):
    return line.split()


class Index(mrfast.Job):
    """Its output shows where the combiner flushed and in what order values came."""

    reducers = 3
    folder = ""
    """Holds a file for each phase, which grows by a byte with every call in any worker."""
    fatal_calls = None
    """By phase: the number of the call to die in, and the seconds to wait within it."""

    def mapper_init(self):
        if not _armed:
            for phase, function in PHASES.items():
                _intercept(phase, function)
        _armed[:] = [self]

    reducer_init = mapper_init

    def mapper(self, _, line):
        number, *words = split(line)
        for word in words:
            yield word, f"{number:.>60}"

    def combiner(self, word, numbers):
        yield word, "+".join(numbers)

    def reducer(self, word, runs):
        self.increment_counter("index", "words")
        yield word, " ".join(runs)


def losing_blocks(temp_dir, marker, partition):
    """A step that empties the spill files once, when it has read all of this partition."""

    def step(index, records):
        records = list(records)
        if index == partition and first_time(marker):
            for fd, target in open_files().items():
                if target.startswith(str(temp_dir)):
                    os.ftruncate(fd, 0)
        return records

    return step


def _intercept(phase, name):
    module_name, _, attribute = name.rpartition(".")
    module = pkgutil.resolve_name(module_name)
    function = getattr(module, attribute)

    def intercepted(*arguments):
        (job,) = _armed
        with Path(job.folder, phase).open("ab", buffering=0) as calls:
            calls.write(b".")
            number = calls.tell()
        fatal, delay = job.fatal_calls.get(phase, (0, 0))
        if number != fatal:
            return function(*arguments)
        # An unhandled alarm ends the process between any two instructions, as SIGKILL does.
        signal.setitimer(signal.ITIMER_REAL, delay)
        function(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(module, attribute, intercepted)
